"""Tokens that span words: what is asked for, and what a model's plugin answers."""

from typing import Any, NamedTuple, Protocol

from lexigraft.protocols.jobs import Extendable, Trainer


class Superwords(NamedTuple):
    """The arguments `superwords`, `max_words` and `span_lines` of `train` and `extend`."""

    tokens: int
    max_words: int
    span_lines: bool


class SuperwordPlan(Trainer, Extendable, Protocol):
    """Stands in for a trainer or a model, and learns from the counts of runs of words."""

    pre_tokenizer: Any
    """That of the result."""
    counting_pre_tokenizer: Any
    """The one under which the texts are counted."""
