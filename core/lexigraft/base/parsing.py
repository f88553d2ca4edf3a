"""Decoding JSON, with errors that name the file and the place."""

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
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at ")
        place = (path + place.rpartition("`$")[2].rstrip("`")).lstrip(".") or "the top level"
        raise FileError(f"{source}: {place}: {cause[0].lower()}{cause[1:]}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if not path:
            raise syntax_error(bytes(data), error, source) from None
        raise FileError(f"{source}: {path} is not valid JSON: {error}") from None


def syntax_error(data: bytes, error: Exception, source: str) -> FileError:
    """msgspec's error for a whole file that is not JSON, with the line in place of the byte."""
    if not data.strip():
        return FileError(f"{source}: the file is empty")
    if data.startswith(b"version https://git-lfs"):
        return FileError(f"{source}: this is a Git LFS pointer, not the file itself; run `git lfs pull`")
    cause, _, byte = str(error).removeprefix("JSON is malformed: ").partition(" (byte ")
    at = int(byte.rstrip(")")) if byte else len(data)
    line, column = data.count(b"\n", 0, at) + 1, at - data.rfind(b"\n", 0, at)
    cause = "the file ends before its JSON does; it was truncated" if "truncated" in cause else f"invalid JSON: {cause}"
    return FileError(f"{source}: line {line}, column {column}: {cause}")
