"""Keeping track of where each character came from while a normalizer splits, sorts, joins and drops characters."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from lexigraft_text.aliases import Edit

TracedChar: TypeAlias = tuple[str, int, int]
"""A character, and the start and the end of the source characters that made it."""


def trace(text: str, start: int, end: int) -> Iterator[TracedChar]:
    return ((text[at], at, at + 1) for at in range(start, end))


def edits_between(text: str, start: int, end: int, result: Iterable[TracedChar]) -> Iterator[Edit]:
    """The smallest edits that turn `text[start:end]` into `result`.

    Characters share an edit only if their sources overlap or have changed places. The time is linear.
    """
    chars: list[str] = []
    groups: list[tuple[int, int, int]] = []  # the source's start and end, and where the group starts in `chars`
    for char, low, high in result:
        first = len(chars)
        chars.append(char)
        while groups and low < groups[-1][1]:
            other_low, other_high, first = groups.pop()
            low, high = min(low, other_low), max(high, other_high)
        groups.append((low, high, first))
    groups.append((end, end, len(chars)))
    done = start
    for (low, high, first), following in zip(groups, [*groups[1:], groups[-1]], strict=True):
        if done < low:
            yield done, low, ""
        if (new := "".join(chars[first : following[2]])) != text[low:high]:
            yield low, high, new
        done = high
