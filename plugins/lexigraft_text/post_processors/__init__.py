"""The standard post-processors, which put special tokens around the sequences and trim offsets."""

from typing import TYPE_CHECKING

import lazy_loader

from lexigraft_text.catalog import POST_PROCESSORS

if TYPE_CHECKING:
    from lexigraft_text.post_processors.bert import BertProcessing, RobertaProcessing
    from lexigraft_text.post_processors.byte_level import ByteLevel
    from lexigraft_text.post_processors.sequence import Sequence
    from lexigraft_text.post_processors.template import TemplateProcessing
else:
    __getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs=POST_PROCESSORS)

__all__ = ["BertProcessing", "ByteLevel", "RobertaProcessing", "Sequence", "TemplateProcessing"]
