"""The `behavior` option: whether a delimiter is removed, stands alone, or joins a neighbouring piece."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, Final, Literal, TypeAlias

from lexigraft_text.aliases import Span

Behavior: TypeAlias = Literal["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]

SAVED_NAMES: Final = {
    "removed": "Removed",
    "isolated": "Isolated",
    "merged_with_previous": "MergedWithPrevious",
    "merged_with_next": "MergedWithNext",
    "contiguous": "Contiguous",
}


def as_behavior(name: Any) -> Any:
    """A converter that also takes the names that tokenizer.json uses."""
    return next((behavior for behavior, saved in SAVED_NAMES.items() if name == saved), name)


def cut(size: int, matches: Iterable[Span], behavior: Behavior, invert: bool = False) -> list[Span]:
    """Cut a text of `size` characters at its delimiters, and return the spans of the pieces.

    The delimiters are the matches or, with `invert`, the text between the matches.

    >>> cut(4, [(1, 2), (2, 3)], "merged_with_next")
    [(0, 1), (1, 2), (2, 4)]
    """
    if behavior == "isolated":  # by far the most used, so it is done without a loop in Python
        return list(pairwise(dict.fromkeys([0, *chain.from_iterable(matches), size])))
    pieces: list[Span] = []
    after_delimiter = False
    for span, is_match in _segments(size, matches):
        is_delimiter = is_match != invert
        if pieces and joins(behavior, after_delimiter, is_delimiter):
            pieces[-1] = pieces[-1][0], span[1]
        elif not (is_delimiter and behavior == "removed"):
            pieces.append(span)
        after_delimiter = is_delimiter
    return [piece for piece in pieces if piece[0] < piece[1]]


def joins(behavior: Behavior, left_is_delimiter: bool, right_is_delimiter: bool) -> bool:
    """Whether two neighbouring segments go into one piece."""
    if left_is_delimiter == right_is_delimiter:
        return behavior == "contiguous"
    return behavior == ("merged_with_next" if left_is_delimiter else "merged_with_previous")


def _segments(size: int, matches: Iterable[Span]) -> Iterator[tuple[Span, bool]]:
    """The matches and the stretches between them, each with whether it is a match."""
    done = 0
    for span in matches:
        if done < span[0]:
            yield (done, span[0]), False
        yield span, True
        done = span[1]
    if done < size:
        yield (done, size), False
