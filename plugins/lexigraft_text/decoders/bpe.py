"""The decoder for BPE with an end-of-word suffix."""

from attrs import field

from lexigraft.plugin import component, must_be
from lexigraft_text import compiled
from lexigraft_text.decoders.stages import DecoderStream, Fragment, keep_literal


@component
class BPEDecoder:
    """Turns each `suffix` into a space, but drops it from the last token.

    >>> BPEDecoder().decode(["ice</w>", "te", "a</w>"])
    ['ice ', 'te', 'a']
    """

    suffix: str = field(default="</w>", validator=must_be(str))

    def decode(self, tokens: list[str]) -> list[str]:
        last = len(tokens) - 1
        return [
            keep_literal(token, token.replace(self.suffix, "" if at == last else " "))
            for at, token in enumerate(tokens)
        ]

    def stream(self) -> DecoderStream:
        return _Stage(self.suffix)

    def kernel(self) -> object:
        return compiled.decoders.end_of_word(self.suffix) if self.suffix else None


class _Stage(DecoderStream):
    """Holds a token back from its first suffix on, until it is known whether another follows."""

    def __init__(self, suffix: str) -> None:
        super().__init__()
        self._suffix = suffix
        self._rest: str | None = None

    def take(self, token: str) -> list[Fragment]:
        earlier = self._release(" ")
        cut = token.find(self._suffix) if self._suffix in token else len(token)
        self._rest = keep_literal(token, token[cut:])
        return [*earlier, (keep_literal(token, token[:cut]), False)]

    def finish(self) -> list[Fragment]:
        return self._release("")

    def _release(self, space: str) -> list[Fragment]:
        return [] if self._rest is None else [(keep_literal(self._rest, self._rest.replace(self._suffix, space)), True)]
