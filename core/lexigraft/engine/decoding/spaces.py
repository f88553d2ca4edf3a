"""What stands in for a decoder in a tokenizer that has none."""

from lexigraft.base.kernels import native_module
from lexigraft.protocols.abilities import Fragment


class Spaces:
    """Puts a space between tokens."""

    def decode(self, tokens: list[str]) -> list[str]:
        return [" ".join(tokens)]

    def stream(self) -> "_Stage":
        return _Stage()

    def kernel(self) -> object:
        if not native_module("lexigraft.engine.decoding"):
            return None
        from lexigraft.engine.decoding import _native

        return _native.spaces()


class _Stage:
    separator = ""

    def push(self, text: str, ends: bool) -> list[Fragment]:
        text, self.separator = self.separator + text, " "
        return [(text, ends)]

    def finish(self) -> list[Fragment]:
        return []
