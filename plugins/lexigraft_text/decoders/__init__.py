"""The standard decoders, which turn tokens back into text."""

from typing import TYPE_CHECKING

import lazy_loader

from lexigraft_text.catalog import DECODERS

if TYPE_CHECKING:
    from lexigraft_text.decoders.bpe import BPEDecoder as BPEDecoder
    from lexigraft_text.decoders.byte_fallback import ByteFallback as ByteFallback
    from lexigraft_text.decoders.byte_level import ByteLevel as ByteLevel
    from lexigraft_text.decoders.ctc import CTC as CTC
    from lexigraft_text.decoders.fuse import Fuse as Fuse
    from lexigraft_text.decoders.metaspace import Metaspace as Metaspace
    from lexigraft_text.decoders.replace import Replace as Replace
    from lexigraft_text.decoders.sequence import Sequence as Sequence
    from lexigraft_text.decoders.strip import Strip as Strip
    from lexigraft_text.decoders.wordpiece import WordPiece as WordPiece
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs=DECODERS)
