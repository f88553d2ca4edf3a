"""Learning a new vocabulary."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, Unpack

from lexigraft.base.arguments import checked
from lexigraft.base.errors import InvalidTypeError, InvalidValueError
from lexigraft.engine.cutting.matcher import AddedTokenMatcher, Pattern
from lexigraft.engine.vocabulary_changes import arranged, as_special, check_spelling
from lexigraft.learning.counting.origin import check_origin
from lexigraft.learning.counting.words import CountingOptions, gather_counts
from lexigraft.protocols.jobs import Trainer, Training
from lexigraft.protocols.word_counts import WordCounts
from lexigraft.tokenizer import Tokenizer

Texts: TypeAlias = Iterable[str] | Mapping[str, int]
"""Documents, which are read once, or the counts of their words."""


@checked
def train(tokenizer: Tokenizer, texts: Texts, trainer: Trainer, **counting: Unpack[CountingOptions]) -> Tokenizer:
    """The tokenizer with a model that `trainer` learns from the texts.

    The other stages and the added tokens stay. The trainer's `special_tokens` that are not yet added go to the front.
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
    words = words_of(tokenizer._evolve(added_vocabulary=added), texts, False, show_progress, counting)
    job = Training(
        model=tokenizer._model,
        reserved=frozenset(added.ids),
        respelling=tokenizer.respelling,
        registry=tokenizer.registry,
        show_progress=show_progress,
    )
    return arranged(tokenizer, trainer.train(words, job), added)


@checked
def retrain(tokenizer: Tokenizer, texts: Texts, **options: Any) -> Tokenizer:
    """`train` with the trainer of the tokenizer's own kind of model, which takes the `options`.

    `vocab_size` is by default the present size, if the model is trained.
    """
    counting: Any = {name: options.pop(name) for name in CountingOptions.__annotations__ if name in options}
    if is_trained(tokenizer):
        options.setdefault("vocab_size", tokenizer.get_vocab_size())
    name = tokenizer.registry.offer_of("model", type(tokenizer.model)).name
    return train(tokenizer, texts, tokenizer.registry.get("trainer", name)(**options), **counting)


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
