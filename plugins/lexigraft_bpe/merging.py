"""The fast way to apply merges to a word, with offsets and dropout. textbook.py has the plain way."""

from collections.abc import Callable, Sequence

from lexigraft.plugin import Token
from lexigraft_bpe.merges import Ranks

_GONE = (-1, 0, 0)


def apply_merges(
    symbols: Sequence[Token],
    ranks: Ranks,
    skip: Callable[[], bool] | None = None,
    applied: list[int] | None = None,
) -> list[Token]:
    """Merge the symbols of one word, in O(n log n). Of equal pairs the leftmost goes first.

    A merge for which `skip()` is true waits until another has had its turn: that is dropout. The rank of each merge
    that is made is appended to `applied`.

    >>> apply_merges([(0, 0, 1), (0, 1, 2), (0, 2, 3)], {(0, 0): (0, 1)})
    [(1, 0, 2), (0, 2, 3)]
    """
    from heapq import heappop, heappush  # loading a tokenizer does not wait for it

    # A linked list. The extra place serves as both ends: the last, and number -1.
    tokens = [*symbols, _GONE]
    after, before = list(range(1, len(tokens) + 1)), list(range(-1, len(symbols)))
    queue: list[tuple[int, int, int]] = []
    waiting = []

    def merge_at(at: int) -> tuple[int, int] | None:
        return None if tokens[at] is _GONE else ranks.get((tokens[at][0], tokens[after[at]][0]))

    def offer(at: int) -> None:
        if merge := merge_at(at):
            heappush(queue, (merge[0], at, merge[1]))

    for at in range(len(symbols) - 1):
        offer(at)
    while queue:
        rank, at, made = entry = heappop(queue)
        if skip and skip():
            waiting.append(entry)
            continue
        while waiting:
            heappush(queue, waiting.pop())
        merge = merge_at(at)
        if merge is None or (merge[0] != rank and merge[1] != made):  # a neighbour has changed since the offer
            continue
        gone = after[at]
        tokens[at] = merge[1], min(tokens[at][1], tokens[gone][1]), max(tokens[at][2], tokens[gone][2])
        tokens[gone] = _GONE
        after[at] = after[gone]
        before[after[at]] = at
        offer(before[at])
        offer(at)
        if applied is not None:
            applied.append(rank)
    return [token for token in tokens if token is not _GONE]
