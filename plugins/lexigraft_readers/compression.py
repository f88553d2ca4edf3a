"""Opening a file, a pipe or standard input, and undoing whatever compression its first bytes announce."""

import importlib
import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Final

from lexigraft import FileError

STDIN: Final = "-"
SUFFIXES: Final = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz")

# Each group is named for the module that reads it. A zstd file may open with a skippable frame.
_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<lzma>\xfd7zXZ\x00)"
    rb"|(?P<zstandard>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)
_BUFFER = 1 << 16


class _Chunks(io.RawIOBase):
    """A stream of the bytes that an iterator gives in non-empty chunks."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def compression_of(file: io.BufferedReader) -> str | None:
    magic = _MAGIC.match(file.peek(16))
    return magic.lastgroup if magic else None


@contextmanager
def open_decompressed(path: str, name: str) -> Iterator[io.BufferedReader]:
    """The plain bytes of a file. A failure to read them, then or later, is a `FileError` that starts with `name`."""
    with FileError.on_os_error(name), _standard_input() if path == STDIN else open(path, "rb") as file:
        module = compression_of(file)
        yield io.BufferedReader(_Chunks(_decompress(file, module, name)), _BUFFER) if module else file


def _standard_input() -> io.BufferedReader:
    """A stream of our own, so that closing it leaves `sys.stdin` open."""
    if sys.stdin is None:
        raise FileError("standard input is closed")
    stream: Any = sys.stdin.buffer
    return io.BufferedReader(_Chunks(iter(lambda: stream.read1(_BUFFER), b"")), _BUFFER)


def _decompress(file: io.BufferedReader, module: str, name: str) -> Iterator[bytes]:
    try:
        codec = importlib.import_module(module)
    except ImportError:
        remedy = "pip install zstandard" if module == "zstandard" else "use a Python that was built with it"
        raise FileError(f"{name}: reading it needs the module {module}; {remedy}") from None
    try:
        if module == "zstandard":
            yield from _zstd_frames(file, codec)
        elif module == "lzma":
            yield from _streams(file, codec.LZMADecompressor, padded=True)
        elif module == "bz2":
            yield from _streams(file, codec.BZ2Decompressor, padded=False)
        else:
            with codec.open(file) as plain:
                yield from iter(lambda: plain.read(_BUFFER), b"")
    except EOFError:
        raise FileError(f"{name}: the compressed data is cut short; copy or download the file again") from None
    except Exception as error:  # the four libraries share no class of error
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise FileError(f"{name}: the compressed data is damaged: {error}") from None


def _streams(file: io.BufferedReader, new_decompressor: Callable[[], Any], *, padded: bool) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` stop in silence at a later stream that they cannot start, so we follow the streams.

    The xz format allows zero bytes after a stream, which `padded` says.
    """
    data = b""
    while data := data or file.read(_BUFFER):
        if padded and not (data := data.lstrip(b"\x00")):
            continue
        stream = new_decompressor()
        while not stream.eof:
            if stream.needs_input and not (data := data or file.read(_BUFFER)):
                raise EOFError
            chunk, data = stream.decompress(data, _BUFFER), b""
            if chunk:
                yield chunk
        data = stream.unused_data


def _zstd_frames(file: io.BufferedReader, zstandard: Any) -> Iterator[bytes]:
    """The library's own stream reader takes a file that is cut short for a whole one, so we follow the frames."""
    decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 31)
    frame = None
    while data := file.read(2048):  # its output cannot be capped, and may be 32,768 times its input
        while data:
            frame = frame or decompressor.decompressobj()
            if chunk := frame.decompress(data):
                yield chunk
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise EOFError
