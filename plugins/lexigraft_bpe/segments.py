"""Counted words, encoded as ids. Training learns merges from them, and pruning counts the uses of tokens in them."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from attrs import evolve

from lexigraft import WordCounts
from lexigraft.plugin import limits, native_module
from lexigraft_bpe.encoder import BpeEncoder
from lexigraft_bpe.spelling import Markers

END = 0xFFFFFFFF

Character: TypeAlias = tuple[str, bool, bool]
"""A character, whether it takes the prefix, and whether it takes the suffix."""


class Segments(NamedTuple):
    symbols: memoryview
    """The ids of each word and then END, as uint32."""
    counts: memoryview
    """How often each word occurs, as uint64."""

    @classmethod
    def of(cls, words: Iterable[Iterable[int]], counts: Iterable[int]) -> "Segments":
        symbols = array("I")
        for word in words:
            symbols.extend(word)
            symbols.append(END)
        return cls(memoryview(symbols), memoryview(array("Q", counts)))

    def weighted(self) -> Iterator[tuple[int, int]]:
        """Each symbol, END included, with the count of its word."""
        word = 0
        for symbol in self.symbols:
            yield symbol, self.counts[word]
            word += symbol == END


def segment(model: BpeEncoder, words: WordCounts) -> Segments:
    """Encode each word, without dropout."""
    if model.unk_token is not None and model.unk_token not in model.vocab:
        model = evolve(model, unk_token=None)
    if model._encoder:
        text, starts, counts = words.packed
        symbols = model._encoder.segment(text, starts, limits.thread_count())
        return Segments(memoryview(symbols).cast("I"), memoryview(counts).cast("Q"))
    return Segments.of(([token[0] for token in model.tokenize(word)] for word in words), words.values())


def count_characters(words: WordCounts, markers: Markers) -> dict[Character, int]:
    """How often each character occurs in each place that the markers tell apart."""
    prefixed, suffixed = bool(markers.prefix), bool(markers.suffix)
    if native_module("lexigraft_bpe"):
        from lexigraft_bpe import _native

        return _native.count_characters(*words.packed, prefixed, suffixed)
    counts: Counter[Character] = Counter()
    for word, count in words.items():
        for at, char in enumerate(word):
            counts[char, prefixed and at > 0, suffixed and at == len(word) - 1] += count
    return counts
