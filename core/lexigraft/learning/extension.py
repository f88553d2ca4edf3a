"""Continuing to train a tokenizer."""

from itertools import count, filterfalse, islice
from typing import Unpack

from lexigraft.base import limits
from lexigraft.base.arguments import checked
from lexigraft.base.errors import InvalidValueError, check_count, warn
from lexigraft.learning.counting.words import CountingOptions
from lexigraft.learning.operations import job_for, model_that_can
from lexigraft.learning.training import Texts, words_of
from lexigraft.protocols.jobs import Extension
from lexigraft.tokenizer import Tokenizer


@checked
def extend(
    tokenizer: Tokenizer,
    texts: Texts,
    new_tokens: int,
    *,
    keep: Texts | None = None,
    reuse_ids: bool = False,
    min_frequency: int = 1,
    max_token_length: int | None = None,
    show_progress: bool = False,
    **counting: Unpack[CountingOptions],
) -> Tokenizer:
    """The tokenizer with `new_tokens` more tokens, learned from the texts. No id moves.

    Args:
        new_tokens: How many to learn. If the texts cannot give that many, the result has fewer, with a warning.
        keep: Text whose ids must not change. A token that would change them is passed over.
        reuse_ids: First fill the gaps that pruning with `keep_ids` left. Otherwise new tokens follow the last id.
        min_frequency: Learn nothing rarer than this.
        max_token_length: Learn nothing longer than this.
    """
    model = model_that_can("extend", tokenizer)
    check_count("new_tokens", new_tokens)
    check_count("min_frequency", min_frequency)
    if max_token_length is not None:
        check_count("max_token_length", max_token_length, 1)
    if tokenizer.id_limit + new_tokens > limits.MAX_ID + 1:
        raise InvalidValueError(f"new_tokens is {new_tokens}, but ids cannot pass the limit of {limits.MAX_ID}")
    if new_tokens == 0:
        return tokenizer

    taken = {*tokenizer._vocab.rows()[1], *tokenizer.added_tokens} if reuse_ids else set()
    ids = list(islice(filterfalse(taken.__contains__, count(0 if reuse_ids else tokenizer.id_limit)), new_tokens))
    words = words_of(tokenizer, texts, True, show_progress, counting)
    # Every word of `keep` matters however rare it is, so no memory budget applies to it.
    job = job_for(
        Extension,
        tokenizer,
        ids=ids,
        keep=None
        if keep is None
        else words_of(tokenizer, keep, True, show_progress, {"executor": counting.get("executor")}, "keep"),
        min_frequency=min_frequency,
        max_token_length=max_token_length,
        show_progress=show_progress,
    )
    extended = model.extend(words, job)
    if (learned := len(extended.vocab) - len(model.vocab)) < new_tokens:
        warn(f"the texts gave only {learned} of the {new_tokens} new tokens that were asked for; more text would help")
    return tokenizer.with_model(extended, keep_ids=True) if learned else tokenizer
