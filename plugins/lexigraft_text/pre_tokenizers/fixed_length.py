"""The pre-tokenizer that cuts text into pieces of equal length."""

import attrs

from lexigraft.plugin import component, limits, must_be
from lexigraft_text.aliases import Span
from lexigraft_text.patterns.char_set import CharSet
from lexigraft_text.pre_tokenizers.kernels import class_kernel


@component
class FixedLength:
    """Cuts after every `length` characters.

    >>> FixedLength(2).split("abcde")
    [(0, 2), (2, 4), (4, 5)]
    """

    length: int = attrs.field(
        default=5, validator=must_be("a whole number above 0", lambda n: type(n) is int and 0 < n < 1 << 64)
    )

    def split(self, text: str) -> list[Span]:
        return [(start, min(start + self.length, len(text))) for start in range(0, len(text), self.length)]

    def kernel(self) -> object:
        return class_kernel(~CharSet(), "isolated", most=min(self.length, limits.MAX_REWRITTEN_BYTES))
