"""A decoder that runs several others in order."""

from attrs import field

from lexigraft.plugin import Decoder, component
from lexigraft_text.options import as_tuple, holds_components


@component
class Sequence:
    """Gives the result of each decoder to the next."""

    decoders: tuple[Decoder, ...] = field(
        converter=as_tuple, validator=holds_components("decoder", "decode"), metadata={"components": "decoder"}
    )

    def steps(self) -> tuple[Decoder, ...]:
        return self.decoders

    def decode(self, tokens: list[str]) -> list[str]:
        for decoder in self.decoders:
            tokens = decoder.decode(tokens)
        return tokens
