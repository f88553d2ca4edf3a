"""A corpus's words in pieces, kept up to date while tokens come and go."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress, pairwise
from typing import TYPE_CHECKING, Protocol, TypeAlias

import numpy as np
from attrs import define
from numpy.typing import NDArray

from lexigraft import WordCounts
from lexigraft.plugin import Vocab, native_module
from lexigraft_wordpiece.matching import GreedySplitter

if TYPE_CHECKING:
    from lexigraft_wordpiece import _native

Mask: TypeAlias = NDArray[np.bool_]


class WordPieceFields(Protocol):
    """The fields of a WordPiece model, which are all that extending and pruning need to know about it."""

    @property
    def vocab(self) -> Vocab: ...
    @property
    def unk_token(self) -> str: ...
    @property
    def continuing_subword_prefix(self) -> str: ...
    @property
    def max_input_chars_per_word(self) -> int: ...


def stranded_characters(model: WordPieceFields, reserved: frozenset[str]) -> set[str]:
    """The tokens that the model lacks for characters which it has only within a longer token that has the prefix.

    A new token might end just before such a character. Once each is a token, none can make a known word unknown.
    """
    prefix, tokens = model.continuing_subword_prefix, model.vocab.keys() - reserved - {model.unk_token}
    insides = "".join(token[len(prefix) + 1 :] for token in tokens if token.startswith(prefix))
    return {prefix + char for char in set(insides) if prefix + char not in model.vocab}


@define(init=False, eq=False)
class Segmentation:
    """The pieces of each counted word. A `Mask` has an entry for each word.

    A word that is too long for the model has no pieces, because it stays unknown whatever tokens are added.
    """

    prefix: str
    tokens: set[str]
    _counts: NDArray[np.uint64]
    _numbers: dict[str, int]  # of every token that has ever been here
    _segmenter: "_Segmenter | _native.Segmenter"

    def __init__(self, model: WordPieceFields, words: WordCounts) -> None:
        self.prefix = model.continuing_subword_prefix
        self.tokens = set()
        text, starts, counts = words.packed
        self._counts = np.frombuffer(counts, np.uint64)
        self._numbers = {}
        kind: type[_Segmenter | _native.Segmenter] = _Segmenter
        if native_module("lexigraft_wordpiece"):
            from lexigraft_wordpiece._native import Segmenter

            kind = Segmenter
        self._segmenter = kind(text, starts, self.prefix, min(model.max_input_chars_per_word, len(text)))
        self.add(model.vocab)

    def add(self, tokens: Iterable[str]) -> None:
        new, numbers = list(tokens), self._numbers
        self.tokens.update(new)
        self._enter(new, [numbers.setdefault(token, len(numbers)) for token in new])

    def remove(self, tokens: Collection[str]) -> None:
        self.tokens.difference_update(tokens)
        self._enter(list(tokens), [-1] * len(tokens))

    def _enter(self, tokens: list[str], numbers: list[int]) -> None:
        self._segmenter.enter(tokens, numbers)
        if tokens:
            with suppress(AttributeError):
                del self._cut

    @cached_property
    def _cut(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        pieces, sizes = self._segmenter.cut()
        return np.frombuffer(pieces, np.int32), np.frombuffer(sizes, np.int32)

    def known(self) -> Mask:
        """The words for which no character is missing."""
        pieces, sizes = self._cut
        known = np.ones(len(sizes), bool)
        known[np.searchsorted(np.cumsum(sizes), np.flatnonzero(pieces < 0), "right")] = False
        return known

    def usage(self, words: Mask | None = None) -> dict[str, int]:
        """How often the corpus has each token in these words, or else in the known ones."""
        totals = self._totals(self.known() if words is None else words)
        return {token: total for token, total in zip(self._numbers, totals.tolist(), strict=True) if total}

    def unused(self, tokens: Sequence[str]) -> list[str]:
        """Those of the tokens that no known word has."""
        idle = set(compress(self._numbers, (self._totals(self.known()) == 0).tolist()))
        return list(filter(idle.__contains__, tokens))

    def _totals(self, words: Mask) -> NDArray[np.uint64]:
        pieces, sizes = self._cut
        totals = np.zeros(len(self._numbers) + 1, np.uint64)  # the last is for all missing characters
        np.add.at(totals, np.maximum(pieces, -1), np.repeat(self._counts * words, sizes))
        return totals[:-1]

    def missing(self, values: memoryview | None = None) -> dict[str, list[int]]:
        """For each one-character token that is not here, the counts of the words that need it, or other `values`."""
        pieces, sizes = self._cut
        missing = defaultdict(list)
        found = np.repeat(self._counts if values is None else np.asarray(values), sizes)[pieces < 0]
        for code, value in zip((-1 - pieces[pieces < 0]).tolist(), found.tolist(), strict=True):
            missing[self.prefix * (code % 2) + chr(code // 2)].append(value)
        return missing

    def is_split(self) -> Mask:
        """The known words that have more than one piece."""
        return self.known() & (self._cut[1] > 1)

    def split_words(self) -> tuple[list[tuple[str, ...]], list[int]]:
        """The pieces and the counts of the words for which `is_split`."""
        pieces, sizes = self._cut
        chosen = self.is_split()
        flat = tuple(np.array(list(self._numbers), object)[pieces[np.repeat(chosen, sizes)]].tolist())
        bounds = pairwise([0, *np.cumsum(sizes[chosen]).tolist()])
        return [flat[start:end] for start, end in bounds], self._counts[chosen].tolist()


class _Segmenter:
    """The Python version of native/segmenter.hpp."""

    def __init__(self, text: bytes, starts: bytes, prefix: str, max_chars: int) -> None:
        words = (text[start:end].decode() for start, end in pairwise(memoryview(starts).cast("Q")))
        self._words = [word if len(word) <= max_chars else "" for word in words]
        self._splitter = GreedySplitter((), prefix)
        self._numbers: dict[str, int] = {}

    def enter(self, tokens: list[str], numbers: list[int]) -> None:
        """Give tokens their numbers. One whose number is -1 leaves."""
        self._numbers.update(zip(tokens, numbers, strict=True))
        self._splitter.add(tokens)
        self._splitter.tokens.difference_update(token for token in tokens if self._numbers[token] < 0)

    def cut(self) -> tuple[bytes, bytes]:
        """As int32, the numbers of all the words' pieces, and how many each word has.

        A missing character has a negative number, made of its code point and whether it is inside its word.
        """
        numbers, sizes = array("i"), array("i")
        for pieces in map(self._splitter.split, self._words):
            sizes.append(len(pieces))
            numbers.extend(
                self._numbers[piece] if piece in self._splitter.tokens else -1 - 2 * ord(piece[-1]) - (at > 0)
                for at, piece in enumerate(pieces)
            )
        return numbers.tobytes(), sizes.tobytes()
