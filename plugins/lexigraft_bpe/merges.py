"""The ordered list of merges, held as ids."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, compress
from typing import Any, TypeAlias, overload

from attrs import define, evolve

from lexigraft import InvalidValueError
from lexigraft.plugin import Vocab, native_module, quoted

Pair: TypeAlias = tuple[str, str]
Ranks: TypeAlias = dict[tuple[int, int], tuple[int, int]]
"""For two ids that merge: the rank of the merge, and the id that it makes."""


class MergeError(InvalidValueError):
    """A merge does not fit the vocabulary. The message starts with its place in the list."""


@define(eq=False, repr=False)
class Merges(Sequence[Pair]):
    """Pairs of tokens, in order of rank. Strings are made only when someone asks for them.

    `ids` has three numbers for each merge: the left token, the right token, and the token that they make.
    """

    ids: "array[int]"
    vocab: Vocab
    prefix: str
    _pairs: Sequence[Pair] | None = None
    ties: tuple[tuple[int, int], ...] = ()
    """The start and the end of each run of merges that share one rank, as equal scores do in SentencePiece."""

    @classmethod
    def of(cls, merges: Iterable[Sequence[str]], vocab: Vocab, prefix: str) -> "Merges":
        """Check merges against a vocabulary. Each is a pair, or two tokens with a space between them."""
        if isinstance(merges, Merges) and merges.prefix == prefix and (moved := merges._moved_to(vocab)) is not None:
            return moved
        if isinstance(merges, str | bytes) or not isinstance(merges, Iterable):
            raise MergeError(f"merges must be a list of pairs of tokens, not {merges!r:.60}")
        known = vocab.as_dict()
        ids, pairs = array("I"), []
        for at, merge in enumerate(merges):
            if isinstance(merge, str) and merge.startswith("#version"):
                continue
            left, right = _pair(merge, at)
            try:
                ids.extend((known[left], known[right], known[left + _unprefixed(right, prefix, at)]))
            except KeyError as error:
                raise MergeError(
                    f"merges[{at}] joins {quoted(left)} and {quoted(right)}, "
                    f"but {quoted(error.args[0])} is not in model.vocab"
                ) from None
            pairs.append((left, right))
        return cls(ids, vocab, prefix, pairs, merges.ties if isinstance(merges, Merges) else ())

    def tied(self, ties: Iterable[tuple[int, int]]) -> "Merges":
        """The same merges, in which each given run shares one rank. Among those, the leftmost pair is joined first."""
        runs, done = tuple(ties), 0
        for at, (start, end) in enumerate(runs):
            if not done <= start <= end <= len(self):
                raise MergeError(
                    f"tied_merges[{at}] is [{start}, {end}], but the runs must be in order, must not overlap, "
                    f"and must lie within the {len(self)} merges"
                )
            done = end
        return evolve(self, ties=tuple((start, end) for start, end in runs if end - start > 1))

    def select(self, stays: Sequence[bool], vocab: Vocab) -> "Merges":
        """Keep the merges for which `stays` is true. Their tokens must have kept their ids in `vocab`."""
        if vocab.shared_ids():  # then ids do not tell which tokens the merges name
            kept = Merges.of(list(compress(self, stays)), vocab, self.prefix)
        else:
            ids = array("I", (part for triple in compress(self.triples(), stays) for part in triple))
            kept = Merges(ids, vocab, self.prefix)
        places = [0, *accumulate(stays)]
        return kept.tied((places[start], places[end]) for start, end in self.ties)

    def _moved_to(self, vocab: Vocab) -> "Merges | None":
        """The same merges under the ids of `vocab`, if that can be done without strings."""
        if vocab is self.vocab:
            return self
        if not native_module("lexigraft_bpe") or self.vocab.shared_ids() or vocab.shared_ids():
            return None
        from lexigraft_bpe import _native

        ids = _native.renumber(self.ids, self.vocab.capsule(), vocab.capsule())
        return None if ids is None else Merges(array("I", ids), vocab, self.prefix, self._pairs, self.ties)

    def plus(self, ids: Iterable[int], vocab: Vocab) -> "Merges":
        """Append merges. `vocab` may have new tokens, but every old token must have kept its id."""
        more = Merges(array("I", ids), vocab, self.prefix)
        if self.vocab.shared_ids():  # then ids do not tell which tokens the old merges name
            return Merges.of([*self, *more], vocab, self.prefix).tied(self.ties)
        return Merges(self.ids + more.ids, vocab, self.prefix, ties=self.ties)

    def triples(self) -> Iterator[tuple[int, int, int]]:
        return zip(self.ids[0::3], self.ids[1::3], self.ids[2::3], strict=True)

    @cached_property
    def ranks(self) -> Ranks:
        """The rank and the result of each pair of ids that merges. If a merge is listed twice, the later one counts."""
        ranks = list(range(len(self)))
        for start, end in self.ties:
            ranks[start:end] = [start] * (end - start)
        return {(left, right): (rank, made) for rank, (left, right, made) in zip(ranks, self.triples(), strict=True)}

    @cached_property
    def made(self) -> frozenset[int]:
        """The ids that some merge makes."""
        return frozenset(self.ids[2::3])

    @cached_property
    def boundary_counts(self) -> dict[str, int]:
        """Count the merges by the two characters that they bring together, such as "ow" for ("lo", "w")."""
        if native_module("lexigraft_bpe") and not self.vocab.shared_ids():  # the kernel knows merges only by their ids
            from lexigraft_bpe import _native

            return _native.count_seams(self.ids, self.vocab.capsule())
        return Counter(left[-1] + right[0] for left, right in self if left and right)

    def involve(self, ids: Iterable[int]) -> bool:
        """Whether a merge takes or makes any of these tokens."""
        if native_module("lexigraft_bpe"):
            from lexigraft_bpe import _native

            return _native.involve(self.ids, self.vocab.capsule(), list(ids))
        return not frozenset(ids).isdisjoint(self.ids)

    def pairs(self) -> Sequence[Pair]:
        if self._pairs is None:
            tokens, ids = self.vocab.rows()
            name = dict(zip(ids, tokens, strict=True)).__getitem__
            self._pairs = list(zip(map(name, self.ids[0::3]), map(name, self.ids[1::3]), strict=True))
        return self._pairs

    @overload
    def __getitem__(self, index: int) -> Pair: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Pair]: ...
    def __getitem__(self, index: int | slice) -> Pair | Sequence[Pair]:
        return self.pairs()[index]

    def __iter__(self) -> Iterator[Pair]:
        return iter(self.pairs())

    def __len__(self) -> int:
        return len(self.ids) // 3

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Merges | list | tuple) or len(self) != len(other):
            return False
        return self is other or (self.ties == (other.ties if isinstance(other, Merges) else ()) and [*self] == [*other])

    def __hash__(self) -> int:
        return len(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Merges, (self.ids, self.vocab, self.prefix, self._pairs if self.vocab.shared_ids() else None, self.ties)

    def __repr__(self) -> str:
        return f"Merges({len(self)} pairs)"


def _pair(merge: object, at: int) -> Pair:
    match merge.split(" ") if isinstance(merge, str) else merge:
        case [str() as left, str() as right]:
            return left, right
    raise MergeError(f'merges[{at}] is {merge!r:.60}, not two tokens; write it as ["a", "b"] or "a b"')


def _unprefixed(right: str, prefix: str, at: int) -> str:
    """Remove the prefix. Like `tokenizers`, this removes as many bytes even from a token that lacks the prefix."""
    if right.startswith(prefix):
        return right[len(prefix) :]
    encoded, size = right.encode(), len(prefix.encode())
    if size > len(encoded) or (size < len(encoded) and encoded[size] & 0xC0 == 0x80):
        raise MergeError(f"merges[{at}] ends in {quoted(right)}, which lacks the prefix {quoted(prefix)}")
    return encoded[size:].decode()
