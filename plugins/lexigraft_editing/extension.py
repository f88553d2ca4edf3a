"""Continuing to train a tokenizer."""

from collections.abc import Iterable, Mapping
from itertools import count, filterfalse, islice
from os import PathLike
from typing import Final

from attrs import evolve

from lexigraft import InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import (
    Executor,
    Extension,
    Vocab,
    WordCounter,
    check_count,
    checked,
    job_for,
    limits,
    warn,
    words_of,
)
from lexigraft_editing.places import extended_across_places, with_places
from lexigraft_editing.protection import protected_words
from lexigraft_editing.protocols import model_that_can
from lexigraft_editing.superwords import superword_plan

_FEW_WORDS: Final = 10_000


@checked
def extend(
    tokenizer: Tokenizer,
    texts: Iterable[str] | WordCounts,
    new_tokens: int,
    *,
    keep: Iterable[str] | WordCounts | None = None,
    reuse_ids: bool = False,
    min_frequency: int | None = None,
    max_token_length: int | None = None,
    superwords: int = 0,
    max_words: int = 4,
    span_lines: bool = False,
    show_progress: bool = False,
    executor: Executor | None = None,
    memory_budget: int | str | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Tokenizer:
    """Learn more tokens from a corpus, and move no id.

    The chat template and the model's prompts keep their tokens.

    Args:
        new_tokens: How many to learn. If the texts cannot give that many, the result has fewer, with a warning.
        keep: Text whose ids must not change. A token that would change them is passed over.
        reuse_ids: First fill the gaps that pruning with `keep_ids` left. Otherwise new tokens follow the last id.
        min_frequency: Learn nothing rarer than this. By default 3, or 2 in fewer than 10,000 words. Unless it is 1,
            a token must also come from more than one place, so that a name in one record is not published.
        max_token_length: Learn nothing longer than this.
        superwords: How many of the new tokens, the last ones, may span words. They only ever join old tokens.
        max_words: The most words, separated by white space, that a superword may have.
        span_lines: Let a superword span a line break.
        show_progress: Show progress bars, if standard error is a terminal.
        executor: Where to count the words. By default in this process, on all cores.
        memory_budget: The memory for counting, in bytes or as a size such as "4GB". Past it, rare words are dropped.
        checkpoint: A folder for the counts of finished files, from which an interrupted run goes on.
    """
    model = model_that_can("extend", tokenizer)
    check_count("new_tokens", new_tokens)
    check_count("min_frequency", 0 if min_frequency is None else min_frequency)
    if max_token_length is not None:
        check_count("max_token_length", max_token_length, 1)
    if tokenizer.id_limit + new_tokens > limits.MAX_ID + 1:
        raise InvalidValueError(f"new_tokens is {new_tokens}, but ids cannot pass the limit of {limits.MAX_ID}")
    plan = superword_plan(tokenizer, texts, None, superwords, max_words, span_lines)
    if superwords > new_tokens:
        raise InvalidValueError(f"superwords is {superwords}, but they are among the {new_tokens} new_tokens")
    if new_tokens == 0:
        return tokenizer

    taken = {*Vocab.of(model.vocab).rows()[1], *tokenizer.added_tokens} if reuse_ids else set()
    ids = list(islice(filterfalse(taken.__contains__, count(0 if reuse_ids else tokenizer.id_limit)), new_tokens))
    counter = tokenizer.replace(pre_tokenizer=plan.counting_pre_tokenizer) if plan else tokenizer
    result = tokenizer.replace(pre_tokenizer=plan.pre_tokenizer) if plan else tokenizer
    places: list[str] = []
    if min_frequency not in (0, 1) and not isinstance(texts, Mapping):
        texts, places = with_places(texts)
    words = words_of(
        counter,
        texts,
        model_cuts=not plan,
        show_progress=show_progress,
        executor=executor,
        memory_budget=memory_budget,
        checkpoint=checkpoint,
    )
    if min_frequency is None:
        is_small = len(words) < _FEW_WORDS and sum(words.values()) < _FEW_WORDS
        min_frequency = 2 if is_small else 3
    # Every word of `keep` matters however rare it is, so no memory budget applies to it.
    job = job_for(
        Extension,
        tokenizer,
        ids=ids,
        keep=protected_words(result, keep, model_cuts=not plan, show_progress=show_progress, executor=executor),
        min_frequency=min_frequency,
        max_token_length=max_token_length,
        show_progress=show_progress,
    )

    def extended(words: WordCounts, job: Extension = job) -> Tokenizer:
        return result.with_model((plan or model).extend(words, job), keep_ids=True)

    def located(words: WordCounts) -> tuple[WordCounts, memoryview]:
        return words, WordCounter(counter, model_cuts=not plan).places_of(words, places)

    def place_words() -> tuple[WordCounts, memoryview]:
        (counts := WordCounter(counter, model_cuts=not plan)).add(places)
        return located(counts.drain())

    where = located(words)[1] if places else None
    if where is None or getattr(plan or model, "heeds_places", False):
        grown = extended(words, evolve(job, places=where, place_words=place_words if places else None))
    else:
        grown = extended_across_places(extended, words, where, ids, are_spelled=not plan)
    if (learned := grown.get_vocab_size() - tokenizer.get_vocab_size()) < new_tokens:
        rare = ", and so would a min_frequency of 1, which also learns names and secrets" * (min_frequency > 1)
        warn(
            f"the texts gave only {learned} of the {new_tokens} new tokens that were asked for; "
            f"more text would help{rare}"
        )
    return grown if learned else tokenizer
