"""From a ranking of tokens, which is all that tiktoken and SentencePiece keep, to a list of merges.

They join any two neighbours whose union is a token, best token first. Wherever a token comes about, nothing
outside it has taken part, so it was built exactly as it is when it stands alone. One merge for each token, the
last of that run, therefore gives the same result on every text, and no other split of it is ever side by side.
"""

import heapq
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from lexigraft_formats.documents import Json

Merge: TypeAlias = tuple[str, str]


def last_merge(token: str, rank: Callable[[int, int, int], float | None]) -> Merge | None:
    """Find the two parts from which BPE finally makes `token`, if it does, in O(n log n) calls of `rank`.

    `rank(start, cut, end)` is the priority of joining `token[start:cut]` and `token[cut:end]`, lowest first.
    """
    size = len(token)
    ends = list(range(1, size + 1))  # of the part that starts at each place; -1 where none starts
    starts = list(range(-1, size))  # of the part that ends at each place
    queue = [(at, cut - 1, cut, cut + 1) for cut in range(1, size) if (at := rank(cut - 1, cut, cut + 1)) is not None]
    heapq.heapify(queue)
    while queue:
        _, start, cut, end = heapq.heappop(queue)
        if ends[start] != cut or ends[cut] != end:
            continue
        if end - start == size:
            return token[:cut], token[cut:]
        ends[start], ends[cut], starts[end] = end, -1, start
        if start > 0 and (at := rank(starts[start], start, end)) is not None:
            heapq.heappush(queue, (at, starts[start], start, end))
        if end < size and (at := rank(start, end, ends[end])) is not None:
            heapq.heappush(queue, (at, start, end, ends[end]))
    return None


def merges_of_ranking(tokens: Sequence[str]) -> list[Merge]:
    """Return the merges that act as a ranking of tokens does, best first."""
    return _merges_of({token: at for at, token in enumerate(tokens)})


def merges_of_scores(scores: Mapping[str, float]) -> list[Merge]:
    """Return the merges of scored tokens, best first. Among equal scores the leftmost pair is joined first.

    That grows a run of spaces before it starts another, so among equal scores the longer token is listed first.
    """
    ordered = sorted(scores, key=lambda token: (-scores[token], -len(token)))
    return _merges_of({token: -scores[token] for token in ordered})


def _merges_of(ranks: Mapping[str, float]) -> list[Merge]:
    find = ranks.get

    def merge_of(token: str) -> Merge | None:
        return last_merge(token, lambda start, _, end: find(token[start:end]))

    return [merge for token in ranks if (merge := merge_of(token))]


def merge_ranks(model: Json) -> dict[Merge, int]:
    """Return the priority of each merge of a BPE model. Tied merges have the same one."""
    ranks = list(range(len(model["merges"])))
    for start, end in model.get("tied_merges", ()):
        ranks[start:end] = [start] * (end - start)
    pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"])
    return {(left, right): rank for rank, (left, right) in zip(ranks, pairs, strict=True)}


def tie_losses(model: Json) -> list[str]:
    """List what is lost in a format that gives each merge a rank of its own."""
    return ["merges that share a rank (tied_merges)"] if model.get("tied_merges") else []


def building_ranks(tokens: Iterable[str], ranks: Mapping[Merge, int]) -> dict[str, int]:
    """Return the tokens that some merges can build, each with the priority of the merge that finishes it."""

    def merge_of(token: str) -> Merge | None:
        return last_merge(token, lambda start, cut, end: ranks.get((token[start:cut], token[cut:end])))

    return {token: ranks[merge] for token in tokens if (merge := merge_of(token))}


def first_conflict(implied: Iterable[Merge], ranks: Mapping[Merge, int]) -> str | None:
    """Return the first token that a ranking builds from other parts than a model does, or at another time."""
    previous = 0
    for merge in implied:
        if ranks.get(merge, -1) < previous:
            return "".join(merge)
        previous = ranks[merge]
    return None
