"""The files that a config names, which are taken from its own folder."""

import glob
import os
import re
from pathlib import Path
from typing import Literal

import attrs

from lexigraft import Corpus, InvalidValueError, Registry
from lexigraft.plugin import quoted

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_FILE_SUFFIX = re.compile(r"\.[A-Za-z]+$")


def resolve(path: str, folder: Path) -> str:
    """A path as seen from the working directory. A final slash stays, since it asks for a folder."""
    if not path or "\0" in path:
        raise InvalidValueError(f"{quoted(path)} is not a path")
    path = os.path.expanduser(path)
    return path if folder == Path() else os.path.join(folder, path)


def locate(source: str, folder: Path) -> str:
    """Like `resolve`, but what can only be a hub id is left as it is."""
    path = resolve(source, folder)
    return source if is_hub_id(source) and not os.path.lexists(path) else path


def is_hub_id(source: str) -> bool:
    return bool(_HUB_ID.fullmatch(source)) and not (os.path.lexists(source) or _FILE_SUFFIX.search(source))


@attrs.frozen
class CorpusTable:
    """Files, folders or globs, and how to read them."""

    paths: str | list[str]
    format: str | None = None
    field: str | list[str] | None = None
    unit: Literal["line", "file"] | None = None
    errors: Literal["strict", "replace", "skip"] = "strict"
    keep_newlines: bool = False
    encoding: str | None = None
    delimiter: str | None = None

    def open(self, folder: Path, registry: Registry) -> Corpus:
        options = {key: getattr(self, key) for key in attrs.fields_dict(CorpusTable)}
        paths = options.pop("paths")
        paths = [_corpus_path(path, folder) for path in ([paths] if isinstance(paths, str) else paths)]
        return Corpus(paths, registry=registry, **options)


def _corpus_path(path: str, folder: Path) -> str:
    if path == "-" or path.startswith("python:") or "://" in path:
        return path
    # Brackets in the folder's own name are no pattern.
    is_pattern = glob.escape(path) != path and not os.path.lexists(resolve(path, folder))
    return resolve(path, Path(glob.escape(str(folder))) if is_pattern else folder)
