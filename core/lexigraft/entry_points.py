"""Finding the entry-point group `lexigraft`.

`importlib.metadata` takes longer to import and to parse every package's metadata than a small tokenizer takes to
load. So plain folders on `sys.path` are searched here, and it is called only when something else is on the path.
"""

import importlib
import os
import sys
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

GROUP = "lexigraft"


class EntryPoint(NamedTuple):
    value: str
    package: str

    def load(self) -> object:
        module, _, attributes = self.value.partition("[")[0].partition(":")
        path = filter(None, attributes.strip().split("."))
        return reduce(getattr, path, importlib.import_module(module.strip()))


def installed_plugins() -> list[EntryPoint]:
    """Every plugin of every installed package; of two copies of a package, the one that Python would import."""
    custom_finder = sum(hasattr(finder, "find_distributions") for finder in sys.meta_path) > 1
    if custom_finder or any(os.path.isfile(folder) and folder.endswith((".zip", ".egg", ".whl")) for folder in sys.path):
        from importlib.metadata import entry_points

        return sorted(EntryPoint(e.value, e.dist.name if e.dist else e.module) for e in entry_points(group=GROUP))
    found: dict[str, list[str]] = {}
    for folder in sys.path:
        for package, metadata in _packages(folder or "."):
            if package not in found:
                found[package] = _group(os.path.join(metadata, "entry_points.txt"))
    return sorted(EntryPoint(value, package) for package, values in found.items() for value in values)


def _packages(folder: str) -> Iterator[tuple[str, str]]:
    try:
        names = os.listdir(folder)
    except OSError:
        return
    for name in names:
        if name.endswith((".dist-info", ".egg-info")):
            yield name.rpartition(".")[0].partition("-")[0].lower().replace("_", "-"), os.path.join(folder, name)


def _group(path: str) -> list[str]:
    try:
        with open(path, "rb", buffering=0) as file:
            text = file.read().decode(errors="replace")
    except OSError:
        return []
    values, inside = [], False
    for line in map(str.strip, text.splitlines() if f"[{GROUP}]" in text else ()):
        if line.startswith("["):
            inside = line == f"[{GROUP}]"
        elif inside and "=" in line and not line.startswith("#"):
            values.append(line.partition("=")[2].strip())
    return values
