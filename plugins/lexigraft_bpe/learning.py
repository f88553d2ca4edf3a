"""The loop that training and extension share: merge the most frequent pair, again and again."""

from array import array
from collections.abc import Callable, Collection, Container, Iterator, Mapping, MutableMapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from lexigraft import WordCounts
from lexigraft.plugin import Vocab, limits
from lexigraft_bpe.encoder import BpeEncoder
from lexigraft_bpe.pairs import MAX_SYMBOLS, MAX_TOTAL, index_pairs
from lexigraft_bpe.segments import Segments
from lexigraft_bpe.spelling import Markers

_SURELY_SHORT = limits.MAX_TOKEN_BYTES // 4


class BestPairs(Protocol):
    """Says which pair to merge next. `PairIndex` is the usual one, which gives the most frequent."""

    def pop(self) -> tuple[int, int, int] | None: ...

    def merge(self) -> None: ...


Indexer: TypeAlias = Callable[[BpeEncoder, WordCounts, Mapping[int, str]], BestPairs]
"""Takes the model that spells the words, the words, and the token of each symbol, which grows with every merge."""


class MergeRule(NamedTuple):
    """Which merges may be made. The text of a token is the token without its markers."""

    markers: Markers
    fixed: Collection[int]
    """The symbols that join no other."""
    forbidden: Collection[str]
    longest: int | None
    """The most characters in the text of a token."""
    accepts: Callable[[str], bool] | None
    """Any other test of that text."""

    def allows(self, left: int, right: int, token: str) -> bool:
        if left in self.fixed or right in self.fixed or token in self.forbidden:
            return False
        text = self.markers.strip(token)
        return len(text) <= (self.longest or len(text)) and (not self.accepts or self.accepts(text))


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


class Learned(NamedTuple):
    ids: "array[int]"
    """For each merge, its two symbols and the new one."""
    counts: Sequence[int]
    tokens: Vocab
    """The alphabet and then the new tokens, numbered from 0."""


def take_merges(
    index: BestPairs,
    names: MutableMapping[int, str],
    vocab: Vocab,
    alphabet: list[str],
    count: int,
    rule: MergeRule,
    *,
    min_frequency: int,
    keep: Segments | None = None,
    advance: Callable[[int], object],
) -> Learned:
    """The first `count` of `best_merges`. The symbols are those of `vocab` and then `alphabet`; none is made again."""
    first_symbol = vocab.id_limit + len(alphabet)
    if hasattr(index, "take_merges"):  # the native index runs this loop itself
        from lexigraft_bpe import _native

        longest = min(rule.longest or MAX_SYMBOLS, MAX_SYMBOLS)
        merged, counts, text, starts = index.take_merges(
            vocab.capsule(),
            alphabet,
            min(count, MAX_SYMBOLS),
            _native.MergeRule(*rule.markers, list(rule.fixed), list(rule.forbidden), longest, rule.accepts),
            min(min_frequency, MAX_TOTAL),
            limits.MAX_TOKEN_BYTES,
            index_pairs(keep, first_symbol) if keep else None,
            advance,
        )
        return Learned(array("I", merged), array("Q", counts), Vocab.from_packed(text, starts))
    rule = rule._replace(forbidden={*rule.forbidden, *alphabet})
    merges = best_merges(
        index,
        names,
        first_symbol,
        prefix=rule.markers.prefix,
        taken=vocab,
        min_frequency=min_frequency,
        allows=rule.allows,
        keep=keep,
    )
    ids, frequencies, tokens = array("I"), [], list(alphabet)
    for done, (frequency, left, right, token) in zip(range(count), merges, strict=False):
        ids.extend((left, right, first_symbol + done))
        frequencies.append(frequency)
        tokens.append(token)
        advance(done)
    return Learned(ids, frequencies, Vocab.from_rows(tokens))
