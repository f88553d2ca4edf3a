"""Which files a path, a folder, a glob or `python:MODULE` stands for."""

import glob
import os
import re
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec

from lexigraft import FileError, MissingFileError
from lexigraft.plugin import near_matches
from lexigraft_readers.compression import STDIN, SUFFIXES
from lexigraft_readers.parquet import ParquetReader

_MODULE = "python:"
# What Spark, Hadoop, Dask and the table formats write beside their data.
_BOOKKEEPING = re.compile(
    r"_(SUCCESS|metadata|common_metadata|spark_metadata|temporary|delta_log|(started|committed)_\w+)|.*_\$folder\$"
)
_CHECKPOINT = re.compile(r"[0-9a-f]{16}-[0-9a-f]{32}\.counts|lexigraft-spills-[0-9a-f]{12}")
# How saved word counts and a tokenizer.json begin, and what is saved beside a tokenizer.json.
_RESULT = re.compile(rb'\{\s*"(format": "lexigraft word counts"|version": "1\.0",\s*"truncation")')
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja")
# These are ours only in a folder of shards, which always has a hidden ".progress".
_SHARD = re.compile(r"manifest\.json|starts|\d{6,}-\d{6,}\.npy")


def find_files(path: str, *, all_parquet: bool = False) -> list[str]:
    """At least one file, in an order that is the same on every machine. `all_parquet` says that names do not count."""
    if path == STDIN:
        return [path]
    if not os.path.lexists(path):
        path = os.path.expanduser(path)
    if os.path.exists(path):
        files = _data_files(path, all_parquet)
    elif path.startswith(_MODULE):
        files = _module_files(path)
    elif any(char in path for char in "*?["):
        matches = [match for match in sorted(glob.glob(path, recursive=True)) if _is_wanted(match, path)]
        files = list(dict.fromkeys(file for match in matches for file in _data_files(match, all_parquet)))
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


def _is_no_corpus(folder: str, name: str) -> bool:
    """Whether an entry is the bookkeeping of a data tool, or something that we wrote, such as a shard."""
    if _SHARD.fullmatch(name):
        return os.path.isdir(os.path.join(folder, ".progress"))
    if name in _TOKENIZER_SETTINGS:
        return _is_result(os.path.join(folder, "tokenizer.json"))
    return bool(_BOOKKEEPING.fullmatch(name) or _CHECKPOINT.fullmatch(name)) or _is_result(os.path.join(folder, name))


def _is_result(path: str) -> bool:
    if not (path.endswith(".json") and os.path.isfile(path)):
        return False
    try:
        with open(path, "rb") as file:
            return bool(_RESULT.match(file.read(100)))
    except OSError:  # the reader reports it
        return False


def _is_wanted(match: str, pattern: str) -> bool:
    """A wildcard does not stand for what a walk would leave out. A name that the pattern spells out is wanted."""
    spelled = set(os.path.normpath(pattern).split(os.sep))
    folder, name = os.path.split(os.path.normpath(match))
    while name:
        if name not in spelled and _is_no_corpus(folder, name):
            return False
        folder, name = os.path.split(folder)
    return True


def _data_files(path: str, all_parquet: bool) -> list[str]:
    """In a folder of Parquet, Arrow leaves out every name that starts with "_". Elsewhere `__init__.py` is text."""
    files = list(_walk(path))
    plain = [file for file in files if f"{os.sep}_" not in os.sep + file[len(path) :]]
    return plain if plain and (all_parquet or all(map(_is_parquet, plain))) else files


def _is_parquet(file: str) -> bool:
    name = file.lower()
    return (os.path.splitext(name)[0] if name.endswith(SUFFIXES) else name).endswith(ParquetReader.suffixes)


def _walk(path: str, ancestors: tuple[str, ...] = ()) -> Iterator[str]:
    """Links are followed, except back into a folder that is being walked."""
    if not os.path.isdir(path):
        yield path
    elif (real := os.path.realpath(path)) not in ancestors:
        with FileError.on_os_error(path):
            names = sorted(os.listdir(path))
        if "_delta_log" in names:
            raise FileError(
                f"{path}: this is a Delta table, whose files may still hold rows that were deleted; "
                "export it to Parquet, or name the files to read"
            )
        for name in names:
            if not name.startswith(".") and name != "__pycache__" and not _is_no_corpus(path, name):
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
