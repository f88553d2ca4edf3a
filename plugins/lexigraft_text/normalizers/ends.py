"""Normalizers that change only the ends of a text."""

from collections.abc import Iterator
from typing import ClassVar, Self

import attrs

from lexigraft.plugin import Fields, Rewriter, component, must_be
from lexigraft_text import compiled, unicode
from lexigraft_text.aliases import Edit


@component
class Strip(Rewriter):
    """Drops white space at the start, the end or both.

    >>> Strip(left=False).normalize(" a ")
    ' a'
    """

    left: bool = attrs.field(default=True, validator=must_be(bool))
    right: bool = attrs.field(default=True, validator=must_be(bool))

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        """Files say `strip_left` and `strip_right`; a config may also use the names of the options."""
        keys = (
            side if fields.strict and f"strip_{side}" not in fields else f"strip_{side}" for side in ("left", "right")
        )
        return cls(*(fields.get(key, bool, True) for key in keys))

    def to_fields(self) -> dict[str, bool]:
        return {"strip_left": self.left, "strip_right": self.right}

    def edits(self, text: str) -> Iterator[Edit]:
        spaces = "".join(unicode.characters("white_space"))
        start = len(text) - len(text.lstrip(spaces)) if self.left else 0
        end = max(start, len(text.rstrip(spaces))) if self.right else len(text)
        if start > 0:
            yield 0, start, ""
        if end < len(text):
            yield end, len(text), ""

    def kernel(self) -> object:
        return compiled.normalizers.strip(unicode.table, self.left, self.right)


@component
class Prepend(Rewriter):
    """Puts `prepend` before a text that is not empty. Its offsets are those of the first character.

    >>> Prepend().normalize("a b")
    '▁a b'
    """

    prepend: str = attrs.field(default="▁", validator=must_be(str))

    scope: ClassVar[str] = "start"

    @property
    def inserts(self) -> tuple[str, ...]:
        return (self.prepend,)

    def edits(self, text: str) -> Iterator[Edit]:
        if text and self.prepend:
            yield 0, 1, self.prepend + text[0]

    def kernel(self) -> object:
        return compiled.normalizers.prepend(self.prepend)
