"""The decoder for tokens that write a space as `▁`."""

from typing import Literal, Self

from attrs import field

from lexigraft.plugin import Fields, component, must_be
from lexigraft_text import compiled
from lexigraft_text.decoders.stages import DecoderStream, Fragment, keep_literal
from lexigraft_text.options import is_character, is_one_of


@component
class Metaspace:
    """Turns each `replacement` into a space, except for the one that was put before the text.

    `split` does nothing here. Files carry it because the pre-tokenizer of this name has it.

    >>> Metaspace().decode(["▁ice▁tea", "▁now"])
    ['ice tea', ' now']
    """

    replacement: str = field(default="▁", validator=is_character)
    prepend_scheme: Literal["always", "first", "never"] = field(
        default="always", validator=is_one_of("always", "first", "never")
    )
    split: bool = field(default=True, validator=must_be(bool))

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        from lexigraft_text.pre_tokenizers import metaspace

        # The pre-tokenizer has the same options, and knows how old files write them.
        options = metaspace.Metaspace.from_fields(fields)
        return cls(options.replacement, options.prepend_scheme, options.split)

    def decode(self, tokens: list[str]) -> list[str]:
        return [self._rewrite(token, at == 0) for at, token in enumerate(tokens)]

    def _rewrite(self, token: str, first: bool) -> str:
        text = token.removeprefix(self.replacement) if first and self.prepend_scheme != "never" else token
        return keep_literal(token, text.replace(self.replacement, " "))

    def stream(self) -> DecoderStream:
        return _Stage(self)

    def kernel(self) -> object:
        return compiled.decoders.metaspace(self.replacement, self.prepend_scheme != "never")


class _Stage(DecoderStream):
    def __init__(self, decoder: Metaspace) -> None:
        super().__init__()
        self._decoder, self._at_start = decoder, True

    def push(self, text: str, ends: bool) -> list[Fragment]:
        at_start, self._at_start = self._at_start, self._at_start and not text and not ends
        return [(self._decoder._rewrite(text, at_start), ends)]
