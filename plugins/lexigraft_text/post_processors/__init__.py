"""The standard post-processors, which put special tokens around the sequences and trim offsets."""

from typing import TYPE_CHECKING

from lexigraft.plugin import lazy_names
from lexigraft_text.catalog import POST_PROCESSORS

if TYPE_CHECKING:
    from lexigraft_text.post_processors.bert import BertProcessing, RobertaProcessing
    from lexigraft_text.post_processors.byte_level import ByteLevel
    from lexigraft_text.post_processors.sequence import Sequence
    from lexigraft_text.post_processors.template import TemplateProcessing

__getattr__ = lazy_names(__name__, POST_PROCESSORS)

__all__ = ["BertProcessing", "ByteLevel", "RobertaProcessing", "Sequence", "TemplateProcessing"]
