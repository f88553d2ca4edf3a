"""Making pieces of given words."""

import math
from collections.abc import Sequence

from lexigraft import InvalidValueError
from lexigraft.plugin import listed
from lexigraft_unigram.lattice import LatticeBuilder, viterbi
from lexigraft_unigram.pieces import Pieces
from lexigraft_unigram.scores import just_above


def folded_pieces(base: Pieces, words: Sequence[str]) -> list[tuple[str, float]]:
    """The words that are not pieces yet, in their order, each with a score just above that of its present split.

    So a new piece stands in for that very sequence of tokens, and takes no character from its neighbours.
    """
    scores = dict(base.scores)
    new = [word for word in dict.fromkeys(words) if word not in scores]
    # A word competes only with shorter ones. Until its turn it scores -inf, which is the same as being absent.
    scores |= dict.fromkeys((word for word in new if len(word) > 1), -math.inf)
    scores |= dict.fromkeys((word for word in new if len(word) == 1), base.lowest)
    builder = LatticeBuilder(scores, base.unknown_score)
    for word in sorted(new, key=len):
        if len(word) > 1:
            scores[word] = just_above(viterbi(builder.lattice(word))[0])
    if beaten := [word for word in words if word in base.scores and viterbi(builder.lattice(word))[1][-1]]:
        raise InvalidValueError(
            f"cannot fold {listed(beaten)}: the model has such a piece already, but scores a split of it higher, and "
            "folding changes no score; leave the word out, or make it an added token"
        )
    return [(word, scores[word]) for word in new]
