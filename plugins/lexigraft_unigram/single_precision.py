"""The best split as SentencePiece finds it, with sums in single precision that run on from word to word.

Between two splits whose scores are equal or nearly so, rounding decides, and the rounding depends on the sum so far.
"""

import math
import struct

from lexigraft_unigram.lattice import Lattice

_FLOAT = struct.Struct("<f")
_RESTART_BEYOND = 100_000.0
# No trainer gives a larger score, and with this bound no sum overflows.
_LARGEST_SCORE = 1e30


def _rounded(number: float) -> float:
    return float(_FLOAT.unpack(_FLOAT.pack(number))[0])


def single(score: float) -> float:
    """The nearest score in single precision."""
    return _rounded(max(-_LARGEST_SCORE, min(score, _LARGEST_SCORE)))


def viterbi_after(lattice: Lattice[float], state: int) -> tuple[int, list[int]]:
    """Like `viterbi`, for scores that are `single`. `state` and the first result are the bits of a sum.

    A sum that has grown large starts again from zero, and every split that is under way there is shifted with it.
    """
    best, shifts, starts = [_FLOAT.unpack(state.to_bytes(4, "little"))[0]], [0.0], [0]
    for edges in lattice:
        top, top_start = -math.inf, edges[0][0]
        shifted_to = top_start
        for start, score in edges:
            for shift in filter(None, shifts[shifted_to + 1 : start + 1]):
                top = _rounded(top - shift)
            shifted_to = start
            if (total := _rounded(score + best[start])) > top:
                top, top_start = total, start
        shifts.append(top if abs(top) > _RESTART_BEYOND else 0.0)
        best.append(top - shifts[-1])
        starts.append(top_start)
    return int.from_bytes(_FLOAT.pack(best[-1]), "little"), starts
