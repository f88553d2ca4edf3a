"""The standard normalizers."""

from typing import TYPE_CHECKING

import lazy_loader

from lexigraft_text.catalog import NORMALIZERS

if TYPE_CHECKING:
    from lexigraft_text.normalizers.bert import BertNormalizer as BertNormalizer
    from lexigraft_text.normalizers.byte_level import ByteLevel as ByteLevel
    from lexigraft_text.normalizers.characters import Lowercase as Lowercase
    from lexigraft_text.normalizers.characters import Nmt as Nmt
    from lexigraft_text.normalizers.characters import StripAccents as StripAccents
    from lexigraft_text.normalizers.ends import Prepend as Prepend
    from lexigraft_text.normalizers.ends import Strip as Strip
    from lexigraft_text.normalizers.forms import NFC as NFC
    from lexigraft_text.normalizers.forms import NFD as NFD
    from lexigraft_text.normalizers.forms import NFKC as NFKC
    from lexigraft_text.normalizers.forms import NFKD as NFKD
    from lexigraft_text.normalizers.precompiled import Precompiled as Precompiled
    from lexigraft_text.normalizers.replace import Replace as Replace
    from lexigraft_text.normalizers.sequence import Sequence as Sequence
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs=NORMALIZERS)
