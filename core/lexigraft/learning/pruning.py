"""Removing the tokens that a corpus needs least."""

from typing import Unpack

from lexigraft.base.errors import InvalidValueError, check_count
from lexigraft.engine.vocabulary_changes import close_gaps
from lexigraft.learning.counting.words import CountingOptions
from lexigraft.learning.operations import job_for, model_that_can
from lexigraft.learning.training import Texts, words_of
from lexigraft.protocols.jobs import Pruning
from lexigraft.tokenizer import Tokenizer


def prune(
    tokenizer: Tokenizer,
    texts: Texts,
    remove: int,
    *,
    keep_ids: bool = False,
    show_progress: bool = False,
    **counting: Unpack[CountingOptions],
) -> Tokenizer:
    """The tokenizer without the `remove` tokens that the texts need least.

    The alphabet, the bytes and the added tokens always stay. The remaining ids close up, in their old order. With
    `keep_ids` none moves, and `extend(reuse_ids=True)` can fill the gaps.
    """
    model = model_that_can("prune", tokenizer)
    check_count("remove", remove)
    if remove == 0:
        return tokenizer
    words = words_of(tokenizer, texts, True, show_progress, counting)
    if not words:
        raise InvalidValueError("the texts have no words, so they cannot tell which tokens are needed")
    pruned = model.prune(words, job_for(Pruning, tokenizer, remove=remove, show_progress=show_progress))
    return tokenizer.with_model(pruned, keep_ids=True) if keep_ids else close_gaps(tokenizer, pruned)
