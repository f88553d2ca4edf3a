"""How often each piece is used in a corpus. These are all the passes that training makes over the text."""

from collections.abc import Iterator, Sequence
from itertools import compress, pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from lexigraft_unigram.corpus import WeightedWords
from lexigraft_unigram.lattice import Lattice, LatticeBuilder, backtrack, viterbi

Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
_Edges: TypeAlias = list[list[tuple[int, int]]]

MIN_PROBABILITY = 2.0**-64
# Forward sums stay within this factor of 1, so that a long word does not underflow.
_RANGE = 2.0**256


class CorpusStatistics:
    """Where each piece occurs in a corpus. Every character of the corpus and of the pieces must be a piece itself.

    Arrays have an entry for each of `pieces`, and counts are in occurrences. A pass takes O(edges).
    """

    def __init__(self, corpus: WeightedWords, pieces: Sequence[str]) -> None:
        self.pieces, self._unit = list(pieces), corpus.unit
        self._passes = corpus.native.lattices(self.pieces) if corpus.native else _Passes(corpus, self.pieces)

    def occurrences(self) -> Floats:
        """How often each piece is a substring."""
        return self._counts(self._passes.occurrences())

    def expected_counts(self, probabilities: Floats) -> Floats:
        """How often each piece is used, if a split is as likely as the product of its pieces' probabilities."""
        return self._counts(self._passes.expected_counts(np.clip(probabilities, MIN_PROBABILITY, 1.0)))

    def best_counts(self, scores: Floats) -> Floats:
        """How often each piece is used in the best splits."""
        return self._counts(self._passes.best_counts(scores))

    def best_alternatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """For each piece, the score and the length of its best split into others; -inf and 1 for a character."""
        totals, lengths = self._passes.detours(scores)
        return np.asarray(totals, np.float64), np.asarray(lengths, np.float64)

    def keep(self, kept: Mask) -> None:
        """Forget the other pieces. A character may go only if nothing that is left has it."""
        self.pieces = list(compress(self.pieces, kept.tolist()))
        self._passes.keep(kept)

    def _counts(self, weights: Sequence[int] | NDArray[np.uint64]) -> Floats:
        return np.asarray(weights, np.uint64).astype(np.float64) / self._unit


class _Passes:
    """The Python version of native/lattices.hpp. Both add floats in the same order, so their results are equal."""

    def __init__(self, corpus: WeightedWords, pieces: Sequence[str]) -> None:
        builder = LatticeBuilder({piece: index for index, piece in enumerate(pieces)}, -1)
        self._words = [(list(builder.lattice(word)), weight) for word, weight in corpus]
        self._pieces = [list(builder.lattice(piece)) for piece in pieces]
        self._longest = max(map(len, pieces), default=0)

    def occurrences(self) -> list[int]:
        counts = [0] * len(self._pieces)
        for lattice, weight in self._words:
            for edges in lattice:
                for _, piece in edges:
                    counts[piece] += weight
        return counts

    def expected_counts(self, probabilities: Floats) -> list[int]:
        """The forward-backward algorithm. Going back, each position shares out the chance that a split stops there."""
        counts, chances = [0] * len(self._pieces), probabilities.tolist()
        for lattice, weight in self._words:
            flow = [0.0] * len(lattice) + [float(weight)]
            for end, total, terms in reversed(list(self._forward(lattice, chances))):
                scale = flow[end] / total
                for start, piece, term in reversed(terms):
                    flow[start] += term * scale
                    counts[piece] += int(term * scale)
        return counts

    def _forward(
        self, lattice: _Edges, chances: list[float]
    ) -> Iterator[tuple[int, float, list[tuple[int, int, float]]]]:
        """The forward pass, rescaled where needed so that a long word does not underflow.

        For each position it yields the probability of the text up to there, and what each piece that ends there adds to
        it.
        """
        sums = [1.0]
        for end, edges in enumerate(lattice, 1):
            terms, total = [], 0.0
            for start, piece in edges:
                terms.append((start, piece, term := sums[start] * chances[piece]))
                total += term
            sums.append(total)
            if not 1 / _RANGE < total < _RANGE:
                for at in range(max(0, end - self._longest), end + 1):
                    sums[at] = min(sums[at] / total, _RANGE * _RANGE)
            yield end, total, terms

    def best_counts(self, scores: Floats) -> list[int]:
        counts, values = [0] * len(self._pieces), scores.tolist()
        for lattice, weight in self._words:
            for start, end in pairwise(backtrack(viterbi(_scored(lattice, values))[1])):
                counts[dict(lattice[end - 1])[start]] += weight
        return counts

    def detours(self, scores: Floats) -> tuple[list[float], list[int]]:
        totals, lengths, values = [], [], scores.tolist()
        for *rest, (_itself, *last) in self._pieces:
            total, starts = viterbi(_scored([*rest, last], values)) if rest else (-np.inf, [0, 0])
            totals.append(total)
            lengths.append(len(backtrack(starts)) - 1)
        return totals, lengths

    def keep(self, kept: Mask) -> None:
        index = np.where(kept, np.cumsum(kept) - 1, -1).tolist()

        def thinned(lattice: _Edges) -> _Edges:
            return [[(start, index[piece]) for start, piece in edges if index[piece] >= 0] for edges in lattice]

        self._words = [(thinned(lattice), weight) for lattice, weight in self._words]
        self._pieces = [thinned(lattice) for lattice in compress(self._pieces, kept.tolist())]


def _scored(lattice: _Edges, scores: list[float]) -> Lattice[float]:
    return ([(start, scores[piece]) for start, piece in edges] for edges in lattice)
