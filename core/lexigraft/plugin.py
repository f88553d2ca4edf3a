"""Everything that a plugin may use from the core, beside the public names of `lexigraft`. `plugin.pyi` lists it."""
# ruff: noqa: F401

from lexigraft.base import limits
from lexigraft.base.arguments import checked
from lexigraft.base.errors import check_count, counted, listed, near_matches, quoted, warn
from lexigraft.base.files import open_atomically, read_text
from lexigraft.base.kernels import native_module
from lexigraft.base.lazy import names_in_stub
from lexigraft.base.parsing import decode_json
from lexigraft.base.progress import progress_bar
from lexigraft.base.validators import component, must_be
from lexigraft.engine.added_vocabulary import PlacedTokens
from lexigraft.engine.cutting.cutter import check_text
from lexigraft.engine.vocabulary_changes import close_gaps
from lexigraft.learning.batches import batches, check_texts
from lexigraft.learning.counting.counter import WordCounter
from lexigraft.learning.training import job_for, train_model, words_of
from lexigraft.protocols import abilities
from lexigraft.protocols.alignment import Rewriter
from lexigraft.protocols.executors import Executor
from lexigraft.protocols.jobs import Extendable, Extension, Foldable, Folding, Prunable, Pruning, Trainer, Training
from lexigraft.protocols.stages import (
    AddedVocabulary,
    Decoder,
    LiteralToken,
    Model,
    Normalizer,
    PostProcessor,
    PreTokenizer,
    Slot,
    Token,
)
from lexigraft.protocols.vocab import Vocab
from lexigraft.registry.fields import Fields
from lexigraft.registry.hookspecs import hookimpl
from lexigraft.tokenizer import Format

# isort: split
from lexigraft.base.errors import InvalidTypeError, MissingFileError  # only because stored pickles name them here

__getattr__, __dir__ = names_in_stub(globals())
