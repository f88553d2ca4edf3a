"""Counted words, encoded as ids. Training learns merges from them, and pruning counts the uses of tokens in them."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from attrs import evolve

from lexigraft import WordCounts
from lexigraft.plugin import limits, native_module
from lexigraft_bpe.encoder import BpeEncoder
from lexigraft_bpe.spelling import Markers

if TYPE_CHECKING:
    from lexigraft_bpe import _native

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
    """Encode each word, without dropout, in the order of `words.packed`."""
    counts = memoryview(words.packed.counts).cast("Q")
    if speller := native_speller(model, words):
        return Segments(memoryview(speller.segment(limits.thread_count())).cast("I"), counts)
    tokenize = _lenient(model).tokenize
    return Segments.of(([token[0] for token in tokenize(word)] for word in words.packed.words()), counts)


def native_speller(model: BpeEncoder, words: WordCounts) -> "_native.Speller | None":
    if not (encoder := _lenient(model)._encoder):
        return None
    from lexigraft_bpe import _native

    alphabet = None if model.merges or model.ignore_merges else model.vocab.capsule()
    return _native.Speller(encoder.kernel(0.0), alphabet, *model._markers, model.byte_fallback, *words.packed[:2])


def _lenient(model: BpeEncoder) -> BpeEncoder:
    """The model, but one that drops an unknown character where it would refuse it."""
    return model if model.unk_token is None or model.unk_token in model.vocab else evolve(model, unk_token=None)


def count_characters(words: WordCounts, markers: Markers) -> dict[Character, int]:
    """How often each character occurs in each place that the markers tell apart."""
    prefixed, suffixed = bool(markers.prefix), bool(markers.suffix)
    if native_module("lexigraft_bpe"):
        from lexigraft_bpe import _native

        return _native.count_characters(*words.packed, prefixed, suffixed, limits.thread_count())
    counts: Counter[Character] = Counter()
    for word, count in words.items():
        for at, char in enumerate(word):
            counts[char, prefixed and at > 0, suffixed and at == len(word) - 1] += count
    return counts
