"""The standard post-processors, which put special tokens around the sequences and trim offsets."""

from typing import TYPE_CHECKING

import lazy_loader

from lexigraft_text.catalog import POST_PROCESSORS

if TYPE_CHECKING:
    from lexigraft_text.post_processors.bert import BertProcessing as BertProcessing
    from lexigraft_text.post_processors.bert import RobertaProcessing as RobertaProcessing
    from lexigraft_text.post_processors.byte_level import ByteLevel as ByteLevel
    from lexigraft_text.post_processors.sequence import Sequence as Sequence
    from lexigraft_text.post_processors.template import TemplateProcessing as TemplateProcessing
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs=POST_PROCESSORS)
