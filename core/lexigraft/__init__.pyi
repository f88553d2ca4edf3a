"""The public names. Those that `__init__.py` does not import are imported from here when they are first used."""

from lexigraft.base.errors import (
    FileError,
    InvalidTypeError,
    InvalidValueError,
    LexigraftError,
    LexigraftWarning,
    MissingFileError,
    PluginError,
)
from lexigraft.engine.decoding.stream import DecodeStream
from lexigraft.engine.encoding.batch import Batch
from lexigraft.engine.encoding.encoding import Encoding
from lexigraft.engine.encoding.padding import Padding
from lexigraft.engine.encoding.truncation import Truncation
from lexigraft.learning.counting.words import count_words
from lexigraft.protocols.added_token import AddedToken
from lexigraft.protocols.word_counts import WordCounts
from lexigraft.registry.catalog import Registry, default_registry
from lexigraft.tokenizer import Tokenizer, export, load
from lexigraft_editing.borrowing import borrow
from lexigraft_editing.extension import extend
from lexigraft_editing.folding import FoldReport, fold
from lexigraft_editing.pruning import prune
from lexigraft_editing.removal import remove
from lexigraft_editing.renaming import rename
from lexigraft_editing.training import retrain, train
from lexigraft_readers.corpus import Corpus
from lexigraft_reports.comparison import Comparison
from lexigraft_reports.evaluation import Evaluation
from lexigraft_reports.findings import Findings
from lexigraft_reports.operations import check, compare, evaluate
from lexigraft_transformers.correspondence import embedding_map
from lexigraft_transformers.embeddings import graft_embeddings
from lexigraft_workflows.running import run
from lexigraft_workflows.shards.job import encode_to_shards

__all__ = [
    "AddedToken",
    "Batch",
    "Comparison",
    "Corpus",
    "DecodeStream",
    "Encoding",
    "Evaluation",
    "FileError",
    "Findings",
    "FoldReport",
    "InvalidTypeError",
    "InvalidValueError",
    "LexigraftError",
    "LexigraftWarning",
    "MissingFileError",
    "Padding",
    "PluginError",
    "Registry",
    "Tokenizer",
    "Truncation",
    "WordCounts",
    "borrow",
    "check",
    "compare",
    "count_words",
    "default_registry",
    "embedding_map",
    "encode_to_shards",
    "evaluate",
    "export",
    "extend",
    "fold",
    "graft_embeddings",
    "load",
    "prune",
    "remove",
    "rename",
    "retrain",
    "run",
    "train",
]
