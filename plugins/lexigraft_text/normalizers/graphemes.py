"""Extended grapheme clusters, by the rules of UAX #29.

Only clusters of under six bytes matter to `Precompiled`. A flag is never part of one, so its rule is left out.
"""

from collections.abc import Iterator
from functools import cache

from lexigraft_text import unicode
from lexigraft_text.aliases import Span

_KINDS = ("control", "mark", "prepend", "pictograph", "l", "v", "t", "lv", "lvt")
_HANGUL = {"l": ("l", "v", "lv", "lvt"), "v": ("v", "t"), "lv": ("v", "t"), "t": ("t",), "lvt": ("t",)}
_JOINER = "\u200d"


@cache
def _kinds() -> dict[str, str]:
    kinds = {char: kind for kind in _KINDS for char in unicode.characters(f"grapheme_{kind}")}
    return kinds | dict.fromkeys(unicode.characters("conjunct_consonant"), "consonant")


def _skip_back(text: str, at: int, name: str) -> int:
    chars = unicode.characters(name)
    while at > 0 and text[at - 1] in chars:
        at -= 1
    return at


def _continues(text: str, at: int) -> bool:
    """Whether `text[at]` is in one cluster with the character before it."""
    kinds = _kinds()
    before, after = kinds.get(text[at - 1], ""), kinds.get(text[at], "")
    if "control" in (before, after):
        return text[at - 1 : at + 1] == "\r\n"
    if after == "mark" or before == "prepend":
        return True
    if after == "pictograph" and text[at - 1] == _JOINER:
        start = _skip_back(text, at - 1, "grapheme_extend")
        return start > 0 and kinds.get(text[start - 1]) == "pictograph"
    if after == "consonant":
        start = _skip_back(text, at, "conjunct_extend")
        linked = not unicode.characters("conjunct_linker").isdisjoint(text[start:at])
        return linked and start > 0 and kinds.get(text[start - 1]) == "consonant"
    return after in _HANGUL.get(before, ())


def clusters(text: str) -> Iterator[Span]:
    """The span of each cluster. A run of marks is looked back over at most once, so the time is linear."""
    start = 0
    for end in range(1, len(text) + 1):
        if end == len(text) or not _continues(text, end):
            yield start, end
            start = end
