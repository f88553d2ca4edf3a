"""Counted runs of words: the counts of their words, and their tokens without the pairs that are too rare to matter."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from lexigraft import Tokenizer, WordCounts
from lexigraft.plugin import PackedCounts, WordCounter
from lexigraft_bpe.segments import END, Segments

Counts: TypeAlias = NDArray[np.uint64]
_BATCH_BYTES = 1 << 19


def _batches(runs: WordCounts) -> Iterator[tuple[list[str], Counts]]:
    """The runs and their counts, a few at a time: all of them as Python strings would take much memory."""
    text, starts, counts = runs.packed
    bounds, weights = np.frombuffer(starts, np.int64), np.frombuffer(counts, np.uint64)
    first = 0
    while first < len(weights):
        last = int(np.searchsorted(bounds, bounds[first] + _BATCH_BYTES))
        places = bounds[first : last + 1].tolist()
        yield [text[start:end].decode() for start, end in pairwise(places)], weights[first:last]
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
    """The ids of every run, and an upper bound for the count of each pair of neighbours.

    A merge across some place is never more frequent than the pair that stood there at the start. So to find the merges
    that reach some count, the runs may be cut at every rarer pair, which leaves few and short fragments.
    """

    def __init__(self, runs: WordCounts, encoder: Tokenizer) -> None:
        # Pairs share these cells by a hash, which can only make a count too high.
        self._bits = max(len(runs.packed.text) // 32, 1 << 10).bit_length()
        self._bounds = np.zeros(1 << self._bits, np.float64)
        self._batches = []
        id_type = np.min_scalar_type(encoder.id_limit)
        for texts, weights in _batches(runs):
            batch = encoder.encode_batch(texts)
            ids, sizes = batch.flat_ids.astype(id_type), np.diff(batch.row_starts).astype(np.int32)
            self._batches.append((ids, sizes, weights))
            cells, counts = self._pairs(ids, sizes, weights)
            np.add.at(self._bounds, cells, counts.astype(np.float64))

    def _pairs(self, ids: NDArray[np.integer], sizes: NDArray[np.int32], weights: Counts) -> tuple[Counts, Counts]:
        """For each token, the cell of the pair that it starts and the count of its run; 0 for the last of a run."""
        keys = ids.astype(np.uint64)
        keys[:-1] |= keys[1:] << np.uint64(32)
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys >>= np.uint64(64 - self._bits)
        counts = np.repeat(weights, sizes)
        counts[np.cumsum(sizes[sizes > 0]) - 1] = 0
        return keys.view(np.int64), counts

    def count_of_pair(self, rank: int) -> int:
        """About how often the pair occurs that has so many more frequent ones before it."""
        return int(np.partition(self._bounds, -1 - rank)[-1 - rank]) if rank < len(self._bounds) else 0

    def fragments(self, least: int) -> Segments:
        """The stretches of the runs in which each pair may occur at least `least` times."""
        is_frequent = self._bounds >= least * (1 - 1e-6)  # a sum of floats may be rounded down
        symbols, totals = [], []
        for ids, sizes, weights in self._batches:
            cells, counts = self._pairs(ids, sizes, weights)
            joins_next = is_frequent[cells] & (counts > 0)
            kept = np.flatnonzero(joins_next | np.roll(joins_next, 1))
            ends = np.flatnonzero(~joins_next[kept])
            symbols.append(np.insert(ids[kept].astype(np.uint32), ends + 1, END))
            totals.append(counts[kept[ends] - 1])
        return Segments(np.concatenate(symbols).data, np.concatenate(totals).data)
