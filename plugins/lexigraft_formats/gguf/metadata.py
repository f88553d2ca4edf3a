"""The keys and values at the start of a GGUF file.

The `gguf` package writes them. Its reader is not used, since it makes several arrays for every token, which takes
many seconds for a large vocabulary, and it does not check a length against the size of the file.
"""

import os
import struct
import tempfile
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Final

from lexigraft import FileError, LexigraftError
from lexigraft.plugin import limits, open_atomically, quoted, warn
from lexigraft_formats.documents import Json

MAGIC: Final = b"GGUF"
PREFIX: Final = "tokenizer.ggml."

_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_DEEPEST_ARRAY = 8


def read_metadata(source: str | PathLike[str]) -> Json:
    """Read every key and value. The weights, which follow them, are never touched."""
    with FileError.on_os_error(source), open(source, "rb") as file:
        return _Header(file, source).read()


class _Header:
    def __init__(self, file: BinaryIO, source: str | PathLike[str]) -> None:
        self.file, self.source = file, source
        self.size, self.position = os.fstat(file.fileno()).st_size, 0
        self.order, self.place = "<", "its header"

    def read(self) -> Json:
        if not (start := self.file.read(24)).startswith(MAGIC):
            is_pointer = start.startswith(b"version https://git-lfs")
            cause = "it is a Git LFS pointer; run git lfs pull" if is_pointer else 'it does not start with "GGUF"'
            raise FileError(f"{self.source}: this is not a GGUF file: {cause}")
        self.position = self.file.seek(len(MAGIC))
        self.order = ">" if start[4:6] == b"\0\0" else "<"
        version, tensors, keys = self._unpack("IQQ")
        if version not in (2, 3):
            raise FileError(f"{self.source}: it has GGUF version {version}, and only versions 2 and 3 can be read")
        metadata: Json = {}
        for at in range(keys):
            self.place = f"the name of key {at + 1}"
            key = self._string()
            self.place = f"the value of {quoted(key)}"
            if not key or key in metadata:
                raise self._damaged("belongs to a key that is empty or repeated")
            metadata[key] = self._value(*self._unpack("I"))
        self.place = "the list of tensors"
        last_start = max((self._tensor_start() for _ in range(tensors)), default=-1)
        if self.position + last_start >= self.size:
            warn(f"{self.source}: the file is cut short within its weights, though its tokenizer is whole")
        return metadata

    def _tensor_start(self) -> int:
        self._string()
        [dimensions] = self._unpack("I")
        self._take(8 * dimensions)
        return int(self._unpack("IQ")[1])

    def _value(self, kind: int, depth: int = 0) -> Any:
        if kind in _NUMBERS:
            return self._unpack(_NUMBERS[kind])[0]
        if kind == _STRING:
            return self._string()
        if kind != _ARRAY or depth > _DEEPEST_ARRAY:
            raise self._damaged(f"has the type {kind}, which is not valid there")
        kind, count = self._unpack("IQ")
        self._check_room(count)
        if kind in _NUMBERS:
            return list(self._unpack(f"{count}{_NUMBERS[kind]}"))
        return [self._value(kind, depth + 1) for _ in range(count)]

    def _string(self) -> str:
        data = self._take(*self._unpack("Q"))
        try:
            return data.decode()
        except UnicodeDecodeError:
            if self.place.startswith('the value of "general.'):  # a note about the model, which decides nothing
                return data.decode(errors="replace")
            raise self._damaged(f"has {data[:40]!r}, which is not UTF-8") from None

    def _unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(self.order + layout, self._take(struct.calcsize(self.order + layout)))

    def _take(self, count: int) -> bytes:
        self._check_room(count)
        self.position += count
        return self.file.read(count)

    def _check_room(self, count: int) -> None:
        if self.position + count > self.size:
            raise self._damaged(f"goes on past the end of the file, which has {self.size:,} bytes")
        if self.position + count > limits.MAX_FILE_BYTES:
            raise self._damaged(f"goes on past the limit of {limits.MAX_FILE_BYTES:,} bytes")

    def _damaged(self, cause: str) -> FileError:
        place = f"at byte {self.position:,}, {self.place}"
        return FileError(f"{self.source}: this GGUF file is damaged or cut short: {place} {cause}")


def write_metadata(target: str | PathLike[str], metadata: Json) -> None:
    """Write a file without weights. llama.cpp wants it to name an architecture, and any will do."""
    try:
        import gguf
    except ImportError:
        raise LexigraftError(f"{target}: writing GGUF needs a package; run pip install gguf") from None
    from lexigraft_formats.gguf.run_converter import put

    with tempfile.TemporaryDirectory() as folder:
        writer = gguf.GGUFWriter(scratch := Path(folder, "vocabulary.gguf"), "llama")
        for key, value in metadata.items():
            put(writer, key, value)
        try:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
        finally:
            writer.close()
        with open_atomically(target) as file:
            file.write(scratch.read_bytes())
