"""Which pair of neighbours is the most frequent, kept up to date as pairs are merged."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from heapq import heappop, heappush
from typing import TYPE_CHECKING, TypeAlias

from lexigraft import InvalidValueError, WordCounts
from lexigraft.plugin import WordCounter, limits, native_module
from lexigraft_bpe.encoder import BpeEncoder
from lexigraft_bpe.segments import END, Segments, native_speller, segment

if TYPE_CHECKING:
    from lexigraft_bpe import _native

MAX_SYMBOLS = 1 << 30
MAX_TOTAL = (1 << 64) - 1
_TOO_MANY = "too many symbols"

Origins: TypeAlias = memoryview | None
"""Where in the corpus each word stands, as in `Extension.places`. A pair of only one place is passed over."""


class PairIndex:
    """The count and the places of every pair, and a lazy heap of the counts.

    A merge touches only the places of its pair, so all merges together take O(n log n) for n symbols, however long
    the words are. Each merge makes a new symbol, so once a pair exists its count can only fall: an entry of the heap
    may be too high, and is corrected when it comes to the top.
    """

    def __init__(self, segments: Segments, next_symbol: int, origins: Origins = None) -> None:
        self._symbols = [*segments.symbols, END]  # the last also stands before the first, as number -1
        self._weights = [count for _, count in segments.weighted()]
        self._origins = [origin for _, origin in Segments(segments.symbols, origins).weighted()] if origins else None
        if sum(self._weights) > MAX_TOTAL:
            raise OverflowError
        self._after = list(range(1, len(self._symbols) + 1))
        self._before = list(range(-1, len(self._symbols)))
        self._next_symbol = next_symbol
        self._counts: Counter[tuple[int, int]] = Counter()
        self._places: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        self._unqueued: set[tuple[int, int]] = set()
        self._heap: list[tuple[int, tuple[int, int]]] = []
        self._popped = (END, END)
        for at, weight in enumerate(self._weights):
            self._enter(at, weight)

    def has(self, left: int, right: int) -> bool:
        """Whether these two are neighbours anywhere. Only for an index in which nothing is merged."""
        return (left, right) in self._counts

    def pop(self) -> tuple[int, int, int] | None:
        """The count and the symbols of the most frequent pair not yet given; of equals, the one with the lowest ids."""
        while self._unqueued:
            pair = self._unqueued.pop()
            heappush(self._heap, (-self._counts[pair], pair))
        while self._heap:
            promised, pair = heappop(self._heap)
            if (count := self._counts[pair]) and count == -promised:
                if self._has_one_origin(pair):
                    continue
                self._popped = pair
                return count, *pair
            if count:
                heappush(self._heap, (-count, pair))
        return None

    def merge(self) -> None:
        """Replace the pair that `pop` gave last by the next new symbol, from left to right."""
        for at in self._places.pop(self._popped):
            if self._pair(at) != self._popped:
                continue
            before, gone, weight = self._before[at], self._after[at], self._weights[at]
            self._counts[self._pair(before)] -= weight
            self._counts[self._pair(gone)] -= weight
            self._symbols[at], self._symbols[gone] = self._next_symbol, END
            self._after[at] = self._after[gone]
            self._before[self._after[at]] = at
            self._enter(before, weight)
            self._enter(at, weight)
        self._next_symbol += 1

    def _has_one_origin(self, pair: tuple[int, int]) -> bool:
        if self._origins is None:
            return False
        return WordCounter.is_one_place(self._origins[at] for at in self._places[pair] if self._pair(at) == pair)

    def _pair(self, at: int) -> tuple[int, int]:
        return (END, END) if self._symbols[at] == END else (self._symbols[at], self._symbols[self._after[at]])

    def _enter(self, at: int, weight: int) -> None:
        if END not in (pair := self._pair(at)):
            self._counts[pair] += weight
            self._places[pair].append(at)
            self._unqueued.add(pair)


def index_pairs(segments: Segments, next_symbol: int, origins: Origins = None) -> "PairIndex | _native.PairIndex":
    """The index of some words, whose symbols are all below `next_symbol`."""
    with _within_limits():
        if len(segments.symbols) > MAX_SYMBOLS:
            raise ValueError(_TOO_MANY)
        if native_module("lexigraft_bpe"):
            from lexigraft_bpe import _native

            return _native.PairIndex(*segments, next_symbol, origins)
        return PairIndex(segments, next_symbol, origins)


def index_words(model: BpeEncoder, words: WordCounts, origins: Origins = None) -> "PairIndex | _native.PairIndex":
    """The index of some words as a model encodes them."""
    if not (speller := native_speller(model, words)):
        return index_pairs(segment(model, words), model.vocab.id_limit, origins)
    from lexigraft_bpe import _native

    with _within_limits():
        return _native.PairIndex(speller, words.packed.counts, model.vocab.id_limit, origins, limits.thread_count())


@contextmanager
def _within_limits() -> Iterator[None]:
    try:
        yield
    except OverflowError:
        raise InvalidValueError("the counted words add up to 2**64 characters or more; scale the counts down") from None
    except ValueError as error:
        if str(error) != _TOO_MANY:
            raise
        raise InvalidValueError(
            f"the distinct words have more than {MAX_SYMBOLS} characters, which is the limit; "
            "set a memory_budget, so that the rarest are dropped"
        ) from None
