"""GPT-2's pre-tokenizer."""

from functools import cached_property

import attrs

from lexigraft.plugin import Normalizer, PreTokenizer, component, must_be
from lexigraft_text.normalizers import byte_level
from lexigraft_text.patterns import Regex
from lexigraft_text.patterns.families import GPT2
from lexigraft_text.pre_tokenizers.prefix import PrefixIfMissing
from lexigraft_text.pre_tokenizers.split import Split


@component
class ByteLevel:
    """Cuts by GPT-2's pattern, if `use_regex`, and writes each byte as a character.

    `trim_offsets` is saved in the file but has no effect here. The `ByteLevel` post-processor does the trimming.

    >>> [type(step).__name__ for step in ByteLevel().steps()]
    ['PrefixIfMissing', 'Split', 'ByteLevel']
    """

    add_prefix_space: bool = attrs.field(default=True, validator=must_be(bool))
    trim_offsets: bool = attrs.field(default=True, validator=must_be(bool))
    use_regex: bool = attrs.field(default=True, validator=must_be(bool))

    @staticmethod
    def alphabet() -> list[str]:
        """The character for each byte value."""
        return list(byte_level.ALPHABET)

    def steps(self) -> tuple[Normalizer | PreTokenizer, ...]:
        return self._steps

    @cached_property
    def _steps(self) -> tuple[Normalizer | PreTokenizer, ...]:
        prefix = [PrefixIfMissing(" ")] if self.add_prefix_space else []
        words = [Split(Regex(GPT2), "isolated")] if self.use_regex else []
        return *prefix, *words, byte_level.ByteLevel()
