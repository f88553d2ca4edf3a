"""The pairs of one language, in which any pair can be merged, whichever language has chosen it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias

from lexigraft import InvalidValueError
from lexigraft.plugin import native_module
from lexigraft_bpe.pairs import MAX_SYMBOLS
from lexigraft_bpe.segments import END, Segments

if TYPE_CHECKING:
    from lexigraft_bpe.parity import _native

Pair: TypeAlias = tuple[int, int]


class _LastFirst(tuple[str, str]):
    """Two tokens, which sort in reverse, since a heap gives its smallest entry."""

    def __lt__(self, other: tuple[str, ...]) -> bool:
        return tuple.__gt__(self, other)


class LanguagePairs:
    """The count of every pair, the words that hold it, and a lazy heap of the counts."""

    def __init__(self, symbols: memoryview, counts: memoryview, names: Sequence[str]) -> None:
        self._words: list[list[int]] = [[]]
        for symbol in symbols:
            self._words.append([]) if symbol == END else self._words[-1].append(symbol)
        self._weights, self._names = counts, list(names)
        self._counts: Counter[Pair] = Counter()
        self._holders: defaultdict[Pair, set[int]] = defaultdict(set)
        self._heap: list[tuple[int, _LastFirst, Pair]] = []
        self.length = 0
        """How many tokens the language's text has."""
        for word in range(len(counts)):
            self._tally(word, 1)
        self._enqueue(set(self._counts))

    def pop(self) -> tuple[int, int, int] | None:
        """The most frequent pair not yet given, after its count. Of equals, the one whose tokens sort last."""
        while self._heap:
            promised, _, pair = heappop(self._heap)
            if self._counts[pair] == -promised:
                return -promised, *pair
            self._enqueue({pair})
        return None

    def merge(self, left: int, right: int, name: str) -> None:
        """Replace a pair by the next new symbol, from left to right."""
        symbol = len(self._names)
        fresh: set[Pair] = set()
        self._names.append(name)
        for word in self._holders.pop((left, right), ()):
            self._tally(word, -1)
            merged: list[int] = []
            for other in self._words[word]:
                if other == right and merged[-1:] == [left]:
                    merged[-1] = symbol
                else:
                    merged.append(other)
            self._words[word] = merged
            self._tally(word, 1)
            fresh.update(pair for pair in pairwise(merged) if symbol in pair)
        self._enqueue(fresh)

    def _tally(self, word: int, sign: int) -> None:
        self.length += sign * self._weights[word] * len(self._words[word])
        for pair in pairwise(self._words[word]):
            self._counts[pair] += sign * self._weights[word]
            self._holders[pair].add(word)

    def _enqueue(self, pairs: set[Pair]) -> None:
        for left, right in pairs:
            if count := self._counts[left, right]:
                heappush(self._heap, (-count, _LastFirst((self._names[left], self._names[right])), (left, right)))


def index_language(segments: Segments, names: Sequence[str]) -> "LanguagePairs | _native.LanguagePairs":
    if len(segments.symbols) > MAX_SYMBOLS:
        raise InvalidValueError("a language has too many distinct words; set a memory_budget")
    if native_module("lexigraft_bpe.parity"):
        from lexigraft_bpe.parity import _native

        try:
            return _native.LanguagePairs(*segments, list(names))
        except OverflowError:
            raise InvalidValueError("a language's words add up to 2**64 characters; scale the counts down") from None
    return LanguagePairs(*segments, names)
