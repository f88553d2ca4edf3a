"""Decoding JSON, with errors that name the file and the place."""

import json
from typing import Any

import msgspec

from lexigraft.base import limits
from lexigraft.base.errors import FileError


def nesting_error(source: str) -> FileError:
    return FileError(f"{source}: components are nested more than {limits.MAX_NESTING} deep, which is the limit")


def decode_json(data: bytes | msgspec.Raw, kind: object, source: str, path: str) -> Any:
    """Decode JSON as the type `kind`; an error names `source` and the place under `path`."""
    try:
        return msgspec.json.decode(data, type=kind)
    except RecursionError:
        raise nesting_error(source) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if not (path or isinstance(error, msgspec.ValidationError)):
            raise syntax_error(bytes(data), error, source) from None
        cause, _, inner = str(error).partition(" - at ")
        place = (path + inner.rpartition("`$")[2].rstrip("`")).lstrip(".")
        raise FileError(f"{source}: {place or 'the top level'}: {cause}") from None


def syntax_error(data: bytes, error: Exception, source: str) -> FileError:
    """The error for a whole file that is not JSON. Only the standard library's parser can tell the line."""
    if not data.strip():
        return FileError(f"{source}: the file is empty")
    if data.startswith(b"version https://git-lfs"):
        return FileError(f"{source}: this is a Git LFS pointer, not the file itself; run `git lfs pull`")
    try:
        json.loads(data)
    except (ValueError, RecursionError) as located:
        if isinstance(located, json.JSONDecodeError):
            return FileError(f"{source}: line {located.lineno}, column {located.colno}: {error}")
    return FileError(f"{source}: {error}")
