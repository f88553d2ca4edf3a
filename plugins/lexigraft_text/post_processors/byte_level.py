"""Trimming offsets, so that they leave out the spaces at the ends of byte-level tokens."""

from functools import cache

import attrs

from lexigraft.plugin import component, must_be
from lexigraft_text import compiled, unicode
from lexigraft_text.aliases import Layout, Span
from lexigraft_text.normalizers.byte_level import ALPHABET

_SPACE = ALPHABET[ord(" ")]
_CONTINUATION_BYTES = ALPHABET[0x80:0xC0]
"""How a byte-level token writes the bytes of UTF-8 that do not start a character."""


@cache
def _spaces() -> str:
    return "".join(sorted(unicode.characters("white_space"))) + _SPACE


def _space_was_added(token: str, span: Span) -> bool:
    """Whether a token starts with a space that its span has no room for, because the pre-tokenizer added it."""
    return token[0] == _SPACE and span[1] - span[0] + 1 == sum(char not in _CONTINUATION_BYTES for char in token)


class SpaceTrimming:
    """A base for the post-processors that trim offsets."""

    __slots__ = ()
    add_prefix_space: bool

    def trim(self, token: str, span: Span, first: bool) -> Span:
        """Narrow a token's span so that it leaves out the spaces at both ends of the token.

        A prefix space is not in the text, so skipping it would skip the first letter of the word. There may be
        one at the start of the text, and one after each added token.
        """
        start, end = span
        leading, trailing = len(token) - len(token.lstrip(_spaces())), len(token) - len(token.rstrip(_spaces()))
        opens_text = self.add_prefix_space and (first or start == 0)
        if not (leading == 1 and (opens_text or _space_was_added(token, span))):
            start = min(start + leading, end)
        return start, max(end - trailing, start) if trailing <= end else end

    def kernel(self) -> object:
        return compiled.post_processors.space_trimmer(_spaces(), _CONTINUATION_BYTES, self.add_prefix_space)


@component
class ByteLevel(SpaceTrimming):
    """With `trim_offsets`, leaves the spaces at both ends of a token out of its offsets. It adds no tokens.

    `use_regex` is saved in the file but has no effect.

    >>> ByteLevel().trim("Ġcat", (3, 7), first=False)
    (4, 7)
    """

    add_prefix_space: bool = attrs.field(default=True, validator=must_be(bool))
    trim_offsets: bool = attrs.field(default=True, validator=must_be(bool))
    use_regex: bool = attrs.field(default=True, validator=must_be(bool))

    def arrange(self, layout: Layout, add_special_tokens: bool) -> Layout:
        return layout
