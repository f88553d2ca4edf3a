"""What every operation that learns is built from: the words, the job for the model, and training itself."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from lexigraft.base.errors import InvalidTypeError, InvalidValueError
from lexigraft.base.files import StrPath
from lexigraft.engine.cutting.matcher import AddedTokenMatcher, Pattern
from lexigraft.engine.vocabulary_changes import arranged, as_special, check_spelling
from lexigraft.learning.counting.origin import check_origin
from lexigraft.learning.counting.words import gather_counts
from lexigraft.protocols.executors import Executor
from lexigraft.protocols.jobs import Job, Trainer, Training
from lexigraft.protocols.word_counts import WordCounts
from lexigraft.tokenizer import Tokenizer

J = TypeVar("J", bound=Job)
Texts: TypeAlias = Iterable[str] | Mapping[str, int]
"""Documents, which are read once, or the counts of their words."""


def train_model(tokenizer: Tokenizer, trainer: Trainer, count: Callable[[Tokenizer], WordCounts]) -> Tokenizer:
    """The tokenizer with the model that a trainer learns, and with the trainer's special tokens at the front.

    `count` gives the words to learn from. It is called with the tokenizer once that has those special tokens.
    """
    if isinstance(trainer, type) or not hasattr(trainer, "train"):
        raise InvalidTypeError(f"the trainer must be an object with the method `train`, not {trainer!r:.80}")
    added = tokenizer.added_vocabulary
    needed = [token for token in tokenizer._referenced() if token not in added.ids]
    special = [as_special(tokenizer, token) for token in [*getattr(trainer, "special_tokens", ()), *needed]]
    new = [token for token in special if token.content not in added.ids]
    check_spelling(tokenizer, [token.content for token in new])
    added = added.add([token for token in special if token.content in added.ids], "end", {}).add(new, "front", {})

    job = Training(
        model=tokenizer._model,
        reserved=frozenset(added.ids),
        respelling=tokenizer.respelling,
        registry=tokenizer.registry,
        show_progress=bool(getattr(trainer, "show_progress", False)),
    )
    # The counts get no name here, so that a trainer can free them early.
    return arranged(tokenizer, trainer.train(count(tokenizer._evolve(added_vocabulary=added)), job), added)


def job_for(kind: type[J], tokenizer: Tokenizer, **options: Any) -> J:
    """A job such as `Pruning`, which tells the model of this tokenizer's reserved tokens, alphabet and registry."""
    reserved = frozenset([*tokenizer.added_vocabulary.ids, *tokenizer._referenced()])
    return kind(reserved=reserved, respelling=tokenizer.respelling, registry=tokenizer.registry, **options)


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
