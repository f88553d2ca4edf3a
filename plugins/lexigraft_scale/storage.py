"""Counts on disk, for checkpoints and spills: a series of checksummed frames, of which the last is empty."""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import BinaryIO, TypeAlias

import msgspec

from lexigraft import FileError, WordCounts

CountedWord: TypeAlias = tuple[bytes, int]
"""A word in UTF-8, and its count."""

_HEADER = struct.Struct("<QI")
_FRAME_ENTRIES = 256


def write_packed(file: BinaryIO, counts: WordCounts) -> None:
    _write_frames(file, [msgspec.msgpack.encode(counts.packed)])


def read_packed(path: str) -> WordCounts:
    return WordCounts.from_packed(msgspec.msgpack.decode(b"".join(_read_frames(path)), type=tuple[bytes, bytes, bytes]))


def write_run(file: BinaryIO, entries: Iterable[CountedWord]) -> None:
    """A run is a series of entries that is read back a few at a time."""
    entries = iter(entries)
    _write_frames(file, map(msgspec.msgpack.encode, iter(lambda: list(islice(entries, _FRAME_ENTRIES)), [])))


def read_run(path: str) -> Iterator[CountedWord]:
    return chain.from_iterable(map(msgspec.msgpack.Decoder(list[CountedWord]).decode, _read_frames(path)))


def _write_frames(file: BinaryIO, frames: Iterable[bytes]) -> None:
    for frame in chain(frames, [b""]):
        file.write(_HEADER.pack(len(frame), zlib.crc32(frame, 1)))
        file.write(frame)


def _read_frames(path: str) -> Iterator[bytes]:
    with FileError.on_os_error(path), open(path, "rb") as file:
        file_size = os.fstat(file.fileno()).st_size
        while len(header := file.read(_HEADER.size)) == _HEADER.size:
            size, checksum = _HEADER.unpack(header)
            if size > file_size or zlib.crc32(frame := file.read(size), 1) != checksum:
                break
            if not frame:
                return
            yield frame
    raise FileError(f"{path}: these saved counts are damaged; delete the file, and its part will be counted again")
