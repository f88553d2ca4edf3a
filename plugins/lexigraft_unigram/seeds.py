"""The substrings from which a vocabulary is chosen."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from enum import IntEnum
from itertools import product
from string import hexdigits

from attrs import frozen

from lexigraft.plugin import limits
from lexigraft_unigram.corpus import MAX_WORD_CHARS, WeightedWords

DEFAULT_LENGTH = 16
BYTE_LOOKALIKES = frozenset(f"<0x{high}{low}>" for high, low in product(hexdigits, repeat=2))
"""Decoders take these for bytes, so they must never be learned as text."""


class CharacterKind(IntEnum):
    """Characters of one kind follow the same rules about what they may stand beside in a piece."""

    LETTER = 0
    DIGIT = 1
    SPACE = 2
    OTHER = 3
    UNKNOWN = 4


def kind_of(char: str) -> CharacterKind:
    if char.isdecimal():
        return CharacterKind.DIGIT
    if char == "▁" or char.isspace():
        return CharacterKind.SPACE
    return CharacterKind.LETTER if unicodedata.category(char)[0] in "LM" else CharacterKind.OTHER


def pairs_of(kinds: Collection[CharacterKind]) -> frozenset[tuple[CharacterKind, CharacterKind]]:
    return frozenset(product(kinds, kinds))


KNOWN_KINDS = frozenset(CharacterKind) - {CharacterKind.UNKNOWN}


@frozen
class PieceShape:
    """What a piece may look like."""

    max_length: int
    neighbours: Collection[tuple[CharacterKind, CharacterKind]]
    kind: Callable[[str], CharacterKind] = kind_of


def seed_pieces(corpus: WeightedWords, shape: PieceShape, min_count: int, limit: int) -> list[str]:
    """The `limit` substrings of two or more characters that cover the most text, best first.

    One that always goes on with the same character is left out for the longer one. These are the nodes of a suffix
    tree, and the kernel finds them in a suffix array. Here they grow by a character at a time: O(text * max_length).
    """
    kinds = {char: shape.kind(char) for char in corpus.alphabet()}
    max_length = min(shape.max_length, MAX_WORD_CHARS, limits.MAX_TOKEN_BYTES // 4)
    min_weight = corpus.weight(min(max(min_count, 1), 1 << 63))
    if corpus.native:
        rules = {ord(char): int(kind) for char, kind in kinds.items()}, list(shape.neighbours), max_length
        return corpus.native.seeds(*rules, min(min_weight, 1 << 63), min(limit, 1 << 32))
    seeds: dict[str, int] = {}
    places = [(word, start, weight) for word, weight in corpus for start in range(len(word))]
    for size in range(2, max_length + 1):
        places = [
            (word, start, weight)
            for word, start, weight in places
            if (last := start + size - 1) < len(word)
            and (size == 2 or word[start:last] in seeds)
            and (kinds[word[last - 1]], kinds[word[last]]) in shape.neighbours
        ]
        weights: Counter[str] = Counter()
        for word, start, weight in places:
            weights[word[start : start + size]] += weight
        for piece, weight in weights.items():
            if weight >= min_weight:
                seeds[piece] = weight
                if seeds.get(piece[:-1]) == weight:
                    del seeds[piece[:-1]]
    return sorted(seeds, key=lambda piece: (-seeds[piece] * len(piece), piece))[:limit]
