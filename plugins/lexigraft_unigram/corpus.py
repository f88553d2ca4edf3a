"""The counted words that training learns from, with their counts as fixed-point weights."""

from collections import Counter
from collections.abc import Iterator
from operator import mul

import numpy as np

from lexigraft import InvalidValueError, WordCounts
from lexigraft.plugin import limits, native_module

MAX_WORD_CHARS = 4096
"""A longer word is learned from in parts of this size, which bounds the memory for its lattice."""
_MAX_BYTES = (1 << 32) - 1
_WEIGHT_BITS = 61


class WeightedWords:
    """Words with weights. A weight is a count times a power of two, chosen so that sums just fit in 64 bits.

    All that is summed over words is a whole number, so no result depends on their order or on the threads.
    """

    def __init__(self, words: WordCounts, max_word_chars: int = MAX_WORD_CHARS) -> None:
        text, starts, counts = words.packed
        if len(text) > _MAX_BYTES:
            raise InvalidValueError(
                f"the distinct words have {len(text)} bytes, and Unigram training takes at most {_MAX_BYTES}; "
                "count them with a memory_budget"
            )
        sizes = np.diff(np.frombuffer(starts, np.uint64)).tolist()
        self._shift = _WEIGHT_BITS - sum(map(mul, sizes, memoryview(counts).cast("Q"))).bit_length()
        self._words, self._max_word_chars = words, max_word_chars
        self.unit = 2.0**self._shift
        """The weight of one occurrence."""
        self.native = None
        if native_module("lexigraft_unigram"):
            from lexigraft_unigram import _native

            self.native = _native.Corpus(text, starts, counts, self._shift, max_word_chars, limits.thread_count())

    def weight(self, count: int) -> int:
        return int(count) << self._shift if self._shift >= 0 else max(1, int(count) >> -self._shift)

    def __iter__(self) -> Iterator[tuple[str, int]]:
        for word, count in self._words.items():
            for start in range(0, len(word), self._max_word_chars):
                yield word[start : start + self._max_word_chars], self.weight(count)

    def alphabet(self) -> dict[str, int]:
        """The weight of each character, in order of code point."""
        if self.native:
            return {chr(code): weight for code, weight in self.native.alphabet()}
        weights: Counter[str] = Counter()
        for word, weight in self:
            for char in word:
                weights[char] += weight
        return dict(sorted(weights.items()))
