"""The standard pre-tokenizers, which cut text into the words that a model sees."""

from typing import TYPE_CHECKING

import lazy_loader

from lexigraft_text.catalog import PRE_TOKENIZERS

if TYPE_CHECKING:
    from lexigraft_text.patterns import Regex
    from lexigraft_text.pre_tokenizers.byte_level import ByteLevel
    from lexigraft_text.pre_tokenizers.delimiters import CharDelimiterSplit, Digits, Punctuation
    from lexigraft_text.pre_tokenizers.fixed_length import FixedLength
    from lexigraft_text.pre_tokenizers.metaspace import Metaspace
    from lexigraft_text.pre_tokenizers.sequence import Sequence
    from lexigraft_text.pre_tokenizers.split import Split
    from lexigraft_text.pre_tokenizers.unicode_scripts import UnicodeScripts
    from lexigraft_text.pre_tokenizers.whitespace import BertPreTokenizer, Whitespace, WhitespaceSplit
else:
    __getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs=PRE_TOKENIZERS | {"split": ["Split", "Regex"]})

__all__ = [
    "BertPreTokenizer",
    "ByteLevel",
    "CharDelimiterSplit",
    "Digits",
    "FixedLength",
    "Metaspace",
    "Punctuation",
    "Regex",
    "Sequence",
    "Split",
    "UnicodeScripts",
    "Whitespace",
    "WhitespaceSplit",
]
