"""The decoder for tokens that spell bytes, as GPT-2's do."""

import codecs

from attrs import field

from lexigraft.plugin import LiteralToken, component, must_be
from lexigraft_text import compiled
from lexigraft_text.decoders.stages import DecoderStream, Fragment
from lexigraft_text.normalizers.byte_level import ALPHABET, to_bytes


def _bytes_of(token: str) -> bytes:
    data = None if isinstance(token, LiteralToken) else to_bytes(token)
    return token.encode() if data is None else data


@component
class ByteLevel:
    """Joins the bytes that the tokens spell, and reads them as UTF-8. What is not valid becomes U+FFFD.

    The options do nothing here. Files carry them because the pre-tokenizer of this name has them.

    >>> ByteLevel().decode(["a", "ĠcafÃ", "©"])
    ['a café']
    """

    add_prefix_space: bool = field(default=True, validator=must_be(bool))
    trim_offsets: bool = field(default=True, validator=must_be(bool))
    use_regex: bool = field(default=True, validator=must_be(bool))

    def decode(self, tokens: list[str]) -> list[str]:
        return [b"".join(map(_bytes_of, tokens)).decode(errors="replace")]

    def stream(self) -> DecoderStream:
        return _Stage()

    def kernel(self) -> object:
        return compiled.decoders.byte_level(ALPHABET)


class _Stage(DecoderStream):
    def __init__(self) -> None:
        super().__init__()
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    def take(self, token: str) -> list[Fragment]:
        return [(self._utf8.decode(_bytes_of(token)), False)]

    def finish(self) -> list[Fragment]:
        return [(self._utf8.decode(b"", final=True), True)]
