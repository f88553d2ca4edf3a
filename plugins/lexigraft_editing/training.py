"""Learning a new vocabulary."""

from collections.abc import Iterable
from os import PathLike

from lexigraft import AddedToken, Tokenizer, WordCounts
from lexigraft.plugin import Executor, Trainer, checked, train_model, words_of
from lexigraft_editing.superwords import superword_plan


@checked
def train(
    tokenizer: Tokenizer,
    texts: Iterable[str] | WordCounts,
    trainer: Trainer,
    *,
    superwords: int = 0,
    max_words: int = 4,
    span_lines: bool = False,
    executor: Executor | None = None,
    memory_budget: int | str | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Tokenizer:
    """The tokenizer with a model that `trainer` learns from the texts.

    The other stages and the added tokens stay. The trainer's `special_tokens` that are not yet added go to the front.

    Args:
        trainer: The trainer of the kind of model that is wanted, with its options.
        superwords: How many of the tokens, the last ones, may span words.
        max_words: The most words, separated by white space, that a superword may have.
        span_lines: Let a superword span a line break.
        executor: Where to count the words. By default in this process, on all cores.
        memory_budget: The memory for counting, in bytes or as a size such as "4GB". Past it, rare words are dropped.
        checkpoint: A folder for the counts of finished files, from which an interrupted run goes on.
    """
    plan = superword_plan(tokenizer, texts, trainer, superwords, max_words, span_lines)

    def count(counter: Tokenizer) -> WordCounts:
        return words_of(
            counter.replace(pre_tokenizer=plan.counting_pre_tokenizer) if plan else counter,
            texts,
            show_progress=bool(getattr(trainer, "show_progress", False)),
            executor=executor,
            memory_budget=memory_budget,
            checkpoint=checkpoint,
        )

    return train_model(
        tokenizer.replace(pre_tokenizer=plan.pre_tokenizer) if plan else tokenizer, plan or trainer, count
    )


@checked
def retrain(
    tokenizer: Tokenizer,
    texts: Iterable[str] | WordCounts,
    *,
    vocab_size: int | None = None,
    special_tokens: Iterable[str | AddedToken] | None = None,
    min_frequency: int | None = None,
    max_token_length: int | None = None,
    superwords: int = 0,
    max_words: int = 4,
    span_lines: bool = False,
    show_progress: bool | None = None,
    executor: Executor | None = None,
    memory_budget: int | str | None = None,
    checkpoint: str | PathLike[str] | None = None,
    **trainer_options: object,
) -> Tokenizer:
    """`train` with the trainer of the tokenizer's own kind of model. An option that is None is left to the trainer.

    Args:
        vocab_size: The most tokens, added ones included. By default the present size, if the model is trained.
        special_tokens: Tokens to put at the front. No trainer sees them in the text.
        min_frequency: Learn nothing rarer than this.
        max_token_length: Learn nothing longer than this.
        superwords: How many of the tokens, the last ones, may span words.
        max_words: The most words, separated by white space, that a superword may have.
        span_lines: Let a superword span a line break.
        show_progress: Show progress bars, if standard error is a terminal.
        executor: Where to count the words. By default in this process, on all cores.
        memory_budget: The memory for counting, in bytes or as a size such as "4GB". Past it, rare words are dropped.
        checkpoint: A folder for the counts of finished files, from which an interrupted run goes on.
        trainer_options: The options that only this model's trainer has.
    """
    shared = {
        "vocab_size": tokenizer.get_vocab_size() if vocab_size is None and tokenizer.is_trained else vocab_size,
        "special_tokens": special_tokens,
        "min_frequency": min_frequency,
        "max_token_length": max_token_length,
        "show_progress": show_progress,
    }
    trainer_options |= {option: value for option, value in shared.items() if value is not None}
    name = tokenizer.registry.offer_of("model", type(tokenizer.model)).name
    trainer = tokenizer.registry.get("trainer", name)(**trainer_options)
    return train(
        tokenizer,
        texts,
        trainer,
        superwords=superwords,
        max_words=max_words,
        span_lines=span_lines,
        executor=executor,
        memory_budget=memory_budget,
        checkpoint=checkpoint,
    )
