"""A tokenizer framework for people who must change a vocabulary, not only use one.

The public names are those in `__all__` here, in `lexigraft.plugin` and in `lexigraft.testing`. Those that are not
imported below belong to plugins, and are found through the registry; `__init__.pyi` gives their types.
"""

import sys

from lexigraft.base.errors import FileError, InvalidValueError, LexigraftError, LexigraftWarning, PluginError
from lexigraft.base.lazy import publish
from lexigraft.engine.decoding.stream import DecodeStream
from lexigraft.engine.encoding.batch import Batch
from lexigraft.engine.encoding.encoding import Encoding
from lexigraft.engine.encoding.padding import Padding
from lexigraft.engine.encoding.truncation import Truncation
from lexigraft.learning.counting.words import count_words
from lexigraft.protocols.added_token import AddedToken
from lexigraft.protocols.word_counts import WordCounts
from lexigraft.registry.catalog import Registry, default_registry, offered_names
from lexigraft.registry.moved import MovedModules
from lexigraft.tokenizer import Tokenizer, export, load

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
    "InvalidValueError",
    "LexigraftError",
    "LexigraftWarning",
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


publish(globals())
__getattr__ = offered_names(__name__, {}, __all__)
sys.meta_path.append(MovedModules())
