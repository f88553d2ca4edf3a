"""Making pieces of given words."""

from collections.abc import Sequence

import numpy as np

from lexigraft import InvalidValueError, WordCounts
from lexigraft.plugin import listed
from lexigraft_unigram.corpus import WeightedWords
from lexigraft_unigram.corpus_statistics import CorpusStatistics, Floats
from lexigraft_unigram.lattice import LatticeBuilder
from lexigraft_unigram.pieces import Pieces
from lexigraft_unigram.scores import MARGIN, just_above


def folded_pieces(base: Pieces, words: Sequence[str]) -> list[tuple[str, float]]:
    """The words that are not pieces yet, in their order, each with a score just above that of its present split.

    So a new piece stands in for that very sequence of tokens, and takes no character from its neighbours.
    """
    new = [word for word in dict.fromkeys(words) if word not in base.scores]
    # Until it has been scored a word has -inf, which is the same as being absent.
    given = base.scores_within({*"".join(base.scores), *"".join(new)})
    given |= {word: -np.inf if len(word) > 1 else base.lowest for word in new}
    places = {piece: at for at, piece in enumerate(given)}
    statistics, unscored = CorpusStatistics(WeightedWords(WordCounts()), list(given)), np.array(list(given.values()))
    margins, at_first = np.full(len(given), MARGIN), statistics.best_alternatives(unscored)[0]
    scores, rivals = _scored(statistics, unscored, at_first, margins)

    # An old piece may have led its own splits by less than the margins of the new pieces in it. Then they get less.
    threatened = np.flatnonzero((unscored >= at_first) & (rivals > np.maximum(at_first, unscored - MARGIN / 2)))
    if threatened.size:
        builder = LatticeBuilder({word: places[word] for word in new if len(word) > 1}, -1)
        for old in threatened.tolist():
            inside = [at for edges in builder.lattice(statistics.pieces[old]) for _, at in edges if at >= 0]
            margins[inside] = np.minimum(margins[inside], (unscored[old] - at_first[old]) / (len(inside) + 1))
        scores, rivals = _scored(statistics, unscored, at_first, margins)
    if beaten := [word for word in words if word in base.scores and rivals[places[word]] > base.scores[word]]:
        raise InvalidValueError(
            f"cannot fold {listed(beaten)}: the model has such a piece already, but scores a split of it higher, and "
            "folding changes no score; leave the word out, or make it an added token"
        )
    return list(zip(new, scores[[places[word] for word in new]].tolist(), strict=True))


def _scored(statistics: CorpusStatistics, unscored: Floats, rivals: Floats, margins: Floats) -> tuple[Floats, Floats]:
    """The scores, with each -inf raised above the piece's best split, and the scores of those splits.

    A new piece may be part of the best split of a longer one, so this repeats until no best split changes.
    """
    scores = unscored.copy()
    changed = is_new = np.isinf(unscored)
    while changed.any():
        scores[changed] = list(map(just_above, rivals[changed].tolist(), margins[changed].tolist()))
        before, rivals = rivals, statistics.best_alternatives(scores)[0]
        changed = is_new & (rivals != before)
    return scores, rivals
