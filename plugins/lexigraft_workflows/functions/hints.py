"""Type hints that tell what a parameter of a function stands for, where its plain type cannot."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import Annotated, TypeAlias

from lexigraft.plugin import StrPath


class Kind(Enum):
    """What a parameter is to a command or a step."""

    VALUE = auto()
    """A number, a string, a flag, or a list or table of them."""
    SUBJECT = auto()
    """The first tokenizer, which a pipeline hands from step to step."""
    TOKENIZER = auto()
    MODEL = auto()
    TEXTS = auto()
    """The main corpus."""
    TEXTS_OR_COUNTS = auto()
    """The main corpus, of a function that also takes word counts in its place."""
    CORPUS = auto()
    CORPORA = auto()
    """A list of corpora. On the command line, each path is one."""
    WORDS = auto()
    """The list of strings that a function with no corpus works on. It may come from a file."""
    INPUT_FILE = auto()
    OUTPUT_FILE = auto()
    OUTPUT_FOLDER = auto()
    CHECKPOINT = auto()
    CONTEXT = auto()
    """What the pipeline supplies: `executor`, `registry` and `show_progress`."""
    REPORT = auto()


Documents: TypeAlias = Annotated[Iterable[str], Kind.CORPUS]
"""A corpus. Without this hint, an `Iterable[str]` that is not named `texts` is a list of words."""
ModelName: TypeAlias = Annotated[StrPath, Kind.MODEL]
"""A model's folder or hub id, which the function reads."""
OutputFile: TypeAlias = Annotated[StrPath, Kind.OUTPUT_FILE]
"""A file that the function writes."""
OutputFolder: TypeAlias = Annotated[StrPath, Kind.OUTPUT_FOLDER]
"""A folder in which the function saves a tokenizer or a model."""
