"""A tokenizer framework for people who must change a vocabulary, not only use one.

`__init__.pyi` lists the public names. Those that are not imported below belong to plugins, and are imported when they
are first used. What plugins need beyond them is in `lexigraft.plugin` and `lexigraft.testing`.
"""
# ruff: noqa: F401

import sys

from lexigraft.base.errors import (
    FileError,
    InvalidTypeError,
    InvalidValueError,
    LexigraftError,
    LexigraftWarning,
    MissingFileError,
    PluginError,
)
from lexigraft.base.forks import guard_forks
from lexigraft.base.lazy import names_in_stub
from lexigraft.engine.decoding.stream import DecodeStream
from lexigraft.engine.encoding.batch import Batch
from lexigraft.engine.encoding.encoding import Encoding
from lexigraft.engine.encoding.padding import Padding
from lexigraft.engine.encoding.truncation import Truncation
from lexigraft.learning.counting.words import count_words
from lexigraft.protocols.added_token import AddedToken
from lexigraft.protocols.word_counts import WordCounts
from lexigraft.registry.catalog import Registry, default_registry
from lexigraft.registry.moved import MovedModules
from lexigraft.tokenizer import Tokenizer, export, load

__getattr__, __dir__ = names_in_stub(globals())
sys.meta_path.append(MovedModules())
guard_forks()
