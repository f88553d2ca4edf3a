"""A pre-tokenizer that runs several others in order."""

import attrs

from lexigraft.plugin import PreTokenizer, abilities, component
from lexigraft_text.options import as_tuple, holds_components


@component
class Sequence:
    """Gives each piece that one pre-tokenizer makes to the next."""

    pretokenizers: tuple[PreTokenizer | abilities.Composite, ...] = attrs.field(
        converter=as_tuple,
        validator=holds_components("pre-tokenizer", "split"),
        metadata={"components": "pre_tokenizer"},
    )

    def steps(self) -> tuple[PreTokenizer | abilities.Composite, ...]:
        return self.pretokenizers
