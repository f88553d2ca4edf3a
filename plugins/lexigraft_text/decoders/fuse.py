"""The decoder that joins tokens."""

from lexigraft.plugin import component
from lexigraft_text import compiled
from lexigraft_text.decoders.stages import DecoderStream, Fragment


@component
class Fuse:
    """Joins all tokens, so that the decoders after it see the whole text as one.

    >>> Fuse().decode(["a", "b"])
    ['ab']
    """

    def decode(self, tokens: list[str]) -> list[str]:
        return ["".join(tokens)]

    def stream(self) -> DecoderStream:
        return _Stage()

    def kernel(self) -> object:
        return compiled.decoders.fuse()


class _Stage(DecoderStream):
    def push(self, text: str, ends: bool) -> list[Fragment]:
        return [(str(text), False)]

    def finish(self) -> list[Fragment]:
        return [("", True)]
