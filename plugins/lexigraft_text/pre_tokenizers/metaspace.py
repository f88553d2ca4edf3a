"""The pre-tokenizer that writes each space as a visible character, as SentencePiece does."""

import re
from functools import cached_property
from typing import Literal, Self

import attrs

from lexigraft.plugin import Fields, Normalizer, PreTokenizer, component, must_be
from lexigraft_text.aliases import Span
from lexigraft_text.normalizers.replace import Replace
from lexigraft_text.options import is_character, is_one_of
from lexigraft_text.patterns.char_set import CharSet
from lexigraft_text.pre_tokenizers.behavior import cut
from lexigraft_text.pre_tokenizers.kernels import class_kernel
from lexigraft_text.pre_tokenizers.prefix import PrefixIfMissing


@component
class SplitBeforeSpaces:
    """Starts a word at each space, and at each character that stands for one."""

    replacement: str

    def split(self, text: str) -> list[Span]:
        spaces = re.finditer(f" |{re.escape(self.replacement)}", text)
        return cut(len(text), map(re.Match.span, spaces), "merged_with_next")

    def kernel(self) -> object:
        return class_kernel(CharSet.of(" " + self.replacement), "merged_with_next", words=True)


@component
class Metaspace:
    """Writes `replacement` for each space and, if `split`, starts a word there.

    `prepend_scheme` says where a `replacement` is also put in front: before every piece of text ("always"), only at
    the very start of the input ("first"), or nowhere ("never").

    >>> [type(step).__name__ for step in Metaspace().steps()]
    ['PrefixIfMissing', 'SplitBeforeSpaces', 'Replace']
    """

    replacement: str = attrs.field(default="▁", validator=is_character)
    prepend_scheme: Literal["always", "first", "never"] = attrs.field(
        default="always", validator=is_one_of("always", "first", "never")
    )
    split: bool = attrs.field(default=True, validator=must_be(bool))

    def steps(self) -> tuple[Normalizer | PreTokenizer, ...]:
        return self._steps

    @cached_property
    def _steps(self) -> tuple[Normalizer | PreTokenizer, ...]:
        prefix = PrefixIfMissing(self.replacement, "first" if self.prepend_scheme == "first" else "start")
        # Replacing comes last so that it runs only for the words that miss the cache.
        return (
            *([prefix] if self.prepend_scheme != "never" else []),
            *([SplitBeforeSpaces(self.replacement)] if self.split else []),
            Replace(" ", self.replacement),
        )

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        prepends = fields.get("add_prefix_space", bool | None, None) is not False
        scheme = fields.get("prepend_scheme", str, "always" if prepends else "never")
        if not prepends and scheme != "never":
            raise fields.error('add_prefix_space is false, so prepend_scheme must be "never"; remove one of the two')
        return fields.construct(cls, prepend_scheme=scheme, split=fields.get("split", bool | None, None) is not False)
