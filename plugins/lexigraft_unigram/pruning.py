"""Removing the pieces that a corpus needs least. The others keep their scores."""

from collections.abc import Collection

import numpy as np

from lexigraft import WordCounts
from lexigraft.plugin import Pruning
from lexigraft_text import rank_by_relevance
from lexigraft_unigram.corpus import WeightedWords
from lexigraft_unigram.corpus_statistics import CorpusStatistics
from lexigraft_unigram.fitting import most_useful
from lexigraft_unigram.pieces import Pieces
from lexigraft_unigram.scores import is_symbol

# Losses are reckoned one piece at a time, so they are renewed whenever this share of the pieces in use has gone.
_STEP = 0.1


def least_useful(base: Pieces, words: WordCounts, job: Pruning, controls: Collection[str | None]) -> set[str]:
    """`job.remove` pieces: those that the corpus never uses, least relevant first, then those that save it least."""
    removable = {piece for piece in base.scores if len(piece) > 1 and not is_symbol(piece, base.scores[piece])}
    removable.difference_update(job.reserved, controls)
    job.require(len(removable))
    corpus = WeightedWords(words)
    given = base.scores_within({*corpus.alphabet(), *"".join(base.scores)})
    statistics = CorpusStatistics(corpus, sorted(given))
    scores = np.array([given[piece] for piece in statistics.pieces])
    is_optional = np.array([piece in removable for piece in statistics.pieces], bool)
    by_score = sorted(removable, key=lambda piece: (-base.scores[piece], piece))
    places = {by_score[at]: place for place, at in enumerate(rank_by_relevance(by_score, words, job.respelling))}
    relevance = -np.array([places.get(piece, 0) for piece in statistics.pieces], np.float64)

    left, wanted = len(removable), max(0, len(removable) - job.remove)
    with job.progress("Dropping pieces", job.remove) as advance:
        while left > wanted:
            counts = statistics.best_counts(scores)
            in_use = int((counts[is_optional] > 0).sum())
            left = max(wanted, min(in_use, int(left * (1 - _STEP))))
            kept = most_useful(is_optional, left, counts * (statistics.best_alternatives(scores)[1] - 1), relevance)
            statistics.keep(kept)
            scores, is_optional, relevance = scores[kept], is_optional[kept], relevance[kept]
            advance(len(removable) - left)
    return removable.difference(statistics.pieces)
