"""Finding added tokens in text."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

from lexigraft.base.lazy import cached


class Pattern(NamedTuple):
    """An added token as it appears in the text that is searched."""

    text: str
    id: int
    single_word: bool
    lstrip: bool
    rstrip: bool
    special: bool


@cache
def boundaries(kind: Literal["word", "space"]) -> list[int]:
    """Code points at which membership of a set changes, so a character is in it if an odd number are not above it."""
    with open(os.path.join(os.path.dirname(__file__), "word_characters.txt"), encoding="utf-8") as file:
        _, word, space = file.read().split("\n\n")
    ranges = (word if kind == "word" else space).split()
    return [int(bound, 16) + step for pair in ranges for step, bound in enumerate(pair.split("-"))]


def _is_in(bounds: list[int], char: str) -> bool:
    return bool(char) and bisect_right(bounds, ord(char)) % 2 == 1


class AddedTokenMatcher:
    """Leftmost-longest search. Of equal patterns the first wins."""

    def __init__(self, patterns: Iterable[Pattern]) -> None:
        self.patterns = list({pattern.text: pattern for pattern in reversed(list(patterns)) if pattern.text}.values())

    @cached
    def _trie(self) -> dict[str, Any]:
        root: dict[str, Any] = {}
        for pattern in self.patterns:
            node = root
            for char in pattern.text:
                node = node.setdefault(char, {})
            node[""] = pattern
        return root

    def _occurrences(self, text: str) -> Iterator[tuple[int, int, Pattern]]:
        start, root = 0, self._trie
        while root and start < len(text):
            node, end, longest = root, start, None
            while end < len(text) and text[end] in node:
                node, end = node[text[end]], end + 1
                longest = node.get("", longest)
            if longest:
                yield start, start + len(longest.text), longest
            start += len(longest.text) if longest else 1

    def cut(self, text: str, skip_special: bool) -> Iterator[tuple[int, int, int | None]]:
        """The text as spans, each with a token's id or None. An occurrence that is passed over hides shorter ones."""
        word, space = boundaries("word"), boundaries("space")
        done = spaces_end = 0
        for start, end, pattern in self._occurrences(text):
            if pattern.special and skip_special:
                continue
            if pattern.single_word and (
                _is_in(word, text[max(start - 1, 0) : start]) or _is_in(word, text[end : end + 1])
            ):
                continue
            if pattern.lstrip:
                while start > done and _is_in(space, text[start - 1]):
                    start -= 1
                start = max(start, done)
            if pattern.rstrip:
                spaces_end = max(spaces_end, end)
                while _is_in(space, text[spaces_end : spaces_end + 1]):
                    spaces_end += 1
                end = spaces_end
            if done < start:
                yield done, start, None
            if start < end:
                yield start, end, pattern.id
            done = end
        if done < len(text):
            yield done, len(text), None
