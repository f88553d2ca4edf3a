"""Offsets without the spaces that byte-level tokens carry."""

from functools import cache

import attrs

from lexigraft.plugin import Layout, Span, is_flag, native_module
from lexigraft_text import unicode


@cache
def _spaces() -> str:
    return "".join(sorted(unicode.characters("white_space"))) + "Ġ"


class SpaceTrimming:
    """A base for the post-processors that trim offsets."""

    __slots__ = ()
    add_prefix_space: bool

    def trim(self, token: str, span: Span, first: bool) -> Span:
        """The span without the token's outer spaces. One space that opens the text is taken to be the added prefix."""
        start, end = span
        leading, trailing = len(token) - len(token.lstrip(_spaces())), len(token) - len(token.rstrip(_spaces()))
        if not (leading == 1 and self.add_prefix_space and (first or start == 0)):
            start = min(start + leading, end)
        return start, max(end - trailing, start) if trailing <= end else end

    def kernel(self) -> object:
        native = native_module("lexigraft_text.post_processors")
        return native and native.space_trimmer(_spaces(), self.add_prefix_space)


@attrs.frozen
class ByteLevel(SpaceTrimming):
    """Adds no token. With `trim_offsets`, a token's offsets leave out its spaces. `use_regex` is only saved.

    >>> ByteLevel().trim("Ġcat", (3, 7), first=False)
    (4, 7)
    """

    add_prefix_space: bool = attrs.field(default=True, validator=is_flag)
    trim_offsets: bool = attrs.field(default=True, validator=is_flag)
    use_regex: bool = attrs.field(default=True, validator=is_flag)

    def arrange(self, layout: Layout, add_special_tokens: bool) -> Layout:
        return layout
