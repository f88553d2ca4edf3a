"""Training and extending with parity, as one operation."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from os import PathLike
from typing import Any

from attrs import evolve, fields

import lexigraft
from lexigraft import InvalidTypeError, InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import Executor, Extension, Training, check_count, checked, words_of


@checked
def parity_bpe(
    tokenizer: Tokenizer,
    languages: Sequence[Iterable[str] | WordCounts],
    *,
    vocab_size: int | None = None,
    new_tokens: int | None = None,
    dev: Sequence[Iterable[str] | WordCounts] = (),
    ratios: Sequence[float] = (),
    global_merges: int = 0,
    window_size: int = 0,
    alpha: float = 2.0,
    min_frequency: int | None = None,
    max_token_length: int | None = None,
    show_progress: bool = False,
    executor: Executor | None = None,
    memory_budget: int | str | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Tokenizer:
    """Train or extend a BPE tokenizer so that the language which is compressed worst chooses each merge.

    Args:
        languages: One corpus for each language.
        vocab_size: Learn a new vocabulary of at most this many tokens.
        new_tokens: Or add this many tokens, and move no id.
        dev: The same text in each language. The one whose text has the most tokens chooses. With neither this nor
            ratios, the corpora themselves are compared, which favours the largest.
        ratios: In place of dev, each language's target for compression. The one furthest below its target chooses.
        global_merges: How many merges come first from all the languages together, as in plain BPE.
        window_size: If not 0, a language waits while it has more than its share of this many recent merges.
        alpha: That share, as a multiple of an equal one.
        min_frequency: Learn nothing that is rarer in the language that chooses it. By default 2 in extending, else 1.
        max_token_length: Learn nothing longer than this.
        show_progress: Show progress bars, if standard error is a terminal.
        executor: Where to count the words. By default in this process, on all cores.
        memory_budget: The memory for counting, in bytes or as a size such as "4GB". Past it, rare words are dropped.
        checkpoint: A folder for the counts of finished files, from which an interrupted run goes on.
    """
    from lexigraft_bpe.extension import extend
    from lexigraft_bpe.model import BPE
    from lexigraft_bpe.parity.choosing import Balance, ParityIndex
    from lexigraft_bpe.trainer import BpeTrainer

    if (vocab_size is None) == (new_tokens is None):
        raise InvalidValueError("give vocab_size to learn a new vocabulary, or else new_tokens to extend this one")
    _check_languages(languages, dev, ratios, alpha)
    for name, number in ("global_merges", global_merges), ("window_size", window_size), ("new_tokens", new_tokens or 0):
        check_count(name, number)
    min_frequency = (1 if new_tokens is None else 2) if min_frequency is None else min_frequency
    trainer = BpeTrainer(vocab_size=vocab_size or 0, min_frequency=min_frequency, max_token_length=max_token_length)
    if new_tokens is not None and not isinstance(tokenizer.model, BPE):
        raise InvalidValueError(f"parity extends only BPE, and this is a {type(tokenizer.model).__name__} model")

    def counted(name: str, corpora: Sequence[Iterable[str] | WordCounts]) -> list[WordCounts]:
        count = partial(
            words_of,
            tokenizer,
            model_cuts=vocab_size is None,
            show_progress=show_progress,
            executor=executor,
            memory_budget=memory_budget,
            checkpoint=checkpoint,
        )
        return [count(texts, name=f"{name}[{at}]") for at, texts in enumerate(corpora)]

    corpora = counted("languages", languages), counted("dev", dev)
    indexer = partial(ParityIndex, Balance(*corpora, ratios, global_merges, window_size, alpha, min_frequency))
    if new_tokens is None:

        class Trainer:
            def train(self, words: WordCounts, job: Training) -> BPE:
                return trainer._train(words, evolve(job, show_progress=show_progress), indexer)

        # The dev texts give only their characters.
        return lexigraft.train(tokenizer, WordCounts.sum([*corpora[0], *corpora[1]]), Trainer())

    model: Any = tokenizer.model

    class Balanced(BPE):
        """It stands in for the model, so that `lexigraft.extend` protects here what it always does."""

        def extend(self, words: WordCounts, job: Extension) -> Any:
            return extend(model, words, job, indexer)

    stand_in = Balanced(**{field.alias or "": getattr(model, field.name) for field in fields(BPE) if field.init})
    limits: dict[str, Any] = {"min_frequency": min_frequency, "max_token_length": max_token_length}
    base, words = tokenizer.with_model(stand_in, keep_ids=True), WordCounts.sum(corpora[0])
    extended = lexigraft.extend(base, words, new_tokens, show_progress=show_progress, **limits)
    return tokenizer if extended is base else extended


def _check_languages(
    languages: Sequence[Iterable[str] | WordCounts],
    dev: Sequence[Iterable[str] | WordCounts],
    ratios: Sequence[float],
    alpha: float,
) -> None:
    if isinstance(languages, str) or not languages:
        raise InvalidTypeError("languages must be a list with one corpus for each language")
    if dev and ratios:
        raise InvalidValueError("give dev or ratios, not both")
    for name, given in ("dev", dev), ("ratios", ratios):
        if given and len(given) != len(languages):
            raise InvalidValueError(f"there are {len(languages)} languages, but {name} has {len(given)} entries")
    if not all(isinstance(number, int | float) and 0 < number < math.inf for number in (*ratios, alpha)):
        raise InvalidValueError(f"ratios and alpha must be numbers above 0, not {list(ratios)} and {alpha}")
