"""Search and replace."""

import re
from collections.abc import Iterator
from typing import ClassVar, Self

import attrs

from lexigraft.plugin import Fields, Rewriter, component, must_be
from lexigraft_text import compiled, unicode
from lexigraft_text.aliases import Edit
from lexigraft_text.patterns import Pattern, check_pattern, find_spans, read_pattern, write_pattern
from lexigraft_text.patterns.pattern import native_searcher

# One character or `\s`, repeated without an upper bound, as in ` {2,}`.
_RUN = r"(?:([^\\^$.|?*+()\[\]{}])|\\([ -/:-@\[-`{-~])|\\([nrts]))(?:\+|\{([1-9][0-9]?),\})"
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


@component
class Replace(Rewriter):
    """Replaces each match of a string or a `Regex` with `content`, which is literal text.

    >>> from lexigraft_text.patterns import Regex
    >>> Replace(Regex(" {2,}"), " ").normalize("a   b")
    'a b'
    """

    pattern: Pattern = attrs.field(validator=check_pattern)
    content: str = attrs.field(validator=must_be(str))

    anchor: ClassVar[str] = "end"

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        return cls(read_pattern(fields, "pattern"), fields.get("content", str))

    def to_fields(self) -> dict[str, object]:
        return {"pattern": write_pattern(self.pattern), "content": self.content}

    @property
    def inserts(self) -> tuple[str, ...]:
        return (self.content,)

    def edits(self, text: str) -> Iterator[Edit]:
        for start, end in find_spans(self.pattern, text):
            if start == end > 0:
                # What is put in for an empty match belongs to the character before it, which no match has taken.
                yield start - 1, end, text[start - 1] + self.content
            else:
                yield start, end, self.content

    def kernel(self) -> object:
        if isinstance(self.pattern, str) and self.pattern:
            return compiled.normalizers.replace_string(self.pattern, self.content)
        if isinstance(self.pattern, str) or not (run := re.fullmatch(_RUN, self.pattern.pattern)):
            searcher = native_searcher(self.pattern)
            return searcher and searcher.replacer(self.content)
        plain, escaped, letter, least = run.groups()
        chars = "".join(unicode.characters("onig_space")) if letter == "s" else plain or escaped or _ESCAPES[letter]
        return compiled.normalizers.replace_runs(chars, int(least or 1), self.content)
