"""The standard normalizers."""

from typing import TYPE_CHECKING

import lazy_loader

from lexigraft_text.catalog import NORMALIZERS

if TYPE_CHECKING:
    from lexigraft_text.normalizers.bert import BertNormalizer
    from lexigraft_text.normalizers.byte_level import ByteLevel
    from lexigraft_text.normalizers.characters import Lowercase, Nmt, StripAccents
    from lexigraft_text.normalizers.ends import Prepend, Strip
    from lexigraft_text.normalizers.forms import NFC, NFD, NFKC, NFKD
    from lexigraft_text.normalizers.precompiled import Precompiled
    from lexigraft_text.normalizers.replace import Replace
    from lexigraft_text.normalizers.sequence import Sequence
else:
    __getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs=NORMALIZERS)

__all__ = [
    "NFC",
    "NFD",
    "NFKC",
    "NFKD",
    "BertNormalizer",
    "ByteLevel",
    "Lowercase",
    "Nmt",
    "Precompiled",
    "Prepend",
    "Replace",
    "Sequence",
    "Strip",
    "StripAccents",
]
