"""Which pieces stand in more than one place of a corpus."""

from random import Random

import numpy as np

from lexigraft import WordCounts
from lexigraft.plugin import WordCounter
from lexigraft_unigram.corpus import WeightedWords
from lexigraft_unigram.corpus_statistics import CorpusStatistics

_EXACT_BITS = 53


def widespread(pieces: list[str], located: tuple[WordCounts, memoryview] | None) -> list[str]:
    """The pieces without those that are substrings in only one place. `located` is from `Extension.place_words`.

    Each place gets a random mark. If a piece stands in one place, the mean mark of its occurrences is that place's.
    If it stands in several, the mean is no place's, but for a chance that is too small to cost a useful piece.
    """
    if not located or not pieces:
        return pieces
    words, places = located
    text, starts, _ = words.packed
    draw, bits = Random(0).getrandbits, _EXACT_BITS - 1 - len(text).bit_length()
    marks = {number: 1 + draw(bits) for number in sorted(set(places))}
    weights = np.array([marks[number] for number in places], np.uint64)
    listed = list(dict.fromkeys([*pieces, *sorted({*"".join(pieces), *WeightedWords(words).alphabet()})]))

    def sums(weights: bytes) -> list[int]:
        corpus = WeightedWords(WordCounts.from_packed((text, starts, weights)))
        return list(map(int, CorpusStatistics(corpus, listed).occurrences()[: len(pieces)].tolist()))

    single = {mark for number, mark in marks.items() if WordCounter.is_one_place([number])}
    rows = zip(pieces, sums(weights.tobytes()), sums(np.ones_like(weights).tobytes()), strict=True)
    return [piece for piece, total, count in rows if not count or total % count or total // count not in single]
