"""Reading files as people save them, and writing so that a crash leaves the old file whole."""

import glob
import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias

from lexigraft.base import limits
from lexigraft.base.errors import FileError, LexigraftError
from lexigraft.base.locks import held, is_abandoned

StrPath: TypeAlias = str | os.PathLike[str]
"""The path of a file or a folder."""


def read_bytes(path: StrPath, limit: int | None = limits.MAX_FILE_BYTES) -> bytes:
    """A whole file of at most `limit` bytes."""
    with FileError.on_os_error(path), open(os.fspath(path), "rb") as file:
        status = os.fstat(file.fileno())
        if limit is None or (stat.S_ISREG(status.st_mode) and status.st_size <= limit):
            return file.read()
        if not stat.S_ISREG(status.st_mode):  # a pipe has no size until it ends
            data = bytearray()
            while len(data) <= limit and (block := file.read(1 << 20)):
                data += block
            if len(data) <= limit:
                return bytes(data)
    raise FileError(f"{path}: the file is larger than the limit of {limit} bytes")


def read_utf8(path: StrPath, limit: int | None = limits.MAX_FILE_BYTES) -> bytes:
    """A text file for a parser of UTF-8, whichever Unicode encoding it has. UTF-8 is left for the parser to check."""
    data = read_bytes(path, limit)
    return data if json.detect_encoding(data) == "utf-8" else _decode(data, path).encode()


def read_text(path: StrPath) -> str:
    """A text file in any Unicode encoding, with its line ends as they are."""
    return _decode(read_bytes(path), path)


def _decode(data: bytes, path: StrPath) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding).count("\n") + 1
        raise FileError(
            f"{path}: line {line}: byte 0x{error.object[error.start]:02X} is not valid {error.encoding.upper()}; "
            "save the file as UTF-8"
        ) from None


def is_other_json(path: StrPath, marker: str) -> bool:
    """Whether a regular file starts as JSON with some content, and without the marker of our own kind of file."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                start = file.read(300).replace(b"\0", b"")
            return bool(re.match(rb'[^!-~]*[\[{][\[{\s]*"', start)) and marker.encode() not in start
    return False


@contextmanager
def open_atomically(path: StrPath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once the block has ended and the bytes are on disk.

    Missing folders are made. A link is followed, and an existing file keeps its permissions. What a killed process
    left half-written for the same path is deleted.
    """
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe cannot be replaced
            with open(path, "wb") as file:
                yield file
            return
        target = os.path.realpath(path)
        folder, name = os.path.split(target)
        os.makedirs(folder, exist_ok=True)
        prefix = os.path.join(folder, f".{name[:100]}.")
        for old in filter(is_abandoned, glob.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 12}.tmp")):
            with suppress(OSError):
                os.unlink(old)
        scratch = f"{prefix}{os.urandom(6).hex()}.tmp"
        try:
            with held(scratch):
                with open(scratch, "wb") as file:
                    with suppress(FileNotFoundError):
                        os.chmod(scratch, stat.S_IMODE(os.stat(target).st_mode))
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                os.replace(scratch, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(scratch)
    except (LexigraftError, BrokenPipeError):
        raise
    except OSError as error:
        raise FileError.from_os_error(path, error, "write") from error


def write_atomically(path: StrPath, data: bytes) -> None:
    with open_atomically(path) as file:
        file.write(data)
