"""A tokenizer framework for people who must change a vocabulary, not only use one.

The public names are those in `__all__` here, in `lexigraft.plugin` and in `lexigraft.testing`.
"""

from typing import TYPE_CHECKING

from lexigraft.added_token import AddedToken
from lexigraft.decoding import DecodeStream
from lexigraft.encoding.batch import Batch
from lexigraft.encoding.encoding import Encoding
from lexigraft.encoding.padding import Padding
from lexigraft.encoding.truncation import Truncation
from lexigraft.errors import FileError, InvalidValueError, LexigraftError, LexigraftWarning, PluginError
from lexigraft.lazy import lazy_names
from lexigraft.registry import Registry, default_registry
from lexigraft.surgery.extension import extend
from lexigraft.surgery.folding import FoldReport, fold
from lexigraft.surgery.pruning import prune
from lexigraft.surgery.renaming import rename
from lexigraft.tokenizer import Tokenizer
from lexigraft.training import retrain, train
from lexigraft.word_counts import WordCounts

if TYPE_CHECKING:
    from lexigraft.ancestry import embedding_map
    from lexigraft.config.pipeline import run
    from lexigraft.corpora.corpus import Corpus
    from lexigraft.counting.words import count_words
    from lexigraft.embeddings import graft_embeddings
    from lexigraft.formats import export, load
    from lexigraft.reports.checking import Findings, check
    from lexigraft.reports.comparing import compare
    from lexigraft.reports.comparison import Comparison
    from lexigraft.shards import encode_to_shards

__all__ = [
    "AddedToken",
    "Batch",
    "Comparison",
    "Corpus",
    "DecodeStream",
    "Encoding",
    "FileError",
    "Findings",
    "FoldReport",
    "InvalidValueError",
    "LexigraftError",
    "LexigraftWarning",
    "Padding",
    "PluginError",
    "Registry",
    "Tokenizer",
    "Truncation",
    "WordCounts",
    "check",
    "compare",
    "count_words",
    "default_registry",
    "embedding_map",
    "encode_to_shards",
    "export",
    "extend",
    "fold",
    "graft_embeddings",
    "load",
    "prune",
    "rename",
    "retrain",
    "run",
    "train",
]

__getattr__ = lazy_names(
    __name__,
    {
        "Comparison": "reports.comparison",
        "Corpus": "corpora.corpus",
        "Findings": "reports.checking",
        "check": "reports.checking",
        "compare": "reports.comparing",
        "count_words": "counting.words",
        "encode_to_shards": "shards",
        "embedding_map": "ancestry",
        "export": "formats",
        "graft_embeddings": "embeddings",
        "load": "formats",
        "run": "config.pipeline",
    },
)
