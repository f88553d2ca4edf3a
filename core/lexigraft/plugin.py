"""Everything that a plugin may use from the core, beside the public names of `lexigraft` itself."""

from lexigraft.base import limits
from lexigraft.base.arguments import checked
from lexigraft.base.errors import (
    InvalidTypeError,
    MissingFileError,
    check_count,
    counted,
    listed,
    near_matches,
    quoted,
    warn,
)
from lexigraft.base.files import (
    StrPath,
    file_error,
    open_atomically,
    read_bytes,
    read_text,
    read_utf8,
    write_atomically,
)
from lexigraft.base.kernels import native_module, thread_count
from lexigraft.base.lazy import lazy_names, publish
from lexigraft.base.locks import held, is_abandoned
from lexigraft.base.parsing import decode_json
from lexigraft.base.progress import progress_bar
from lexigraft.base.sampling import Random
from lexigraft.base.validators import is_flag, is_text, must_be, whole_number
from lexigraft.engine.added_vocabulary import PlacedTokens
from lexigraft.engine.cutting.cutter import check_text
from lexigraft.engine.vocabulary_changes import close_gaps, relabel
from lexigraft.learning.batches import batches, check_texts
from lexigraft.learning.counting.counter import WordCounter
from lexigraft.learning.operations import job_for
from lexigraft.learning.training import Texts, is_trained, train_model, words_of
from lexigraft.protocols import abilities
from lexigraft.protocols.alignment import Rewriter, apply_edits, expansion_limit
from lexigraft.protocols.executors import Executor, ThreadExecutor, executor_or_default
from lexigraft.protocols.jobs import Extendable, Extension, Foldable, Folding, Prunable, Pruning, Trainer, Training
from lexigraft.protocols.stages import (
    AddedVocabulary,
    Composite,
    Decoder,
    Edit,
    Layout,
    LiteralToken,
    Lookup,
    Model,
    Normalizer,
    PostProcessor,
    PreTokenizer,
    Respelling,
    Slot,
    Span,
    Token,
    flatten,
    layout_of,
)
from lexigraft.protocols.vocab import Vocab
from lexigraft.protocols.word_counts import PackedCounts
from lexigraft.registry.catalog import offered_names
from lexigraft.registry.fields import Fields, describe, nested, nested_kind
from lexigraft.registry.hookspecs import HOOK_API, hookimpl
from lexigraft.tokenizer import Format

__all__ = [  # noqa: F822
    "HOOK_API",
    "AddedVocabulary",
    "Command",
    "Composite",
    "Decoder",
    "DocumentV2",
    "Documents",
    "Edit",
    "Executor",
    "Extendable",
    "Extension",
    "Fields",
    "Foldable",
    "Folding",
    "Format",
    "InputFile",
    "InvalidTypeError",
    "Layout",
    "LiteralToken",
    "Lookup",
    "MissingFileError",
    "Model",
    "ModelName",
    "Normalizer",
    "Operation",
    "Option",
    "OutputFile",
    "OutputFolder",
    "PackedCounts",
    "PlacedTokens",
    "PostProcessor",
    "PreTokenizer",
    "Prunable",
    "Pruning",
    "Random",
    "Reader",
    "Respelling",
    "Rewriter",
    "Slot",
    "Source",
    "Span",
    "Step",
    "StepContext",
    "StrPath",
    "Texts",
    "ThreadExecutor",
    "Token",
    "Trainer",
    "Training",
    "Vocab",
    "WordCounter",
    "abilities",
    "apply_edits",
    "batches",
    "check_count",
    "check_text",
    "check_texts",
    "checked",
    "close_gaps",
    "counted",
    "decode_json",
    "describe",
    "executor_or_default",
    "expansion_limit",
    "file_error",
    "flatten",
    "held",
    "hookimpl",
    "is_abandoned",
    "is_flag",
    "is_text",
    "is_trained",
    "job_for",
    "layout_of",
    "lazy_names",
    "limits",
    "listed",
    "must_be",
    "native_module",
    "near_matches",
    "nested",
    "nested_kind",
    "offered_names",
    "open_atomically",
    "progress_bar",
    "quoted",
    "read_bytes",
    "read_text",
    "read_utf8",
    "relabel",
    "thread_count",
    "train_model",
    "warn",
    "whole_number",
    "words_of",
    "write_atomically",
]


_ON_FIRST_USE = {
    "Command": "protocols.operation",
    "Documents": "protocols.operation",
    "InputFile": "protocols.operation",
    "ModelName": "protocols.operation",
    "Operation": "protocols.operation",
    "Option": "protocols.operation",
    "OutputFile": "protocols.operation",
    "OutputFolder": "protocols.operation",
    "DocumentV2": "schema.v2",
    "Step": "learning.steps",
    "StepContext": "learning.steps",
}
publish(globals())
__getattr__ = offered_names(__name__, _ON_FIRST_USE, __all__)
