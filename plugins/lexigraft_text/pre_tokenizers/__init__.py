"""The standard pre-tokenizers, which cut text into the words that a model sees."""

from typing import TYPE_CHECKING

import lazy_loader

from lexigraft_text.catalog import PRE_TOKENIZERS

if TYPE_CHECKING:
    from lexigraft_text.patterns import Regex as Regex
    from lexigraft_text.pre_tokenizers.byte_level import ByteLevel as ByteLevel
    from lexigraft_text.pre_tokenizers.delimiters import CharDelimiterSplit as CharDelimiterSplit
    from lexigraft_text.pre_tokenizers.delimiters import Digits as Digits
    from lexigraft_text.pre_tokenizers.delimiters import Punctuation as Punctuation
    from lexigraft_text.pre_tokenizers.fixed_length import FixedLength as FixedLength
    from lexigraft_text.pre_tokenizers.metaspace import Metaspace as Metaspace
    from lexigraft_text.pre_tokenizers.sequence import Sequence as Sequence
    from lexigraft_text.pre_tokenizers.split import Split as Split
    from lexigraft_text.pre_tokenizers.unicode_scripts import UnicodeScripts as UnicodeScripts
    from lexigraft_text.pre_tokenizers.whitespace import BertPreTokenizer as BertPreTokenizer
    from lexigraft_text.pre_tokenizers.whitespace import Whitespace as Whitespace
    from lexigraft_text.pre_tokenizers.whitespace import WhitespaceSplit as WhitespaceSplit
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__, submod_attrs=PRE_TOKENIZERS | {"split": ["Split", "Regex"]}
    )
