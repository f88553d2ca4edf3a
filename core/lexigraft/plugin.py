"""Everything that a plugin may use from the core, beside the public names of `lexigraft` itself."""

from typing import TYPE_CHECKING

from lexigraft import limits
from lexigraft.alignment import Rewriter, apply_edits, expansion_limit
from lexigraft.errors import MissingFileError, check_count, listed, near_matches, quoted, warn
from lexigraft.fields import Fields, decode_json, describe, nested
from lexigraft.files import StrPath, file_error, open_atomically, read_bytes, read_text, read_utf8, write_atomically
from lexigraft.formats import Format
from lexigraft.hookspecs import HOOK_API, hookimpl
from lexigraft.jobs import Extension, Folding, Pruning, Training
from lexigraft.kernels import native_module, thread_count
from lexigraft.lazy import lazy_names
from lexigraft.protocols import (
    AddedVocabulary,
    Composite,
    Decoder,
    Edit,
    Extendable,
    Foldable,
    Layout,
    LiteralToken,
    Lookup,
    Model,
    Normalizer,
    PostProcessor,
    PreTokenizer,
    Prunable,
    Respelling,
    Slot,
    Span,
    Token,
    Trainer,
    flatten,
)
from lexigraft.sampling import Random
from lexigraft.validators import is_flag, is_text, must_be, whole_number
from lexigraft.vocab import Vocab

if TYPE_CHECKING:
    from lexigraft.cli.command import Command
    from lexigraft.config.step import Step, StepContext
    from lexigraft.corpora.source import Reader, Source
    from lexigraft.executors import Executor
    from lexigraft.schema.v2 import DocumentV2

__getattr__ = lazy_names(
    __name__,
    {
        "DocumentV2": "schema.v2",
        "Executor": "executors",
        "Reader": "corpora.source",
        "Source": "corpora.source",
        "Command": "cli.command",
        "Step": "config.step",
        "StepContext": "config.step",
    },
)

__all__ = [
    "HOOK_API",
    "AddedVocabulary",
    "Command",
    "Composite",
    "Decoder",
    "DocumentV2",
    "Edit",
    "Executor",
    "Extendable",
    "Extension",
    "Fields",
    "Foldable",
    "Folding",
    "Format",
    "Layout",
    "LiteralToken",
    "Lookup",
    "MissingFileError",
    "Model",
    "Normalizer",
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
    "Token",
    "Trainer",
    "Training",
    "Vocab",
    "apply_edits",
    "check_count",
    "decode_json",
    "describe",
    "expansion_limit",
    "file_error",
    "flatten",
    "hookimpl",
    "is_flag",
    "is_text",
    "lazy_names",
    "limits",
    "listed",
    "must_be",
    "native_module",
    "near_matches",
    "nested",
    "open_atomically",
    "quoted",
    "read_bytes",
    "read_text",
    "read_utf8",
    "thread_count",
    "warn",
    "whole_number",
    "write_atomically",
]
