"""A tokenizer framework for people who must change a vocabulary, not only use one."""

from lexigraft.errors import FileError, InvalidValueError, LexigraftError, LexigraftWarning, PluginError
from lexigraft.lazy import lazy_names
from lexigraft.registry import Registry, default_registry
from lexigraft.word_counts import WordCounts

__getattr__ = lazy_names(__name__, {"load": "formats", "export": "formats", "Corpus": "corpora.corpus", "count_words": "counting.words", "encode_to_shards": "shards"})
