"""The rows of a batch, as transformers reads them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lexigraft import Batch
from lexigraft.plugin import Span


@contextmanager
def without_collection() -> Iterator[None]:
    """Lists of numbers hold no cycles, and the collector would walk all of them again and again as they are made."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Row:
    """An `Encoding` whose offsets come from one native pass over the whole batch, and whose lists are new each time."""

    __slots__ = ("_batch", "_encoding", "_index")

    def __init__(self, batch: Batch, index: int) -> None:
        self._batch, self._index, self._encoding = batch, index, batch[index]

    @property
    def offsets(self) -> list[Span]:
        start, end = self._batch.row_starts[self._index : self._index + 2]
        with without_collection():
            return list(zip(*self._batch.flat_offsets[start:end].T.tolist(), strict=True))

    @property
    def ids(self) -> list[int]:
        return self._encoding.ids.copy()

    @property
    def attention_mask(self) -> list[int]:
        return self._encoding.attention_mask.copy()

    @property
    def type_ids(self) -> list[int]:
        return self._encoding.type_ids.copy()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(type(self._encoding), name):
            raise AttributeError(f"an encoding from lexigraft has no `{name}`")
        value = getattr(self._encoding, name)
        return value.copy() if isinstance(value, list) else value

    def __len__(self) -> int:
        return len(self._encoding)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return next, (iter([self._encoding]),)  # it travels as the plain encoding

    def __repr__(self) -> str:
        return repr(self._encoding)
