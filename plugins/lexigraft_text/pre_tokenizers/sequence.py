"""A pre-tokenizer that runs several others in order."""

import attrs

from lexigraft.plugin import Composite, PreTokenizer, nested
from lexigraft_text.options import as_tuple, holds_components


@attrs.frozen
class Sequence:
    """Gives each piece that one pre-tokenizer makes to the next."""

    __module__ = "lexigraft_text.pre_tokenizers"

    pretokenizers: tuple[PreTokenizer | Composite, ...] = attrs.field(
        converter=as_tuple, validator=holds_components("pre-tokenizer", "split"), metadata=nested("pre_tokenizer")
    )

    def steps(self) -> tuple[PreTokenizer | Composite, ...]:
        return self.pretokenizers
