"""The decoder that trims tokens."""

from attrs import field, frozen

from lexigraft import InvalidValueError
from lexigraft.plugin import limits, must_be
from lexigraft_text import compiled
from lexigraft_text.decoders.stages import DecoderStream, Fragment, keep_literal
from lexigraft_text.options import is_character


@frozen(init=False)
class Strip:
    """Removes `content` up to `start` times from the start of each token, and up to `stop` times from its end.

    Files say `start` and `stop`; `left` and `right` are other names for them.

    >>> Strip(" ", left=1).decode(["  a "])
    [' a ']
    """

    content: str = field(default=" ", validator=is_character)
    start: int = field(default=0, validator=must_be(int))
    stop: int = field(default=0, validator=must_be(int))

    def __init__(
        self, content: str = " ", start: int = 0, stop: int = 0, *, left: int | None = None, right: int | None = None
    ) -> None:
        if (start and left is not None) or (stop and right is not None):
            raise InvalidValueError("left means start, and right means stop; give only one name of each")
        self.__attrs_init__(content, start if left is None else left, stop if right is None else right)

    def decode(self, tokens: list[str]) -> list[str]:
        pieces = []
        for token in tokens:
            text = token[self._leading(token, self.start) :]
            pieces.append(keep_literal(token, text[: len(text) - self._trailing(text)]))
        return pieces

    def _leading(self, text: str, most: int) -> int:
        return min(most, len(text) - len(text.lstrip(self.content)))

    def _trailing(self, text: str) -> int:
        return min(self.stop, len(text) - len(text.rstrip(self.content)))

    def stream(self) -> DecoderStream:
        return _Stage(self)

    def kernel(self) -> object:
        most = limits.MAX_REWRITTEN_BYTES
        return compiled.decoders.strip(self.content, min(self.start, most), min(self.stop, most))


class _Stage(DecoderStream):
    """Counts the characters that it may still strip from the start of a piece, and those held back at its end."""

    def __init__(self, decoder: Strip) -> None:
        super().__init__()
        self._decoder, self._to_strip, self._held = decoder, decoder.start, 0

    def push(self, text: str, ends: bool) -> list[Fragment]:
        strip = self._decoder
        leading = strip._leading(text, self._to_strip)
        rest = text[leading:]
        self._to_strip = 0 if rest else self._to_strip - leading
        if body := rest.rstrip(strip.content):
            body, self._held = strip.content * self._held + body, len(rest) - len(body)
        else:
            self._held += len(rest)
        body += strip.content * (self._held - strip.stop) if self._held > strip.stop else ""
        self._to_strip, self._held = (strip.start, 0) if ends else (self._to_strip, min(self._held, strip.stop))
        return [(keep_literal(text, body), ends)]
