"""How the gain grows with the number of tokens added, estimated from one pass over the texts."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Final

_POINTS: Final = 20
_LONGEST: Final = 32


def saving_curve(parts: Sequence[Sequence[int]], counts: Sequence[int]) -> list[tuple[int, float]]:
    """For some numbers k from 0 to all: the share of the whole saving that the first k added tokens would bring.

    Added token number i stands for the old ids `parts[i]`, and occurs `counts[i]` times. With only the first k, its
    place would be taken by the fewest of those and of the old tokens that cover its parts.

    >>> saving_curve([(1, 2), (1, 2, 3)], [1, 1])
    [(0, 0.0), (1, 0.6666666666666666), (2, 1.0)]
    """
    ranks = {tuple(ids): rank for rank, ids in reversed(list(enumerate(parts)))}
    savings = [0] * len(parts)
    for rank, (ids, count) in enumerate(zip(parts, counts, strict=True)):
        if count and len(ids) > 1:
            for helper, saved in _savings(tuple(ids), rank, ranks).items():
                savings[helper] += saved * count
    totals = list(accumulate(savings, initial=0))
    # The curve is steepest at the start, so the points crowd there.
    cuts = sorted({round(len(parts) * (at / _POINTS) ** 2) for at in range(_POINTS + 1)})
    return [(cut, totals[cut] / totals[-1]) for cut in cuts] if totals[-1] else []


def _savings(ids: tuple[int, ...], rank: int, ranks: Mapping[tuple[int, ...], int]) -> dict[int, int]:
    """By how many pieces each added token, as it arrives, shortens `ids`."""
    size = len(ids)
    spans = [
        (end, start, helper)
        for end in range(2, size + 1 if size <= _LONGEST else 0)
        for start in range(end - 1)
        if (helper := ranks.get(ids[start:end], rank)) < rank
    ]
    savings, pieces = {}, size
    for newest in sorted({helper for _, _, helper in spans}):
        saved = [0] * (size + 1)  # the most that can be saved before each position
        for end, start, helper in spans:
            if helper <= newest and (better := saved[start] + end - start - 1) > saved[end]:
                saved[end:] = [better] * (size + 1 - end)
        savings[newest], pieces = pieces - (size - saved[-1]), size - saved[-1]
    return savings | {rank: pieces - 1}
