"""Sets of code points."""

from bisect import bisect
from collections.abc import Iterable
from itertools import chain
from typing import Final

from lexigraft_text.unicode import ranges as table_ranges

CODE_POINTS: Final = 0x110000


class CharSet:
    """Sorted, inclusive ranges that neither overlap nor touch.

    >>> CharSet.of("abd") & ~CharSet.of("a")
    CharSet(ranges=((98, 98), (100, 100)))
    """

    # Not an attrs class, since making one would slow the loading of nearly every tokenizer.
    __slots__ = ("_hash", "ranges")

    def __init__(self, ranges: tuple[tuple[int, int], ...] = ()) -> None:
        self.ranges: Final = ranges
        self._hash: Final = hash(ranges)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CharSet) and self.ranges == other.ranges

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return f"CharSet(ranges={self.ranges})"

    @classmethod
    def of(cls, chars: Iterable[str]) -> "CharSet":
        return cls.merged((ord(char), ord(char)) for char in chars)

    @classmethod
    def named(cls, *names: str) -> "CharSet":
        """The union of some tables of `lexigraft_text.unicode`."""
        return cls.merged(chain.from_iterable(map(table_ranges, names)))

    @classmethod
    def merged(cls, ranges: Iterable[tuple[int, int]]) -> "CharSet":
        """The union of ranges in any order."""
        union: list[tuple[int, int]] = []
        for first, last in sorted(ranges):
            if not union or first > union[-1][1] + 1:
                union.append((first, last))
            elif last > union[-1][1]:
                union[-1] = union[-1][0], last
        return cls(tuple(union))

    def __contains__(self, char: str) -> bool:
        at = bisect(self.ranges, (ord(char), CODE_POINTS))
        return at > 0 and ord(char) <= self.ranges[at - 1][1]

    def __or__(self, other: "CharSet") -> "CharSet":
        return self.merged(self.ranges + other.ranges)

    def __and__(self, other: "CharSet") -> "CharSet":
        return ~(~self | ~other)

    def __invert__(self) -> "CharSet":
        firsts = [0, *(last + 1 for _, last in self.ranges)]
        lasts = [*(first - 1 for first, _ in self.ranges), CODE_POINTS - 1]
        return CharSet(tuple((first, last) for first, last in zip(firsts, lasts, strict=True) if first <= last))

    def spelled(self) -> str:
        """A class in brackets, which `re` and `regex` read alike."""
        if not self.ranges:
            return r"[^\x00-\U0010ffff]"
        members = (rf"\U{first:08x}" + (rf"-\U{last:08x}" if last > first else "") for first, last in self.ranges)
        return f"[{''.join(members)}]"
