"""Finding the equal scores of a BPE model that a plain list of merges cannot stand for.

Among equal scores SentencePiece joins the leftmost pair, while a list has a fixed order. Many published models have
equal scores that never change the result. Those are not marked as ties, so the model stays an ordinary one.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

from lexigraft_formats.merges import Merge

_LONGEST_CHECKED_RUN = 64


def ties_that_matter(merges: Sequence[Merge], scores: Mapping[str, float]) -> list[tuple[int, int]]:
    """Return the start and the end of each run of merges with one score, if its order can change a text's tokens."""
    first_use: dict[str, int] = {}
    for at, (left, right) in enumerate(merges):
        first_use.setdefault(left, at)
        first_use.setdefault(right, at)
    ties, end = [], 0
    for _, members in groupby(merges, key=lambda merge: scores[merge[0] + merge[1]]):
        group = list(members)
        start, end = end, end + len(group)
        if len(group) == 1:
            continue
        soonest = min(first_use.get(left + right, end) for left, right in group)
        independent = soonest >= end and not _overlap(group)
        if not independent and not (soonest >= start and _builds_runs_alike(group, merges, scores)):
            ties.append((start, end))
    return ties


def _overlap(group: Sequence[Merge]) -> bool:
    """Whether a merge can lose its second token to one that is listed before it, although it stands further left."""
    lefts: set[str] = set()
    for left, right in group:
        if right in lefts:
            return True
        lefts.add(left)
    return False


def _builds_runs_alike(group: Sequence[Merge], merges: Sequence[Merge], scores: Mapping[str, float]) -> bool:
    """Whether a group only builds runs of one character, such as spaces, and the list cuts each run as scores do."""
    tokens = [left + right for left, right in group]
    chars, longest = set("".join(tokens)), max(map(len, tokens))
    if len(chars) > 1 or longest > _LONGEST_CHECKED_RUN:
        return False
    [char] = chars
    by_place = {merge: float(at) for at, merge in enumerate(merges) if not (merge[0] + merge[1]).strip(char)}
    by_score = {merge: -scores[merge[0] + merge[1]] for merge in by_place}
    return all(_merged(char * size, by_place) == _merged(char * size, by_score) for size in range(2 * longest + 3))


def _merged(text: str, ranks: Mapping[Merge, float]) -> list[str]:
    tokens = list(text)
    while possible := [(ranks[pair], at) for at, pair in enumerate(pairwise(tokens)) if pair in ranks]:
        _, at = min(possible)
        tokens[at : at + 2] = [tokens[at] + tokens[at + 1]]
    return tokens
