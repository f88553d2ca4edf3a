"""The lattice of a word, which is the graph of all its splits into pieces, and how to choose a path through it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Generic, TypeAlias, TypeVar

from lexigraft.plugin import abilities

T = TypeVar("T")

Lattice: TypeAlias = Iterable[Sequence[tuple[int, T]]]
"""For each character of a word, the pieces that end with it, longest first: where each starts, and its label."""

Path: TypeAlias = list[int]
"""The boundaries of a split, from 0 to the word's length."""


class LatticeBuilder(Generic[T]):
    """Finds pieces in words. A character that is not a piece gets the label `unknown`, so a split always exists."""

    def __init__(self, labels: Mapping[str, T], unknown: T) -> None:
        self.labels, self.unknown = labels, unknown
        sizes = defaultdict(set)
        for piece in labels:
            sizes[piece[-1]].add(len(piece))
        self._sizes = {last: sorted(some, reverse=True) for last, some in sizes.items()}

    def lattice(self, word: str) -> Iterator[list[tuple[int, T]]]:
        for end, char in enumerate(word, 1):
            edges = [
                (end - size, label)
                for size in self._sizes.get(char, ())
                if size <= end and (label := self.labels.get(word[end - size : end])) is not None
            ]
            yield edges if char in self.labels else [*edges, (end - 1, self.unknown)]


def viterbi(lattice: Lattice[float]) -> tuple[float, list[int]]:
    """The highest sum of scores, and for each position where the last piece of the best split up to it starts.

    Of equal sums, the one with the longest last piece wins. O(edges).
    """
    best, starts = [0.0], [0]
    for edges in lattice:
        top, top_start = -math.inf, edges[0][0]
        for start, score in edges:
            if score + best[start] > top:
                top, top_start = score + best[start], start
        best.append(top)
        starts.append(top_start)
    return best[-1], starts


def backtrack(starts: Sequence[int]) -> Path:
    path = [len(starts) - 1]
    while path[-1]:
        path.append(starts[path[-1]])
    return path[::-1]


def best_paths(lattice: Lattice[float], count: int) -> list[tuple[float, Path]]:
    """The `count` best splits with their scores: Viterbi that keeps so many at each position. O(edges * count)."""
    import heapq  # loading a tokenizer does not wait for it

    ranked = [[(0.0, 0, 0)]]  # a sum, the start of the last piece, and the rank there of what precedes it
    for edges in lattice:
        ways = [(score + way[0], start, rank) for start, score in edges for rank, way in enumerate(ranked[start])]
        ranked.append(heapq.nlargest(count, ways, key=lambda way: way[0]))
    paths = []
    for total, start, rank in ranked[-1]:
        path = [len(ranked) - 1]
        while path[-1]:
            path.append(start)
            _, start, rank = ranked[start][rank]
        paths.append((total, path[::-1]))
    return paths


def sample_path(lattice: Lattice[float], alpha: float, seed: int) -> Path:
    """A split drawn with odds exp(alpha * its score). O(edges).

    Each position draws its last piece as the candidates come, in proportion to all the splits that end in each.
    """
    seeds = abilities.Random(seed)
    log_sums, starts = [0.0], [0]
    for edges in lattice:
        random = abilities.Random(seeds.bits())
        chosen, score = edges[0]
        log_sum = alpha * score + log_sums[chosen]
        for start, score in edges[1:]:
            log_odds = alpha * score + log_sums[start]
            log_sum = max(log_sum, log_odds) + math.log1p(math.exp(-abs(log_sum - log_odds)))
            if random.uniform() < math.exp(log_odds - log_sum):
                chosen = start
        log_sums.append(log_sum)
        starts.append(chosen)
    return backtrack(starts)


def sample_among(paths: Sequence[tuple[float, Path]], alpha: float, seed: int) -> Path:
    """One of `best_paths`, drawn with odds exp(alpha * its score)."""
    bounds = list(accumulate(math.exp(alpha * (score - paths[0][0])) for score, _ in paths))
    point = abilities.Random(seed).uniform() * bounds[-1]
    return paths[sum(bound <= point for bound in bounds[:-1])][1]
