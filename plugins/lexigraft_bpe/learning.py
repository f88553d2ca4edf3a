"""The loop that training and extension share: merge the most frequent pair, again and again."""

from array import array
from collections.abc import Callable, Collection, Container, Iterator, Mapping, MutableMapping
from typing import Protocol, TypeAlias

from lexigraft import WordCounts
from lexigraft.plugin import Vocab, limits
from lexigraft_bpe.encoder import BpeEncoder
from lexigraft_bpe.pairs import MAX_SYMBOLS, MAX_TOTAL, index_pairs
from lexigraft_bpe.segments import Segments, segment

_SURELY_SHORT = limits.MAX_TOKEN_BYTES // 4


class BestPairs(Protocol):
    """Says which pair to merge next. `PairIndex` is the usual one, which gives the most frequent."""

    def pop(self) -> tuple[int, int, int] | None: ...

    def merge(self) -> None: ...


Indexer: TypeAlias = Callable[[BpeEncoder, WordCounts, Mapping[int, str]], BestPairs]
"""Takes the model that spells the words, the words, and the token of each symbol, which grows with every merge."""


def index_by_frequency(model: BpeEncoder, words: WordCounts, names: Mapping[int, str]) -> BestPairs:
    return index_pairs(segment(model, words), model.vocab.id_limit)


def best_merges(
    index: BestPairs,
    names: MutableMapping[int, str],
    next_symbol: int,
    *,
    prefix: str,
    taken: Container[str],
    min_frequency: int,
    allows: Callable[[int, int, str], bool] | None = None,
    keep: Segments | None = None,
) -> Iterator[tuple[int, int, int, str]]:
    """Yield the count, the two symbols and the new token of each merge, in the order that `index` gives.

    The new tokens are the symbols from `next_symbol` on, and are entered in `names`. A pair is passed over if its token
    is `taken` or was made before, if `allows(left, right, token)` is false, or if it occurs in a word of `keep`.
    """
    kept = index_pairs(keep, next_symbol) if keep else None
    del keep  # the index has its own copy
    made = set()
    for count, left, right in iter(index.pop, None):
        if count < min_frequency:
            return
        if prefix and not names[right].startswith(prefix):  # a file could not hold this merge
            continue
        token = names[left] + names[right].removeprefix(prefix)
        if token in made or token in taken or (kept and kept.has(left, right)):
            continue
        if allows and not allows(left, right, token):
            continue
        if len(token) > _SURELY_SHORT and len(token.encode()) > limits.MAX_TOKEN_BYTES:
            continue
        made.add(token)
        names[next_symbol] = token
        next_symbol += 1
        yield count, left, right, token
        index.merge()


def take_merges(
    index: BestPairs,
    names: dict[int, str],
    count: int,
    *,
    prefix: str,
    taken: Collection[str],
    min_frequency: int,
    allows: Callable[[int, int, str], bool] | None,
    advance: Callable[[int], object],
) -> tuple["array[int]", Vocab]:
    """The first `count` of `best_merges`, each as its two symbols and the new one, and the tokens of all the symbols.

    `names` has the symbols from 0 on, and none of its tokens is made again.
    """
    tokens = list(names.values())
    if hasattr(index, "take_merges"):  # the native index runs this loop itself
        count, min_frequency = min(count, MAX_SYMBOLS), min(min_frequency, MAX_TOTAL)
        merged, text, starts = index.take_merges(
            tokens, count, prefix, list(taken), min_frequency, limits.MAX_TOKEN_BYTES, allows, advance
        )
        return array("I", merged), Vocab.from_packed(text, starts)
    merges = best_merges(
        index, names, len(names), prefix=prefix, taken={*taken, *tokens}, min_frequency=min_frequency, allows=allows
    )
    ids = array("I")
    for done, (_, left, right, token) in zip(range(count), merges, strict=False):
        ids.extend((left, right, len(tokens)))
        tokens.append(token)
        advance(done)
    return ids, Vocab.from_rows(tokens)
