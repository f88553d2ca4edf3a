"""Writing the shards of one part of a corpus."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec
import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike, NDArray

from lexigraft import FileError, InvalidValueError
from lexigraft.plugin import check_text, open_atomically, read_text
from lexigraft_scale import Part, digest
from lexigraft_workflows.shards.folder import MANIFEST, PROGRESS, STARTS, Shard, remove

if TYPE_CHECKING:
    from lexigraft import Tokenizer

_BATCH_CHARS = 1 << 21
_HEADER = 128

_Stretch: TypeAlias = tuple[int, NDArray[Any], NDArray[np.int64]]
"""Some documents of one shard: its number, their ids, and where in the shard each ends."""


class _Record(msgspec.Struct):
    """Written once all the shards of a part are on disk."""

    version: str
    shards: list[Shard]


@frozen
class PartEncoder:
    """What a worker does with one part. Doing it twice, even at once, leaves the same files."""

    tokenizer: "Tokenizer"
    folder: str
    settings: str
    dtype: str
    shard_tokens: int
    end_id: int | None
    add_special_tokens: bool
    split_special_tokens: bool

    def __call__(self, part: Part) -> list[Shard]:
        if not os.path.isdir(os.path.join(self.folder, PROGRESS)):
            raise FileError(f"{self.folder}: the folder for shards is not there; every worker must share it")
        record, version = self.record_of(part), self.version_of(part)
        if record and record.version == version and all(map(self._is_whole, record.shards)):
            return [msgspec.structs.replace(shard, sources=part.names) for shard in record.shards]
        remove(os.path.join(self.folder, MANIFEST), self._record_path(part))
        shards = [self._write(part, number, stretches) for number, stretches in groupby(self._cut(part), itemgetter(0))]
        with open_atomically(self._record_path(part)) as file:
            file.write(msgspec.json.encode(_Record(version, shards)))
        return shards

    def version_of(self, part: Part) -> str:
        return digest((self.settings, part.version()))

    def record_of(self, part: Part) -> _Record | None:
        try:
            return msgspec.json.decode(read_text(self._record_path(part)), type=_Record)
        except (FileError, msgspec.DecodeError):
            return None

    def _record_path(self, part: Part) -> str:
        return os.path.join(self.folder, PROGRESS, f"{part.index:06}.json")

    def _is_whole(self, shard: Shard) -> bool:
        sizes = {shard.ids: shard.tokens * np.dtype(self.dtype).itemsize, shard.starts: (shard.documents + 1) * 8}
        try:
            return all(os.path.getsize(os.path.join(self.folder, name)) == _HEADER + n for name, n in sizes.items())
        except OSError:
            return False

    def _cut(self, part: Part) -> Iterator[_Stretch]:
        number, filled = 0, 0
        for first_index, texts in part.batches(_BATCH_CHARS):
            ids, starts = self._encode(texts, first_index)
            row = 0
            while row < len(texts):
                stop = int(np.searchsorted(starts, int(starts[row]) + self.shard_tokens - filled, side="right")) - 1
                if stop <= row and filled:
                    number, filled = number + 1, 0
                    continue
                stop = max(stop, row + 1)
                yield number, ids[starts[row] : starts[stop]], starts[row + 1 : stop + 1] - starts[row] + filled
                row, filled = stop, filled + int(starts[stop] - starts[row])

    def _encode(self, texts: list[str], first_index: int) -> tuple[NDArray[Any], NDArray[np.int64]]:
        try:
            batch = self.tokenizer.encode_batch(texts, None, self.add_special_tokens, self.split_special_tokens, seed=0)
            ids, starts = batch.flat_ids.astype(self.dtype), batch.row_starts.astype(np.int64)
        except InvalidValueError:
            for index, text in enumerate(texts, first_index):  # to name a bad text by its place in the corpus
                check_text(text, index)
            raise
        if self.end_id is None:
            return ids, starts
        return np.insert(ids, starts[1:], self.end_id), starts + np.arange(len(starts))

    def _write(self, part: Part, number: int, stretches: Iterable[_Stretch]) -> Shard:
        name = f"{part.index:06}-{number:06}.npy"
        documents, tokens = 0, 0
        with (
            _open_array(os.path.join(self.folder, name), self.dtype) as append_ids,
            _open_array(os.path.join(self.folder, STARTS, name), "int64") as append_starts,
        ):
            append_starts([0])
            for _, ids, ends in stretches:
                append_ids(ids)
                append_starts(ends)
                documents, tokens = documents + len(ends), tokens + len(ids)
        return Shard(name, f"{STARTS}/{name}", documents, tokens, part.names)


@contextmanager
def _open_array(path: str, dtype: str) -> Iterator[Callable[[ArrayLike], object]]:
    """A `.npy` file that grows. numpy pads the header of a vector to one size, so it can be written last."""
    kind = np.dtype(dtype).newbyteorder("<")
    with open_atomically(path) as file:
        file.seek(_HEADER)
        yield lambda values: file.write(np.ascontiguousarray(values, kind).data)
        length = (file.tell() - _HEADER) // kind.itemsize
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, {"descr": kind.str, "fortran_order": False, "shape": (length,)})
