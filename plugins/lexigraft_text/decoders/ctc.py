"""The decoder for speech models trained with connectionist temporal classification."""

from itertools import groupby

from attrs import field

from lexigraft.plugin import component, must_be
from lexigraft_text.decoders.stages import DecoderStream, Fragment, keep_literal
from lexigraft_text.decoders.wordpiece import clean_up


@component
class CTC:
    """Keeps one of each run of equal tokens, then drops the padding. With `cleanup`, delimiters become spaces.

    >>> "".join(CTC().decode(["t", "t", "o", "<pad>", "o", "|", "|", "a"]))
    'too a'
    """

    pad_token: str = field(default="<pad>", validator=must_be(str))
    word_delimiter_token: str = field(default="|", validator=must_be(str))
    cleanup: bool = field(default=True, validator=must_be(bool))

    def decode(self, tokens: list[str]) -> list[str]:
        pieces = []
        for token, _ in groupby(tokens):
            text = token.replace(self.pad_token, "")
            if self.cleanup:
                text = clean_up(text).replace(self.word_delimiter_token, " ")
            if text:
                pieces.append(keep_literal(token, text))
        return pieces

    def stream(self) -> DecoderStream:
        return _Stage(self)


class _Stage(DecoderStream):
    def __init__(self, decoder: CTC) -> None:
        super().__init__()
        self._decoder = decoder
        self._previous: str | None = None

    def take(self, token: str) -> list[Fragment]:
        repeated, self._previous = token == self._previous, token
        return [] if repeated else [(piece, True) for piece in self._decoder.decode([token])]
