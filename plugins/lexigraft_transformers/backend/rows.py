"""Encoding a batch into the rows that transformers reads."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any, TypeVar

import numpy as np
from attrs import evolve

from lexigraft import Batch, Encoding, Padding, Truncation
from lexigraft_transformers.backend.lists import WithoutCollection, lists_of

T = TypeVar("T")
Encode = Callable[[Sequence[Any], Truncation | None, Padding | None], Batch]


def encode_rows(
    encode: Encode, inputs: list[Any], truncation: Truncation | None, padding: Padding | None
) -> list["Row"]:
    """A row for each input. Single texts that need no truncation, which most are, take the quick way."""
    with WithoutCollection():
        if not all(isinstance(text, str) for text in inputs):
            return list(map(Row, encode(inputs, truncation, padding)))
        return WholeTexts(encode, inputs, truncation, padding).rows()


class Row:
    """An `Encoding` whose lists are new each time, since callers change them. It is pickled as the plain encoding."""

    __slots__ = ("_encoding",)

    def __init__(self, encoding: Encoding | None) -> None:
        self._encoding = encoding

    def _full(self) -> Any:
        return self._encoding

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(Encoding, name):
            raise AttributeError(f"an encoding from lexigraft has no `{name}`")
        value = getattr(self._full(), name)
        return value.copy() if isinstance(value, list) else value

    def __len__(self) -> int:
        return len(self._full())

    def __reduce_ex__(self, protocol: Any) -> Any:
        return next, (iter([self._full()]),)

    def __repr__(self) -> str:
        return repr(self._full())


class WholeTexts:
    """Texts that were encoded with no truncation and no padding, which the engine does without any Python for a row."""

    def __init__(
        self, encode: Encode, texts: list[str], truncation: Truncation | None, padding: Padding | None
    ) -> None:
        self.batch = encode(texts, None, None)
        self.ids, self.starts = self.batch.flat_ids.data, self.batch.row_starts.tolist()
        sizes = np.diff(self.batch.row_starts)
        self.sizes: list[int] = sizes.tolist()
        self.truncation: Any = truncation
        self.too_long: list[int] = np.flatnonzero(sizes > truncation.max_length).tolist() if truncation else []
        self.padding, self.length = padding, 0
        if padding:
            longest = min(max(self.sizes, default=0), truncation.max_length if truncation else len(self.ids))
            self.length = padding.padded_length(longest)
            padding = evolve(padding, length=self.length)
        self._encode, self._texts, self._lengths = encode, texts, (truncation, padding)

    def rows(self) -> list["Row"]:
        rows: list[Row] = list(map(_WholeRow, repeat(self), range(len(self.sizes))))
        if len(self.too_long) == 1:  # an impossible truncation is refused now
            _ = self.truncated
        elif self.too_long:
            self.in_full([min(self.too_long, key=self.sizes.__getitem__)])
        for at in self.too_long:
            rows[at] = _CutRow(self, at)
        return rows

    @cached_property
    def truncated(self) -> dict[int, Encoding]:
        return dict(zip(self.too_long, self.in_full(self.too_long), strict=True))

    def in_full(self, rows: list[int]) -> Batch:
        """Some of the texts, truncated and padded as they are in the whole batch."""
        return self._encode([self._texts[row] for row in rows], *self._lengths)

    @cached_property
    def type_id(self) -> int | None:
        """The type of every token, if they all have the same. A row has the types of any shorter one, or more."""
        types = set(self.batch[self.sizes.index(max(self.sizes))].type_ids)
        return types.pop() if len(types) == 1 else None

    def offsets(self, row: int) -> list[tuple[int, int]]:
        return lists_of(self.batch.flat_offsets[self.starts[row] : self.starts[row + 1]], [self.sizes[row]])[0]


class _BatchRow(Row):
    """One of the `WholeTexts`."""

    __slots__ = ("_index", "_texts")
    n_sequences = 1

    def __init__(self, texts: WholeTexts, index: int) -> None:
        self._encoding, self._texts, self._index = None, texts, index


class _CutRow(_BatchRow):
    """A text that is too long. All such texts of the batch are encoded again when one is first read."""

    __slots__ = ()

    def _full(self) -> Encoding:
        return self._texts.truncated[self._index]


class _WholeRow(_BatchRow):
    """It slices the usual columns out of its batch, and encodes its text alone for any other."""

    __slots__ = ()

    def _full(self) -> Encoding:
        if self._encoding is None:
            self._encoding = self._texts.in_full([self._index])[0]
        return self._encoding

    def _padded(self, column: list[T], filler: T) -> list[T]:
        if not (padding := self._texts.padding):
            return column
        fill = [filler] * (self._texts.length - len(column))
        return column + fill if padding.direction == "right" else fill + column

    @property
    def ids(self) -> list[Any]:
        texts, at = self._texts, self._index
        ids: list[Any] = texts.ids[texts.starts[at] : texts.starts[at + 1]].tolist()
        return self._padded(ids, texts.padding.pad_id) if texts.padding else ids

    @property
    def attention_mask(self) -> list[int]:
        return self._padded([1] * self._texts.sizes[self._index], 0)

    @property
    def type_ids(self) -> list[int]:
        texts, at = self._texts, self._index
        types = texts.batch[at].type_ids.copy() if texts.type_id is None else [texts.type_id] * texts.sizes[at]
        return self._padded(types, texts.padding.pad_type_id if texts.padding else 0)

    @property
    def offsets(self) -> list[tuple[int, int]]:
        with WithoutCollection():
            return self._padded(self._texts.offsets(self._index), (0, 0))

    @property
    def overflowing(self) -> list[Encoding]:
        return []
