"""Reading files as people save them, and writing so that a crash leaves the old file whole."""

import codecs
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias

from lexigraft.base import limits
from lexigraft.base.errors import FileError, LexigraftError, MissingFileError

StrPath: TypeAlias = str | os.PathLike[str]

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def detect_encoding(head: bytes) -> str:
    """The codec for a file that starts with `head`: by its byte-order mark, or by the zero bytes of UTF-16."""
    for mark, codec in _MARKS:
        if head.startswith(mark):
            return codec
    head = head[:4096]
    even, odd = head[0::2].count(0), head[1::2].count(0)
    # Spaces, digits and line ends put a zero in one half of UTF-16's code units, in any script.
    if max(even, odd) * 20 > len(head) and min(even, odd) * 4 < max(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def file_error(path: StrPath, error: OSError, action: str = "read") -> FileError:
    """An `OSError` as our own error, which names the file."""
    kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
    return kind(f"{path}: cannot {action} it: {(error.strerror or str(error)).lower()}")


def read_bytes(path: StrPath, limit: int | None = limits.MAX_FILE_BYTES) -> bytes:
    """A whole file of at most `limit` bytes."""
    try:
        with open(os.fspath(path), "rb") as file:
            status = os.fstat(file.fileno())
            if limit is None or (stat.S_ISREG(status.st_mode) and status.st_size <= limit):
                return file.read()
            if not stat.S_ISREG(status.st_mode):  # a pipe has no size until it ends
                data = bytearray()
                while len(data) <= limit and (block := file.read(1 << 20)):
                    data += block
                if len(data) <= limit:
                    return bytes(data)
    except OSError as error:
        raise file_error(path, error) from error
    raise FileError(f"{path}: the file is larger than the limit of {limit} bytes")


def read_utf8(path: StrPath, limit: int | None = limits.MAX_FILE_BYTES) -> bytes:
    """A text file as UTF-8 with no byte-order mark, whichever Unicode encoding it has. UTF-8 is not yet checked."""
    data = read_bytes(path, limit)
    codec = detect_encoding(data[:4096])
    return data if codec == "utf-8" else decode_text(data, codec, path).encode()


def read_text(path: StrPath) -> str:
    """A text file in any Unicode encoding, with its line ends as they are."""
    data = read_bytes(path)
    return decode_text(data, detect_encoding(data[:4096]), path)


def decode_text(data: bytes, codec: str, path: StrPath) -> str:
    try:
        return data.decode(codec)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(codec, errors="replace").count("\n") + 1
        raise FileError(
            f"{path}: line {line}: byte 0x{error.object[error.start]:02X} is not valid {error.encoding.upper()}; "
            "save the file as UTF-8"
        ) from None


@contextmanager
def open_atomically(path: StrPath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once the block has ended and the bytes are on disk.

    Missing folders are made. A link is followed, and an existing file keeps its permissions.
    """
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe cannot be replaced
            with open(path, "wb") as file:
                yield file
            return
        target = os.path.realpath(path)
        folder, name = os.path.split(target)
        os.makedirs(folder, exist_ok=True)
        scratch = os.path.join(folder, f".{name[:100]}.{os.urandom(6).hex()}.tmp")
        try:
            with open(scratch, "xb") as file:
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
        raise file_error(path, error, "write") from error


def write_atomically(path: StrPath, data: bytes) -> None:
    with open_atomically(path) as file:
        file.write(data)
