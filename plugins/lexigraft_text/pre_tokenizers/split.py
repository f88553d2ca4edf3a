"""Cutting at the matches of a pattern."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, Self

import attrs

from lexigraft.plugin import Fields, component, must_be
from lexigraft_text.aliases import Span
from lexigraft_text.options import is_one_of
from lexigraft_text.patterns import Pattern, Regex, check_pattern, find_spans, read_pattern, write_pattern
from lexigraft_text.patterns.char_set import CharSet
from lexigraft_text.patterns.families import family_of
from lexigraft_text.pre_tokenizers.behavior import SAVED_NAMES, Behavior, as_behavior, cut
from lexigraft_text.pre_tokenizers.kernels import class_kernel, pattern_kernel, scanner_kernel

_WORD_SIZE, _WORDS_KEPT = 24, 1 << 14


@component
class Split:
    """Cuts at a string or a `Regex`. With `invert` the delimiters are what the pattern does not match.

    >>> Split("-", "merged_with_previous").split("a-b")
    [(0, 2), (2, 3)]
    """

    pattern: Pattern = attrs.field(validator=check_pattern)
    behavior: Behavior = attrs.field(converter=as_behavior, validator=is_one_of(*SAVED_NAMES))
    invert: bool = attrs.field(default=False, validator=must_be(bool))

    def split(self, text: str) -> list[Span]:
        return list(self._split_word(text)) if len(text) <= _WORD_SIZE else self._split(text)

    def _split(self, text: str) -> list[Span]:
        return cut(len(text), find_spans(self.pattern, text), self.behavior, self.invert)

    @cached_property
    def _split_word(self) -> Callable[[str], list[Span]]:
        """`_split` with a cache for short texts, which repeat often when an earlier step has cut out words."""
        return lru_cache(_WORDS_KEPT)(self._split)

    def kernel(self) -> object:
        """The fastest kernel that can run the pattern: a scanner, a splitter by one class, or the general searcher."""
        family = family_of(self.pattern.pattern) if isinstance(self.pattern, Regex) else None
        # The matches of a family cover the text, so there is nothing between them to keep or to remove.
        if family and (self.behavior == "isolated" or (self.behavior == "removed" and self.invert)):
            return scanner_kernel(family)
        if run := _as_run(self.pattern):
            members, most = run
            words = len({char in members for char in "aя"}) == 1 and (" " in members) != ("a" in members)
            return class_kernel(members, self.behavior, invert=self.invert, most=most, words=words)
        return pattern_kernel(self.pattern, self.behavior, self.invert)

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        return fields.construct(cls, pattern=read_pattern(fields, "pattern"), behavior=fields.get("behavior", str))

    def to_fields(self) -> dict[str, Any]:
        return {"pattern": write_pattern(self.pattern), "behavior": SAVED_NAMES[self.behavior], "invert": self.invert}


def _as_run(pattern: Pattern) -> tuple[CharSet, int] | None:
    if isinstance(pattern, str):
        return (CharSet.of(pattern), 1) if len(pattern) == 1 else None
    from lexigraft_text.patterns.syntax import parse
    from lexigraft_text.patterns.tree import as_run

    return as_run(parse(pattern.pattern)[0])
