"""Files of the safetensors format: a length, a JSON header, and the bytes of each tensor.

The safetensors library cannot do this work: it writes only tensors that are all in memory, and without torch it does
not read bfloat16.
"""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Final, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from lexigraft import FileError
from lexigraft.plugin import decode_json, quoted

_Count = Annotated[int, msgspec.Meta(ge=0)]
_METADATA: Final = "__metadata__"
_STORAGE: Final = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "I64": "<i8", "I32": "<i4"}
_MAX_HEADER_BYTES: Final = 100_000_000  # the format's own limit
_BLOCK_BYTES: Final = 1 << 22


class Entry(msgspec.Struct):
    dtype: str
    shape: list[_Count]
    data_offsets: tuple[_Count, _Count]


class Replacement(NamedTuple):
    shape: tuple[int, ...]
    blocks: Callable[[], Iterable[NDArray[Any]]]
    """Gives the new tensor as it is stored, in consecutive pieces. It is called when that tensor's turn comes."""


class TensorFile:
    """An open header. Tensors stay on disk until they are asked for."""

    def __init__(self, path: Path) -> None:
        self.path, size = path, path.stat().st_size
        with open(path, "rb") as file:
            length = int.from_bytes(file.read(8), "little")
            if length > min(size - 8, _MAX_HEADER_BYTES):
                raise FileError(f"{path}: this is not a whole safetensors file")
            header = decode_json(file.read(length), dict[str, msgspec.Raw], str(path), "")
        self._start = 8 + length
        self._metadata = {_METADATA: header.pop(_METADATA)} if _METADATA in header else {}
        entries: dict[str, Entry] = {name: decode_json(raw, Entry, str(path), name) for name, raw in header.items()}
        self.entries = dict(sorted(entries.items(), key=lambda item: item[1].data_offsets))
        for name, entry in entries.items():
            if not entry.data_offsets[0] <= entry.data_offsets[1] <= size - self._start:
                raise FileError(f"{path}: the file ends before the tensor {quoted(name)} does")

    def read(self, name: str) -> NDArray[Any]:
        """A tensor as it is stored. numpy has no bfloat16, so those come as their bits, in uint16."""
        entry = self.entries[name]
        if entry.dtype not in _STORAGE:
            raise FileError(f"{self.path}: {quoted(name)} holds {entry.dtype}; quantized weights cannot be averaged")
        (start, end), count, dtype = entry.data_offsets, math.prod(entry.shape), np.dtype(_STORAGE[entry.dtype])
        if end - start != count * dtype.itemsize:
            raise FileError(f"{self.path}: the size of {quoted(name)} does not fit its shape")
        return np.fromfile(self.path, dtype, count, offset=self._start + start).reshape(entry.shape)

    def start_of(self, name: str) -> bytes:
        """The first bytes of a tensor: enough to tell a copy of it from another tensor."""
        start, end = self.entries[name].data_offsets
        return np.fromfile(self.path, np.uint8, min(end - start, _BLOCK_BYTES), offset=self._start + start).tobytes()

    def copy(self, target: Path, replaced: Mapping[str, Replacement]) -> int:
        """Write the file again with other values for some tensors. Returns the size of all tensors in bytes."""
        header, total = {}, 0
        for name, entry in self.entries.items():
            shape, size = entry.shape, entry.data_offsets[1] - entry.data_offsets[0]
            if name in replaced:
                shape, size = (
                    list(replaced[name].shape),
                    size * math.prod(replaced[name].shape) // (math.prod(shape) or 1),
                )
            header[name], total = Entry(entry.dtype, shape, (total, total + size)), total + size
        text = msgspec.json.encode({**self._metadata, **header})
        text += b" " * (-len(text) % 8)
        with open(self.path, "rb") as source, open(target, "xb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            for name, entry in self.entries.items():
                if name in replaced:
                    file.writelines(np.ravel(block).data for block in replaced[name].blocks())
                    continue
                start, end = entry.data_offsets
                source.seek(self._start + start)
                for at in range(start, end, _BLOCK_BYTES):
                    file.write(source.read(min(_BLOCK_BYTES, end - at)))
            file.flush()
            os.fsync(file.fileno())
        return total
