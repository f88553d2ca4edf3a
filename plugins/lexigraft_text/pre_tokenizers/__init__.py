"""The standard pre-tokenizers, which cut text into the words that a model sees."""

from typing import TYPE_CHECKING

from lexigraft.plugin import lazy_names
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

__getattr__ = lazy_names(__name__, PRE_TOKENIZERS | {"Regex": "split"})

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
