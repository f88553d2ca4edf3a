"""Choosing pieces and their scores: expectation-maximization, between rounds that drop the least useful pieces.

Training and extension both work this way. In an extension some scores are given, and the others are fitted to them.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from attrs import frozen

from lexigraft_unigram.corpus import WeightedWords
from lexigraft_unigram.corpus_statistics import MIN_PROBABILITY, CorpusStatistics, Floats, Mask
from lexigraft_unigram.scores import DECIMALS, just_above

SEEDS_PER_PIECE = 8
MIN_SEEDS = 20_000
# Beyond this many, half as many seeds for each piece will do. Only a large corpus has so many, and each more round that
# it takes to drop them reads all of it, so the time would grow faster than the text.
MANY_SEEDS = 1_000_000
# Taken off each count, as a sparse prior: exp(digamma(count)) is close to count - 1/2.
_DISCOUNT = 0.5
_MIN_COUNT = 0.1


def seed_count(wanted: int) -> int:
    """How many candidates are worth fitting to choose `wanted` from."""
    return max(MIN_SEEDS, min(SEEDS_PER_PIECE * wanted, MANY_SEEDS), SEEDS_PER_PIECE // 2 * wanted)


@frozen(kw_only=True)
class Schedule:
    shrinking_factor: float = 0.75
    n_sub_iterations: int = 2
    lowest_score: float = -math.inf
    margin: float = 0.0
    """The lead that a piece is given over the best split of its text, if its own lead is less than half of this."""


class PieceSelection:
    """Chooses among candidate pieces, and fits their scores to a corpus.

    The pieces in `given` keep their scores. Those in `required` get new scores, and are never dropped. The `candidates`
    compete for the remaining places.
    """

    def __init__(
        self, corpus: WeightedWords, given: Mapping[str, float], required: Collection[str], candidates: Sequence[str]
    ) -> None:
        self._statistics = CorpusStatistics(corpus, [*given, *required, *candidates])
        index = np.arange(len(self._statistics.pieces))
        self._is_fitted, self._is_optional = index >= len(given), index >= len(given) + len(required)
        self._scores = np.zeros(len(index))
        self._scores[: len(given)] = list(given.values())
        self._counts = self._statistics.occurrences()
        self._keep(self._is_fitted | (self._counts > 0))

    def run(self, wanted: int, schedule: Schedule, advance: Callable[[int], object]) -> list[tuple[str, float]]:
        """Return the required pieces and up to `wanted` candidates with their scores, the highest score first.

        `advance` is told how many candidates have gone.
        """
        at_first = left = int(self._is_optional.sum())
        self._maximize()
        while True:
            for _ in range(schedule.n_sub_iterations):
                self._counts = self._statistics.expected_counts(np.exp(np.minimum(self._scores, 0.0)))
                self._maximize()
            if left <= wanted:
                break
            in_use = int((self._counts[self._is_optional] >= _DISCOUNT).sum())
            left = max(wanted, min(int(left * schedule.shrinking_factor), in_use))
            self._keep(most_useful(self._is_optional, left, self._losses(), self._counts))
            advance(at_first - left)
        self._settle(schedule)
        entries = zip(self._statistics.pieces, self._scores.tolist(), self._is_fitted.tolist(), strict=True)
        return sorted(((piece, score) for piece, score, is_fitted in entries if is_fitted), key=lambda e: (-e[1], e[0]))

    def _maximize(self) -> None:
        """Score each piece by its share of all tokens.

        Given scores come from other text, where what is common here was rarer. The fitted ones are lowered by the
        mean of that difference, or else pairs of new pieces would displace single old ones.
        """
        counts = np.maximum(self._counts - _DISCOUNT, _MIN_COUNT)
        scores = np.log(np.maximum(counts / _sum(counts), MIN_PROBABILITY))
        is_given = ~self._is_fitted
        if uses := _sum(self._counts[is_given]):
            differences = np.clip(self._scores[is_given] - scores[is_given], math.log(MIN_PROBABILITY), 0.0)
            scores += _sum(self._counts[is_given] * differences) / uses
        self._scores = np.where(is_given, self._scores, scores.round(DECIMALS))

    def _losses(self) -> Floats:
        """How many more tokens the corpus would take without each piece."""
        return self._counts * (self._statistics.best_alternatives(self._scores)[1] - 1)

    def _settle(self, schedule: Schedule) -> None:
        """Raise each fitted piece's score above that of its best split into other pieces, so that it can be used.

        Raising one piece can make it part of a better split of a longer one, so this repeats until nothing changes.
        """
        rivals = np.full(len(self._scores), schedule.lowest_score)
        while True:
            rivals = np.maximum(rivals, self._statistics.best_alternatives(self._scores)[0])
            if not (
                beaten := self._is_fitted & (self._scores <= rivals + schedule.margin / 2) & np.isfinite(rivals)
            ).any():
                return
            self._scores[beaten] = [just_above(rival, schedule.margin) for rival in rivals[beaten].tolist()]

    def _keep(self, kept: Mask) -> None:
        self._statistics.keep(kept)
        self._is_fitted, self._is_optional = self._is_fitted[kept], self._is_optional[kept]
        self._scores, self._counts = self._scores[kept], self._counts[kept]


def most_useful(is_optional: Mask, count: int, losses: Floats, tie_breaks: Floats) -> Mask:
    """All pieces that are not optional, and the `count` of the others that would be missed the most."""
    optional = np.flatnonzero(is_optional)
    kept = ~is_optional
    kept[optional[np.lexsort((-tie_breaks[optional], -losses[optional]))[:count]]] = True
    return kept


def _sum(values: Floats) -> float:
    """Add the values from first to last. `numpy.sum` may use another order, and round differently, on another CPU."""
    return float(np.cumsum(values)[-1]) if len(values) else 0.0
