"""The options for tokens that span words, which `train`, `extend` and `fold` share."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import Trainer, check_count

if TYPE_CHECKING:
    from lexigraft_bpe import SuperwordPlan


def superword_plan(
    tokenizer: Tokenizer,
    texts: Iterable[str],
    trainer: Trainer | None,
    superwords: int,
    max_words: int,
    span_lines: bool,
) -> "SuperwordPlan | None":
    """How the trainer, or without one the tokenizer's model, learns the superwords; None if none are asked for."""
    check_count("superwords", superwords)
    check_count("max_words", max_words, 1)
    if not superwords:
        return None
    if isinstance(texts, Mapping):
        raise InvalidValueError("counts of words do not say which words follow each other; superwords need the texts")
    from lexigraft_bpe import SuperwordPlan

    return SuperwordPlan.of(tokenizer, trainer, superwords, max_words, span_lines)
