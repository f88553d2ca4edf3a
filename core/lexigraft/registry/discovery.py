"""Finding the plugins that installed packages declare.

Every process that loads a tokenizer does this. With a hundred packages, `importlib.metadata.entry_points` would take
half as long as loading a small tokenizer, so only the packages that declare a plugin are handed to that library.
"""

import os
import re
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.metadata import Distribution, DistributionFinder, EntryPoint, distributions

_GROUP = "lexigraft"


def declared_plugins() -> dict[str, tuple[EntryPoint, str]]:
    """The entry point and the package of each installed plugin, by its module."""
    declared: dict[str, tuple[EntryPoint, str]] = {}
    seen = set()
    for package in _likely_packages():
        if f"[{_GROUP}]" not in (package.read_text("entry_points.txt") or ""):
            continue
        # `Distribution.name` would parse all of the metadata.
        metadata = package.read_text("METADATA") or package.read_text("PKG-INFO") or ""
        name = next((line[5:].strip() for line in metadata.split("\n") if line.startswith("Name:")), "")
        # Of two copies of a package, the one that comes first on the path hides the other.
        if (normalized := name.lower() if name.isalnum() else re.sub(r"[-_.]+", "-", name).lower()) in seen and name:
            continue
        seen.add(normalized)
        for entry in package.entry_points:
            if entry.group == _GROUP:
                declared.setdefault(entry.value, (entry, name or entry.module))
    return declared


def _likely_packages() -> Iterator[Distribution]:
    """As `distributions`, without most of those that declare no plugin."""
    for finder in sys.meta_path:
        if finder is PathFinder and hasattr(finder, "find_distributions"):
            for folder in sys.path:
                yield from _packages_in(os.fspath(folder) or ".")
        elif find := getattr(finder, "find_distributions", None):
            yield from find(DistributionFinder.Context())


def _packages_in(folder: str) -> Iterator[Distribution]:
    if os.path.isfile(folder) or folder.endswith(".egg"):
        yield from distributions(path=[folder])
        return
    try:
        names = os.listdir(folder)
    except OSError:
        return
    for name in names:
        if not name.lower().endswith((".dist-info", ".egg-info")):
            continue
        path = f"{folder}/{name}/entry_points.txt"
        if not os.access(path, os.R_OK):  # most have none, and an exception would take longer
            continue
        try:
            with open(path, "rb", buffering=0) as file:
                declares = f"[{_GROUP}]".encode() in file.read()
        except OSError:
            continue
        if declares:
            yield Distribution.at(os.path.join(folder, name))
