"""What a step learns from: corpora and saved word counts, each with a weight, or a list of words in a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

from attrs import field, frozen

import lexigraft
from lexigraft import Corpus, InvalidValueError, WordCounts
from lexigraft.plugin import StepContext, listed, warn
from lexigraft_workflows.config.inputs import CorpusTable
from lexigraft_workflows.config.problems import ConfigError, blame


def _above_zero(table: object, key: object, weight: float) -> None:
    if not weight > 0:
        raise InvalidValueError(f"a weight must be above 0, not {weight:g}")


@frozen
class WeightedCorpusTable(CorpusTable):
    """Files, folders or globs, how to read them, and how many times each of their words counts."""

    weight: float = field(default=1, validator=_above_zero)


@frozen
class WeightedCounts:
    """A file of word counts, and a number to multiply them by."""

    path: Path
    weight: float = field(default=1, validator=_above_zero)


class Mixture(list[tuple[Corpus, float]]):
    """Corpora, each with its weight."""


MixtureKey: TypeAlias = str | list[str | WeightedCorpusTable] | WeightedCorpusTable
"""How a pipeline file writes a `Mixture`."""
Counts: TypeAlias = Path | WeightedCounts | Sequence[Path | WeightedCounts]


def _each(counts: Counts) -> list[WeightedCounts]:
    given = counts if isinstance(counts, Sequence) else [counts]
    return [entry if isinstance(entry, WeightedCounts) else WeightedCounts(entry) for entry in given]


def check_sources(corpora: Mixture | None, counts: Counts, context: StepContext) -> None:
    if not (corpora or counts):
        raise ConfigError.at("corpus", "this key is required, unless counts is given")
    with blame("corpus"):
        for corpus, _ in corpora or ():
            context.will_read(corpus)
    with blame("counts"):
        for entry in _each(counts):
            context.will_read(entry.path, kind="word counts")


def texts_or_counts(
    tokenizer: Any, corpora: Mixture | None, counts: Counts, context: StepContext, **options: Any
) -> Corpus | WordCounts | None:
    """A lone corpus with no weight is handed on as it is. Anything else is counted here, with the `options`."""
    if not (corpora or counts):
        return None
    if corpora and len(corpora) == 1 and corpora[0][1] == 1 and not counts:
        return corpora[0][0]
    options |= {"executor": context.executor, "show_progress": context.show_progress}
    parts = [(WordCounts.load(entry.path), entry.weight) for entry in _each(counts)]
    parts += [(lexigraft.count_words(tokenizer, corpus, **options), weight) for corpus, weight in corpora or ()]
    first, *others = (words if weight == 1 else words * weight for words, weight in parts)
    return sum(others, first)


def read_list(file: Corpus | None) -> list[str]:
    """The tokens or words of a file, which has one in each document."""
    lines = [] if file is None else list(file)
    if padded := [line for line in lines if line.strip() and line[-1].isspace()]:
        warn(f"the white space at the end of {listed(padded)} is dropped; to keep it, give the token itself")
    return [line.rstrip() or line for line in lines]
