"""Measuring any number of tokenizers on any number of corpora."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from lexigraft import Corpus, InvalidTypeError, InvalidValueError, Tokenizer
from lexigraft.plugin import batches, check_text, check_texts, progress_bar, quoted
from lexigraft_reports.display import readable, storable
from lexigraft_reports.evaluation import Evaluation, Measures, Sample
from lexigraft_reports.tally import BATCH_CHARS, Tally


def measure_all(
    tokenizers: Mapping[str, Tokenizer],
    corpora: Mapping[str, Iterable[str]],
    sample: str,
    renyi_order: float,
    show_progress: bool,
) -> Evaluation:
    _check_arguments(tokenizers, corpora)
    check_text(sample)
    tallies = [Tally(tokenizer, storable(name)) for name, tokenizer in tokenizers.items()]
    rows: list[Measures] = []
    with progress_bar("Evaluating", enabled=show_progress, unit="B") as advance:
        for name, texts in corpora.items():
            done = sum(row.bytes for row in rows) // len(tallies)
            rows += _measure(tallies, storable(name), texts, float(renyi_order), advance, done)
    inequality = {
        tally.name: gini([row.tokens / row.bytes for row in rows if row.tokenizer == tally.name]) for tally in tallies
    }
    return Evaluation(
        rows=tuple(rows),
        gini=inequality if len(corpora) > 1 else {},
        renyi_order=float(renyi_order),
        samples=(_sample(tallies, sample),),
    )


def _check_arguments(tokenizers: Mapping[str, Tokenizer], corpora: Mapping[str, Iterable[str]]) -> None:
    for what, named in (("tokenizers", tokenizers), ("corpora", corpora)):
        if not named:
            raise InvalidValueError(f"evaluate: {what} is empty; give at least one, with its name")
        if wrong := [name for name in named if not isinstance(name, str)]:
            raise InvalidTypeError(f"evaluate: the keys of {what} must be names, not {wrong[0]!r:.60}")
    for name, tokenizer in tokenizers.items():
        if not isinstance(tokenizer, Tokenizer):
            raise InvalidTypeError(
                f"evaluate: {quoted(name)} must be a Tokenizer, not {tokenizer!r:.60}; lexigraft.load reads one"
            )
    for name, texts in corpora.items():
        try:
            check_texts(texts)
        except InvalidTypeError as error:
            raise InvalidTypeError(f"evaluate: the corpus {quoted(name)}: {error}") from None


def _measure(
    tallies: Sequence[Tally],
    corpus: str,
    texts: Iterable[str],
    renyi_order: float,
    advance: Callable[[int], object],
    done: int,
) -> list[Measures]:
    """A row for each tokenizer. `done` bytes of other corpora have been read before."""
    documents = size = words = 0
    round_trips = [0] * len(tallies)
    for tally in tallies:
        tally.counts[:] = 0
    for batch in _batches(corpus, texts):
        for at, tally in enumerate(tallies):
            round_trips[at] += _round_trips(tally.tokenizer, batch, *tally.add(batch, corpus))
        documents, size = documents + len(batch), size + len("".join(batch).encode())
        words += sum(len(text.split()) for text in batch)
        advance(done + size)
    if not size:
        raise InvalidValueError(f"the corpus {quoted(corpus)} has no text to evaluate the tokenizers on")
    return [
        Measures(
            tokenizer=tally.name,
            corpus=corpus,
            vocab_size=len(tally.vocab),
            documents=documents,
            bytes=size,
            words=words,
            tokens=tally.tokens,
            bytes_per_token=_ratio(size, tally.tokens),
            tokens_per_word=_ratio(tally.tokens, words),
            unknown_rate=_ratio(tally.unknown, tally.tokens),
            byte_fallback_rate=_ratio(tally.fallback_bytes, tally.tokens),
            round_trip_rate=exact / documents,
            vocabulary_use=_ratio(int(np.count_nonzero(tally.counts)), len(tally.vocab)),
            renyi_efficiency=renyi_efficiency(tally.counts, len(tally.vocab), renyi_order),
        )
        for tally, exact in zip(tallies, round_trips, strict=True)
    ]


def _batches(corpus: str, texts: Iterable[str]) -> Iterator[list[str]]:
    try:
        yield from (
            batch for _, batch in batches(texts.running_text() if isinstance(texts, Corpus) else texts, BATCH_CHARS)
        )
    except InvalidTypeError as error:
        raise InvalidTypeError(f"evaluate: the corpus {quoted(corpus)}: {error}") from None


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


def _round_trips(tokenizer: Tokenizer, texts: list[str], ids: NDArray[np.uint32], lengths: NDArray[np.int64]) -> int:
    """How many of the texts are exactly what their ids decode to."""
    rows = [ids[start:end] for start, end in pairwise([0, *np.cumsum(lengths).tolist()])]
    return sum(map(str.__eq__, texts, tokenizer.decode_batch(rows, skip_special_tokens=False)))


def _sample(tallies: Sequence[Tally], text: str) -> Sample:
    def tokens(tokenizer: Tokenizer) -> tuple[str, ...]:
        return tuple(readable(tokenizer, at) for at in tokenizer.encode(text, add_special_tokens=False, seed=0).ids)

    return Sample(text, {tally.name: tokens(tally.tokenizer) for tally in tallies})


def renyi_efficiency(counts: NDArray[np.int64], vocab_size: int, order: float) -> float:
    """The Rényi entropy of the tokens' frequencies, as a share of the most that the vocabulary allows.

    >>> round(renyi_efficiency(np.array([5, 5, 0, 0]), 4, 2.5), 6)
    0.5
    """
    shares = counts[counts > 0] / max(int(counts.sum()), 1)
    if len(shares) < 2:
        return 0.0
    if order == 1:
        return float(-(shares * np.log(shares)).sum()) / math.log(vocab_size)
    top = float(shares.max())  # taken out of the sum, which a high order would round to zero
    entropy = (order * math.log(top) + math.log(((shares / top) ** order).sum())) / (1 - order)
    return entropy / math.log(vocab_size)


def gini(costs: Sequence[float]) -> float:
    """Half the mean difference between two of the costs, as a share of the mean cost.

    >>> gini([1, 3])
    0.25
    """
    differences = sum(abs(one - other) for one in costs for other in costs)
    return differences / (2 * len(costs) * sum(costs)) if any(costs) else 0.0
