"""Counted runs of words: the counts of their words, and their tokens without the pairs that are too rare to matter."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lexigraft import InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import PackedCounts, WordCounter, native_module
from lexigraft_bpe.segments import Segments

if TYPE_CHECKING:
    from lexigraft_bpe.superwords import _native

Counts: TypeAlias = NDArray[np.uint64]
_BATCH_BYTES = 1 << 19
_PACKAGE = "lexigraft_bpe.superwords"


def _decoded(text: bytes, places: NDArray[np.int64]) -> list[str]:
    if not native_module(_PACKAGE):
        return [text[start:end].decode() for start, end in pairwise(places)]
    from lexigraft_bpe.superwords._native import decoded

    return decoded(text, places.data)


def _batches(runs: WordCounts) -> Iterator[tuple[list[str], Counts]]:
    """The runs and their counts, a few at a time: all of them as Python strings would take much memory."""
    text, starts, counts = runs.packed
    bounds, weights = np.frombuffer(starts, np.int64), np.frombuffer(counts, np.uint64)
    first = 0
    while first < len(weights):
        last = int(np.searchsorted(bounds, bounds[first] + _BATCH_BYTES))
        places = bounds[first : last + 1]
        yield _decoded(text, places), weights[first:last]
        first = last


def words_in(runs: WordCounts, cutter: Tokenizer) -> WordCounts:
    """The counts of the words that `cutter` makes of the runs.

    A counter takes no weights, so there is one for each bit of a count, which gets the runs that have that bit.
    """
    counters: dict[int, WordCounter] = {}
    for texts, weights in _batches(runs):
        for bit in range(int(weights.max()).bit_length()):
            if chosen := np.flatnonzero(weights >> np.uint64(bit) & np.uint64(1)).tolist():
                if bit not in counters:
                    counters[bit] = WordCounter(cutter)
                counters[bit].add([texts[at] for at in chosen])

    def weighted(bit: int) -> WordCounts:
        text, starts, counts = counters.pop(bit).drain().packed
        scaled = np.frombuffer(counts, np.uint64) << np.uint64(bit)
        return WordCounts.from_packed(PackedCounts(text, starts, scaled.tobytes()))

    return WordCounts.sum(map(weighted, list(counters)))


class EncodedRuns:
    """The ids of every run. The native version can leave out the pairs that are too rare to be merged."""

    def __init__(self, runs: WordCounts, encoder: Tokenizer) -> None:
        self._sieve: _native.PairSieve | None = None
        if not native_module(_PACKAGE):
            self._whole = Segments.of((encoder.encode(run).ids for run in runs), runs.values())
            return
        from lexigraft_bpe.superwords._native import PairSieve

        self._sieve = PairSieve(len(runs.packed.text) // 64 + 1024)
        for texts, weights in _batches(runs):
            batch = encoder.encode_batch(texts)
            self._sieve.add(batch.flat_ids.data, batch.row_starts.data, weights.data)

    def count_of_pair(self, rank: int) -> int:
        """About how often the pair occurs that has so many more frequent ones before it; 0 if that is not known."""
        return self._sieve.count_of_pair(rank) if self._sieve else 0

    def fragments(self, least: int) -> Segments:
        """Parts of the runs that give the same merges as the whole runs do, down to a count of `least`."""
        if not self._sieve:
            return self._whole
        try:
            symbols, counts = self._sieve.fragments(least)
        except OverflowError:
            raise InvalidValueError("the counted runs add up to 2**64 or more; scale the counts down") from None
        return Segments(memoryview(symbols).cast("I"), memoryview(counts).cast("Q"))
