"""Making pieces of given words."""

from collections.abc import Sequence

import numpy as np

from lexigraft import InvalidValueError, WordCounts
from lexigraft.plugin import listed
from lexigraft_unigram.corpus import Corpus
from lexigraft_unigram.corpus_statistics import CorpusStatistics
from lexigraft_unigram.pieces import Pieces
from lexigraft_unigram.scores import just_above


def folded_pieces(base: Pieces, words: Sequence[str]) -> list[tuple[str, float]]:
    """The words that are not pieces yet, in their order, each with a score just above that of its present split.

    So a new piece stands in for that very sequence of tokens, and takes no character from its neighbours.
    """
    new = [word for word in dict.fromkeys(words) if word not in base.scores]
    # Until it has been scored a word has -inf, which is the same as being absent.
    given = base.scores_within(set("".join(words))) | {word: -np.inf if word[1:] else base.lowest for word in new}
    places = {piece: at for at, piece in enumerate(given)}
    statistics, scores = CorpusStatistics(Corpus(WordCounts()), list(given)), np.array(list(given.values()))
    # A word may be part of the best split of a longer one, so this repeats until no best split changes.
    is_open, rivals = np.isinf(scores), np.full(len(scores), -np.inf)
    while True:
        before, rivals = rivals, statistics.best_alternatives(scores)[0]
        if not (changed := is_open & (rivals != before)).any():
            break
        scores[changed] = list(map(just_above, rivals[changed].tolist()))
    if beaten := [word for word in words if word in base.scores and rivals[places[word]] > base.scores[word]]:
        raise InvalidValueError(
            f"cannot fold {listed(beaten)}: the model has such a piece already, but scores a split of it higher, and "
            "folding changes no score; leave the word out, or make it an added token"
        )
    return list(zip(new, scores[[places[word] for word in new]].tolist(), strict=True))
