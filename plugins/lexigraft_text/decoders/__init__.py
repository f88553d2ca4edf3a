"""The standard decoders, which turn tokens back into text."""

from typing import TYPE_CHECKING

import lazy_loader

from lexigraft_text.catalog import DECODERS

if TYPE_CHECKING:
    from lexigraft_text.decoders.bpe import BPEDecoder
    from lexigraft_text.decoders.byte_fallback import ByteFallback
    from lexigraft_text.decoders.byte_level import ByteLevel
    from lexigraft_text.decoders.ctc import CTC
    from lexigraft_text.decoders.fuse import Fuse
    from lexigraft_text.decoders.metaspace import Metaspace
    from lexigraft_text.decoders.replace import Replace
    from lexigraft_text.decoders.sequence import Sequence
    from lexigraft_text.decoders.strip import Strip
    from lexigraft_text.decoders.wordpiece import WordPiece
else:
    __getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs=DECODERS)

__all__ = [
    "CTC",
    "BPEDecoder",
    "ByteFallback",
    "ByteLevel",
    "Fuse",
    "Metaspace",
    "Replace",
    "Sequence",
    "Strip",
    "WordPiece",
]
