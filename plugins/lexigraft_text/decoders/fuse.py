"""The decoder that joins tokens."""

from attrs import frozen

from lexigraft.plugin import native_module
from lexigraft_text.decoders.stages import Fragment, Stage


@frozen
class Fuse:
    """Joins all tokens, so that the decoders after it see the whole text as one.

    >>> Fuse().decode(["a", "b"])
    ['ab']
    """

    def decode(self, tokens: list[str]) -> list[str]:
        return ["".join(tokens)]

    def stream(self) -> Stage:
        return _Stage()

    def kernel(self) -> object:
        native = native_module("lexigraft_text.decoders")
        return native and native.fuse()


class _Stage(Stage):
    def push(self, text: str, ends: bool) -> list[Fragment]:
        return [(str(text), False)]

    def finish(self) -> list[Fragment]:
        return [("", True)]
