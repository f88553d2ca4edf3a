"""Cutting where the script changes."""

from bisect import bisect_right
from functools import lru_cache
from itertools import pairwise

from lexigraft.plugin import component
from lexigraft_text.aliases import Span
from lexigraft_text.unicode import script_ranges


@lru_cache(maxsize=1 << 14)
def _script_of(char: str) -> str | None:
    first, last, script = script_ranges()[bisect_right(script_ranges(), ord(char), key=lambda entry: entry[0]) - 1]
    return script if first <= ord(char) <= last else None


@component
class UnicodeScripts:
    """Cuts where the script changes. Kana count as Han.

    A space or an unassigned character stays with the text before it, and is dropped if there is none.

    >>> UnicodeScripts().split(" ab 中カ1")
    [(1, 4), (4, 6), (6, 7)]
    """

    def split(self, text: str) -> list[Span]:
        starts, current = [], None
        for at, script in enumerate(map(_script_of, text)):
            if script is not None and script != current:
                starts.append(at)
                current = script
        return list(pairwise([*starts, len(text)]))
