"""Choosing the vocabulary that a model is to get."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, Final, NamedTuple

import lexigraft
from lexigraft import LexigraftWarning, Tokenizer
from lexigraft.plugin import counted
from lexigraft_editing import add_terms
from lexigraft_transformers.calibration import costs
from lexigraft_transformers.calibration.passages import SetAside

NUMBERS: Final = [f"{space}{number:0{width}}" for space in ("", " ") for width in (1, 2) for number in range(10**width)]
"""A model has learned arithmetic with the tokens that numbers have, so no new token may join digits."""


class Request(NamedTuple):
    """The options of `adapt` that are about the vocabulary."""

    start: Tokenizer
    new_tokens: int
    superwords: int
    terms: Iterable[str] | None
    remove: int | None
    vocab_size: int | None
    keep_tokens: Iterable[str]


class Choice(NamedTuple):
    tokenizer: Tokenizer
    learned: set[str]
    """The new tokens that nobody asked for by name, and that may still be left out."""
    left_out: list[str]
    notes: list[str]


def choose(request: Request, texts: SetAside, keep: Iterable[str] | None, show_progress: bool) -> Choice:
    """Prune, add the terms, and learn new tokens, in that order."""
    new, notes, left_out = request.start, [], []
    terms = None if request.terms is None else list(request.terms)
    remove = request.remove
    if request.vocab_size is not None:
        size = (new if terms is None else add_terms(new, terms, report=lambda done: None)).get_vocab_size()
        remove = max(0, size + request.new_tokens - request.vocab_size)
    if remove:
        options: dict[str, Any] = {"keep": keep, "keep_tokens": request.keep_tokens, "show_progress": show_progress}
        new = lexigraft.prune(new, chain(texts, terms or ()), remove, **options)
    if terms is not None:
        reports: list[Any] = []
        new = add_terms(new, terms, report=reports.append)
        left_out += reports[0].left_out
        notes += [f"{counted(len(left_out), 'term')} could not become one token."] * bool(left_out)
    before, fewest = new.get_vocab(), costs.fewest_examples(texts.least_bytes)
    if request.new_tokens:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "the texts gave only", LexigraftWarning)
            new = lexigraft.extend(
                new,
                texts,
                request.new_tokens,
                superwords=request.superwords,
                keep=chain(keep or (), NUMBERS),
                min_frequency=fewest,
                show_progress=show_progress,
            )
    learned = new.get_vocab().keys() - before.keys()
    if len(learned) < request.new_tokens:
        notes.append(
            f"Only {len(learned):,} of the {request.new_tokens:,} tokens that were asked for stand in the corpus "
            f"at least {fewest} times, and so can be trained well. More text would give more."
        )
    return Choice(new, learned, left_out, notes)


def with_a_superword(tokenizer: Tokenizer) -> Tokenizer:
    """A trial of what superwords do to the stages, which the tokenizer class of some models cannot follow."""
    with warnings.catch_warnings(action="ignore", category=LexigraftWarning):
        return lexigraft.extend(tokenizer, ["a a a a"] * 9, 1, superwords=1, min_frequency=1, show_progress=False)


def without(tokenizer: Tokenizer, tokens: Sequence[str]) -> Tokenizer:
    """The tokenizer less those of the tokens that no token which stays is built from."""
    reports: list[Any] = []
    smaller = lexigraft.remove(tokenizer, tokens, report=reports.append)
    if not (dependent := reports[0].dependent):
        return smaller
    stem = tokenizer.spelling.stem
    leaves = [token for token in tokens if not any(stem(token) in stem(other) for other in dependent)]
    return without(tokenizer, leaves) if 0 < len(leaves) < len(tokens) else tokenizer
