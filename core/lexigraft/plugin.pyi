"""The plugin API. The names that `plugin.py` does not import are imported from here when they are first used."""

from lexigraft.base import limits
from lexigraft.base.arguments import checked
from lexigraft.base.errors import check_count, counted, listed, near_matches, quoted, warn
from lexigraft.base.files import open_atomically, read_text
from lexigraft.base.kernels import native_module
from lexigraft.base.parsing import decode_json
from lexigraft.base.progress import progress_bar
from lexigraft.base.validators import component, must_be
from lexigraft.engine.added_vocabulary import PlacedTokens
from lexigraft.engine.cutting.cutter import check_text
from lexigraft.engine.vocabulary_changes import close_gaps
from lexigraft.learning.batches import batches, check_texts
from lexigraft.learning.counting.counter import WordCounter
from lexigraft.learning.steps import Step, StepContext
from lexigraft.learning.training import job_for, train_model, words_of
from lexigraft.protocols import abilities
from lexigraft.protocols.alignment import Rewriter
from lexigraft.protocols.executors import Executor
from lexigraft.protocols.jobs import Extendable, Extension, Foldable, Folding, Prunable, Pruning, Trainer, Training
from lexigraft.protocols.operation import (
    Command,
    Documents,
    InputFile,
    ModelName,
    Operation,
    Option,
    OutputFile,
    OutputFolder,
)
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
from lexigraft_readers.source import Reader, Source

__all__ = [
    "AddedVocabulary",
    "Command",
    "Decoder",
    "Documents",
    "Executor",
    "Extendable",
    "Extension",
    "Fields",
    "Foldable",
    "Folding",
    "Format",
    "InputFile",
    "LiteralToken",
    "Model",
    "ModelName",
    "Normalizer",
    "Operation",
    "Option",
    "OutputFile",
    "OutputFolder",
    "PlacedTokens",
    "PostProcessor",
    "PreTokenizer",
    "Prunable",
    "Pruning",
    "Reader",
    "Rewriter",
    "Slot",
    "Source",
    "Step",
    "StepContext",
    "Token",
    "Trainer",
    "Training",
    "Vocab",
    "WordCounter",
    "abilities",
    "batches",
    "check_count",
    "check_text",
    "check_texts",
    "checked",
    "close_gaps",
    "component",
    "counted",
    "decode_json",
    "hookimpl",
    "job_for",
    "limits",
    "listed",
    "must_be",
    "native_module",
    "near_matches",
    "open_atomically",
    "progress_bar",
    "quoted",
    "read_text",
    "train_model",
    "warn",
    "words_of",
]
