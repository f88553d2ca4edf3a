"""Learning a new vocabulary."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from lexigraft.base.arguments import checked
from lexigraft.base.errors import InvalidTypeError, InvalidValueError, check_count
from lexigraft.base.files import StrPath
from lexigraft.engine.cutting.matcher import AddedTokenMatcher, Pattern
from lexigraft.engine.vocabulary_changes import arranged, as_special, check_spelling
from lexigraft.learning.counting.origin import check_origin
from lexigraft.learning.counting.words import gather_counts
from lexigraft.protocols.added_token import AddedToken
from lexigraft.protocols.executors import Executor
from lexigraft.protocols.jobs import Trainer, Training
from lexigraft.protocols.superwords import SuperwordPlan, Superwords
from lexigraft.protocols.word_counts import WordCounts
from lexigraft.tokenizer import Tokenizer

Texts: TypeAlias = Iterable[str] | Mapping[str, int]
"""Documents, which are read once, or the counts of their words."""


@checked
def train(
    tokenizer: Tokenizer,
    texts: Texts,
    trainer: Trainer,
    *,
    superwords: int = 0,
    max_words: int = 4,
    span_lines: bool = False,
    executor: Executor | None = None,
    memory_budget: int | str | None = None,
    checkpoint: StrPath | None = None,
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
    if isinstance(trainer, type) or not hasattr(trainer, "train"):
        raise InvalidTypeError(f"the trainer must be an object with the method `train`, not {trainer!r:.80}")
    added = tokenizer.added_vocabulary
    needed = [token for token in tokenizer._referenced() if token not in added.ids]
    special = [as_special(tokenizer, token) for token in [*getattr(trainer, "special_tokens", ()), *needed]]
    new = [token for token in special if token.content not in added.ids]
    check_spelling(tokenizer, [token.content for token in new])
    added = added.add([token for token in special if token.content in added.ids], "end", {}).add(new, "front", {})

    show_progress = bool(getattr(trainer, "show_progress", False))
    counter = tokenizer._evolve(added_vocabulary=added)
    if plan := superword_plan(counter, texts, trainer, Superwords(superwords, max_words, span_lines)):
        counter = counter._evolve(pre_tokenizer=plan.counting_pre_tokenizer)
        tokenizer, trainer = tokenizer._evolve(pre_tokenizer=plan.pre_tokenizer), plan
    job = Training(
        model=tokenizer._model,
        reserved=frozenset(added.ids),
        respelling=tokenizer.respelling,
        registry=tokenizer.registry,
        show_progress=show_progress,
    )
    # The counts get no name here, so that a trainer can free them early.
    model = trainer.train(
        words_of(
            counter,
            texts,
            show_progress=show_progress,
            executor=executor,
            memory_budget=memory_budget,
            checkpoint=checkpoint,
        ),
        job,
    )
    return arranged(tokenizer, model, added)


@checked
def retrain(
    tokenizer: Tokenizer,
    texts: Texts,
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
    checkpoint: StrPath | None = None,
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


def superword_plan(
    tokenizer: Tokenizer, texts: Texts, trainer: Trainer | None, options: Superwords
) -> SuperwordPlan | None:
    """How the trainer, or without one the tokenizer's model, learns the superwords; None if none are asked for."""
    check_count("superwords", options.tokens)
    check_count("max_words", options.max_words, 1)
    if not options.tokens:
        return None
    if isinstance(texts, Mapping):
        raise InvalidValueError("counts of words do not say which words follow each other; superwords need the texts")
    hook = tokenizer.registry.hooks.lexigraft_superwords
    plan: SuperwordPlan | None = hook(tokenizer=tokenizer, trainer=trainer, options=options)
    if plan is None:
        raise InvalidValueError(
            f"{type(trainer or tokenizer.model).__name__} cannot learn superwords, which span words"
        )
    return plan


def is_trained(tokenizer: Tokenizer) -> bool:
    return tokenizer.is_trained


def words_of(
    tokenizer: Tokenizer,
    texts: Texts,
    *,
    name: str = "texts",
    model_cuts: bool = False,
    show_progress: bool = False,
    executor: Executor | None = None,
    memory_budget: int | str | None = None,
    checkpoint: StrPath | None = None,
) -> WordCounts:
    """The counts that an operation learns from: those of some texts, or counts that were given in their place.

    It refuses counts of another pipeline, and texts with no words. `name` is what errors call the texts. With
    `model_cuts`, words are also cut where no token of the model may cross. The rest is as in `count_words`.
    """
    words = gather_counts(tokenizer, texts, model_cuts, show_progress, executor, memory_budget, checkpoint)
    if isinstance(texts, Mapping):
        words = _without_special_tokens(tokenizer, words)
        check_origin(tokenizer, words)
    if not words:
        raise InvalidValueError(
            f"{name}: there is no text in it, so it has no words; an iterator can be read only once"
        )
    return words


def _without_special_tokens(tokenizer: Tokenizer, words: WordCounts) -> WordCounts:
    """Counts that were made elsewhere may hold some."""
    respelling = tokenizer.respelling
    forms = [respelling.normalize(token) if respelling else token for token in tokenizer._special]
    if not (present := [form for form in forms if form.encode() in words.packed.text]):
        return words
    matcher = AddedTokenMatcher(Pattern(form, 0, False, False, False, True) for form in present)
    rest: Counter[str] = Counter()
    for word, count in words.items():
        for start, end, token_id in matcher.cut(word, skip_special=False):
            if token_id is None:
                rest[word[start:end]] += count
    cut = WordCounts(rest, dropped_up_to=words.dropped_up_to)
    cut.pipeline = words.pipeline
    return cut
