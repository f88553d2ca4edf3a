"""Which files a path, a folder, a glob or `python:MODULE` stands for."""

import glob
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec

from lexigraft import FileError
from lexigraft.plugin import MissingFileError, file_error, near_matches
from lexigraft_readers.compression import STDIN

_MODULE = "python:"


def find_files(path: str) -> list[str]:
    """At least one file, in an order that is the same on every machine."""
    if path == STDIN:
        return [path]
    if not os.path.lexists(path):
        path = os.path.expanduser(path)
    if os.path.exists(path):
        files = list(_walk(path))
    elif path.startswith(_MODULE):
        files = _module_files(path)
    elif any(char in path for char in "*?["):
        matches = sorted(glob.glob(path, recursive=True))
        files = list(dict.fromkeys(file for match in matches for file in _walk(match)))
    else:
        raise _missing(path)
    if not files:
        raise MissingFileError(f"{path}: there are no files to read")
    return files


def _missing(path: str) -> MissingFileError:
    if "://" in path:
        return MissingFileError(f"{path}: only local files can be read; download it, or pipe it to standard input")
    folder, name = os.path.split(path)
    try:
        hint = near_matches(name, os.listdir(folder or "."))
    except (OSError, ValueError):
        hint = ""
    return MissingFileError(f"{path}: no such file or folder" + (f"; {hint}" if hint.endswith("?") else ""))


def _walk(path: str, ancestors: tuple[str, ...] = ()) -> Iterator[str]:
    """Links are followed, except back into a folder that is being walked."""
    if not os.path.isdir(path):
        yield path
    elif (real := os.path.realpath(path)) not in ancestors:
        try:
            names = sorted(os.listdir(path))
        except OSError as error:
            raise file_error(path, error) from error
        for name in names:
            if not name.startswith(".") and name != "__pycache__":
                yield from _walk(os.path.join(path, name), (*ancestors, real))


def _module_files(path: str) -> list[str]:
    spec = _find_module(path.removeprefix(_MODULE))
    if spec is None:
        raise MissingFileError(f"{path}: no module of that name is installed for {sys.executable}")
    # A frozen module of the standard library keeps its source's name in `loader_state`.
    roots = spec.submodule_search_locations or [getattr(spec.loader_state, "filename", None) or spec.origin or ""]
    files = [file for root in roots for file in _walk(root) if file.endswith(".py")]
    if not files:
        raise FileError(f"{path}: the module has no Python source files")
    return list(dict.fromkeys(files))


def _find_module(name: str) -> ModuleSpec | None:
    """`find_spec` imports the parents of a dotted name, so we descend by ourselves."""
    top, *rest = parts = name.split(".")
    if not all(part.isidentifier() for part in parts) or top == "__main__":
        return None
    spec = find_spec(top)
    for part in rest:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return spec
