"""A tokenizer framework for people who must change a vocabulary, not only use one."""

from lexigraft.errors import FileError, InvalidValueError, LexigraftError, LexigraftWarning, PluginError
from lexigraft.registry import Registry, default_registry
from lexigraft.word_counts import WordCounts
