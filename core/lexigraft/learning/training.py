"""Learning a new vocabulary."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, Unpack

from lexigraft.base.arguments import checked
from lexigraft.base.errors import InvalidTypeError, InvalidValueError, check_count
from lexigraft.engine.cutting.matcher import AddedTokenMatcher, Pattern
from lexigraft.engine.vocabulary_changes import arranged, as_special, check_spelling
from lexigraft.learning.counting.origin import check_origin
from lexigraft.learning.counting.words import CountingOptions, gather_counts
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
    **counting: Unpack[CountingOptions],
) -> Tokenizer:
    """The tokenizer with a model that `trainer` learns from the texts.

    The other stages and the added tokens stay. The trainer's `special_tokens` that are not yet added go to the front.
    The last `superwords` tokens may span words, as in `extend`.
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
    model = trainer.train(words_of(counter, texts, False, show_progress, counting), job)
    return arranged(tokenizer, model, added)


@checked
def retrain(tokenizer: Tokenizer, texts: Texts, **options: Any) -> Tokenizer:
    """`train` with the trainer of the tokenizer's own kind of model, which takes the `options`.

    `vocab_size` is by default the present size, if the model is trained.
    """
    own = [*CountingOptions.__annotations__, "superwords", "max_words", "span_lines"]
    passed_on: Any = {name: options.pop(name) for name in own if name in options}
    if is_trained(tokenizer):
        options.setdefault("vocab_size", tokenizer.get_vocab_size())
    name = tokenizer.registry.offer_of("model", type(tokenizer.model)).name
    return train(tokenizer, texts, tokenizer.registry.get("trainer", name)(**options), **passed_on)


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
    """An untrained model may already hold its unknown token."""
    return tokenizer.get_vocab_size() > len(tokenizer.added_vocabulary.ids) + 1


def words_of(
    tokenizer: Tokenizer,
    texts: Texts,
    model_cuts: bool,
    show_progress: bool,
    counting: CountingOptions,
    name: str = "texts",
) -> WordCounts:
    """The counts that a trainer is given, which must be this tokenizer's and not empty. `name` is for errors."""
    words = gather_counts(tokenizer, texts, model_cuts=model_cuts, show_progress=show_progress, **counting)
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
