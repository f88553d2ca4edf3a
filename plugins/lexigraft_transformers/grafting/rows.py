"""Where each row of a grafted table comes from, and the arithmetic that makes the new ones.

A table is a numpy array or a torch tensor. numpy has no bfloat16, so an array of uint16 stands for its bits.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from functools import cache
from typing import Any, Final

import attrs
import numpy as np
from numpy.typing import NDArray

from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import quoted
from lexigraft_transformers.correspondence import Correspondence
from lexigraft_transformers.grafting.initializers import Initializer, Side, find_initializer, mean

BLOCK_ROWS: Final = 512
"""How many rows are widened to single precision, or written, at a time."""


def check_multiple(multiple: object) -> None:
    if multiple is not None and (type(multiple) is not int or multiple < 1):
        raise InvalidValueError(f"pad_to_multiple_of must be a positive whole number, not {multiple!r}")


def grafted_size(size: int, old: Tokenizer, new: Tokenizer, multiple: int | None) -> int:
    """A padded table keeps its size if the vocabulary has not shrunk and still fits."""
    rows = size if old.id_limit <= new.id_limit <= size else new.id_limit
    return rows + -rows % (multiple or 1)


@attrs.frozen
class Starts:
    """How some rows of a table start, if not as the parts of their tokens. The keys are new ids."""

    parts: Mapping[int, list[int]] = attrs.field(factory=dict)
    """The old rows to combine. This also replaces the row of a token that was kept."""
    sums: Mapping[int, tuple[NDArray[Any], NDArray[Any]]] = attrs.field(factory=dict)
    """Old rows and their weights. The weighted differences from the mean row are added to the mean row."""
    untrained: Set[int] = frozenset()
    """The old rows of which no new row is made. The mean row stands in for such a part.

    Leaving the part out would give a line break and a tab the row of a line break, and a share of its probability.
    """


class RowMap:
    """From a table of `before` rows to one of `after`. `spare` gives the old place of rows that belong to no token."""

    def __init__(
        self,
        tokens: Correspondence,
        before: int,
        after: int,
        spare: Mapping[int, int],
        initializer: str | Initializer = "mean",
        side: Side = "input",
        starts: Starts | None = None,
    ) -> None:
        self._tokens, self._before, self._side, self._starts = tokens, before, side, starts or Starts()
        self._initializer = find_initializer(initializer, tokens.new.tokenizer.registry)
        self.sources = np.full(after, -1, np.int64)
        """For each row, the old row of which it is a copy, or -1."""
        for copies in (spare, tokens.kept):
            places, rows = np.fromiter(copies, np.int64), np.fromiter(copies.values(), np.int64)
            exists = (places < after) & (rows < before)
            self.sources[places[exists]] = rows[exists]
        self.sources[[at for at in self._starts.parts if at < after]] = -1
        made = np.flatnonzero(self.sources < 0).tolist()
        self.parts = {at: [part for part in self._parts_of(at) if part < before] for at in made}
        """For each of the other rows, the old rows that it is made of. With none, it is the mean of all tokens."""

    def _parts_of(self, place: int) -> list[int]:
        old = self._tokens.old
        if place in self._starts.parts:
            return self._starts.parts[place]
        if (rowless := self._tokens.kept.get(place, -1)) in old.added and not old.added[rowless].special:
            return old.cover(old.text(rowless))
        return self._tokens.parts.get(place, [])

    def apply(self, rows: Any) -> Any:
        """The grafted table."""
        result = rows[np.maximum(self.sources, 0)]
        for places, values in self.new_rows(rows):
            result[places] = values
        return result

    def new_rows(self, rows: Any) -> Iterator[tuple[list[int], Any]]:
        """The rows that are no copies, some at a time: their places and their values, or one value for them all."""
        if not _is_float(rows):  # a table of indices, such as the experts that a token goes to, has no mean
            yield list(self.parts), rows[np.array([ids[-1] if ids else 0 for ids in self.parts.values()], np.int64)]
            return
        by_count: defaultdict[int, list[int]] = defaultdict(list)
        sums = {at: each for at, each in self._starts.sums.items() if at in self.parts and each[0].max() < self._before}
        for place, parts in self.parts.items():
            if place not in sums:
                by_count[len(parts)].append(place)
        untrained = self._starts.untrained
        centre = cache(lambda: self._mean_row(rows))
        if places := by_count.pop(0, None):
            yield places, narrowed(centre(), rows)
        for place, (anchors, weights) in sums.items():
            yield [place], narrowed(centre() + _weighted(widened(rows[anchors])[None] - centre(), weights[None]), rows)
        for count, members in by_count.items():
            step = max(1, BLOCK_ROWS // count)
            for at in range(0, len(members), step):
                places = members[at : at + step]
                ids = [self.parts[place] for place in places]
                parts = widened(rows[np.array(ids)])
                if (is_untrained := np.array([[part in untrained for part in each] for each in ids])).any():
                    parts[is_untrained] = centre()
                yield places, narrowed(self._combine(places, parts), rows)

    def _mean_row(self, rows: Any) -> Any:
        known = np.array(sorted(self._tokens.old.tokens.keys() - self._starts.untrained))
        known = known[known < self._before]
        total = sum(widened(rows[known[at : at + BLOCK_ROWS]]).sum(0) for at in range(0, len(known), BLOCK_ROWS))
        return total / len(known)

    def _combine(self, places: list[int], parts: Any) -> Any:
        if self._initializer is mean:
            return parts.sum(1) / parts.shape[1]
        return _weighted(parts, np.array([self._weights(place) for place in places]))

    def _weights(self, place: int) -> NDArray[np.float64]:
        texts = [self._tokens.old.text(part) for part in self.parts[place]]
        weights = np.asarray(self._initializer(texts, self._side), np.float64)
        if weights.shape != (len(texts),) or not np.isfinite(weights).all() or weights.sum() <= 0:
            raise InvalidValueError(
                f"the initializer gave {weights.tolist()} for {quoted(self._tokens.new.tokens[place])}; it must give "
                f"a weight for each of that token's {len(texts)} parts, and their sum must be positive"
            )
        return weights / float(weights.sum())


def _weighted(parts: Any, weights: NDArray[Any]) -> Any:
    """The sums over the second axis."""
    weights = weights.reshape(weights.shape + (1,) * (parts.ndim - 2))
    return (parts * (weights if isinstance(parts, np.ndarray) else parts.new_tensor(weights))).sum(1)


def widened(rows: Any) -> Any:
    """In at least single precision: half precision overflows, and drops small terms."""
    if rows.dtype.itemsize >= 4:
        return rows
    if not isinstance(rows, np.ndarray):
        return rows.float()
    if rows.dtype == np.uint16:
        return np.left_shift(rows, 16, dtype=np.uint32).view(np.float32)
    return rows.astype(np.float32)


def as_floats(rows: Any) -> NDArray[np.float32]:
    """As a numpy array of single precision."""
    return np.asarray(widened(rows) if isinstance(rows, np.ndarray) else rows.float().cpu(), np.float32)


def narrowed(values: Any, rows: Any) -> Any:
    """In the dtype of `rows`."""
    if not isinstance(rows, np.ndarray):
        return values.to(rows.dtype)
    if rows.dtype == np.uint16:  # the upper half of a float32, rounded to the nearest, and to even on a tie
        bits = np.asarray(values, np.float32).view(np.uint32)
        values = (bits + (0x7FFF + (bits >> 16 & 1))) >> 16
    return np.asarray(values).astype(rows.dtype)


def _is_float(rows: Any) -> bool:
    return bool(rows.dtype.kind != "i" if isinstance(rows, np.ndarray) else rows.is_floating_point())
