"""Keeping old pieces reachable: a split that has new ones must not beat an old piece on its own text."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from lexigraft import WordCounts
from lexigraft_unigram.corpus import WeightedWords
from lexigraft_unigram.corpus_statistics import CorpusStatistics
from lexigraft_unigram.lattice import LatticeBuilder, backtrack, viterbi
from lexigraft_unigram.pieces import Pieces
from lexigraft_unigram.scores import DECIMALS, MARGIN, just_above


def lower_shadowing_scores(base: Pieces, new: Mapping[str, float], lowest_score: float) -> dict[str, float]:
    """Lower the scores of new pieces that would keep an old piece from being used.

    A score is never lowered so far that the new piece itself loses to a split of its text.
    """
    scores = base.scores_within({*"".join(base.scores), *"".join(new)}) | dict(new)
    values = np.array(list(scores.values()))
    beaten = np.flatnonzero(
        CorpusStatistics(WeightedWords(WordCounts()), list(scores)).best_alternatives(values)[0] > values - MARGIN / 2
    ).tolist()
    pieces, builder = list(scores), LatticeBuilder(scores, base.unknown_score)
    for old in (pieces[at] for at in beaten):
        inside = {old[start:end] for end, edges in enumerate(builder.lattice(old), 1) for start, _ in edges}
        if (
            _best_alternative(old, {piece: base.scores[piece] for piece in inside & base.scores.keys()}, base)[0]
            > scores[old]
        ):
            continue  # it was unreachable already
        while True:
            nearby = {piece: scores[piece] for piece in inside}
            total, split = _best_alternative(old, nearby, base)
            # The longest is the rarest, so lowering it costs least.
            lower = [
                (piece, score)
                for piece in sorted(filter(new.__contains__, split), key=len, reverse=True)
                for floor in [max(lowest_score, _best_alternative(piece, nearby, base)[0])]
                if (score := _between(floor, scores[piece] + scores[old] - total)) < scores[piece] - 1e-5
            ]
            if total <= scores[old] - MARGIN / 2 or not lower:
                break
            scores.update(lower[:1])
    return {piece: scores[piece] for piece in new}


def _between(floor: float, ceiling: float) -> float:
    """A score that is safely below the ceiling, or halfway if there is little room, and above the floor in any case."""
    return max(round(ceiling - min(MARGIN, (ceiling - floor) / 2), DECIMALS), just_above(floor, 0.0))


def _best_alternative(piece: str, scores: Mapping[str, float], base: Pieces) -> tuple[float, list[str]]:
    """The best split of a piece into others: its score and its pieces."""
    others = {other: score for other, score in scores.items() if other != piece}
    total, starts = viterbi(LatticeBuilder(others, base.unknown_score).lattice(piece))
    return total, [piece[start:end] for start, end in pairwise(backtrack(starts))]
