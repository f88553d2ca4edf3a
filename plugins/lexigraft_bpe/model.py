"""The BPE model as a tokenizer sees it: it encodes, is saved and checked, and can change its vocabulary.

The operations are imported when they are called, which keeps loading a tokenizer quick.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from attrs import evolve

from lexigraft import InvalidValueError
from lexigraft.plugin import Fields, PreTokenizer, Vocab, listed, quoted
from lexigraft_bpe import schema
from lexigraft_bpe.encoder import BpeEncoder
from lexigraft_bpe.spelling import absent_bytes

if TYPE_CHECKING:
    from lexigraft import WordCounts
    from lexigraft.plugin import Extension, Folding, Pruning


class BPE(BpeEncoder):
    """Starts from the characters of a word, and joins neighbours in the order of `merges`.

    >>> model = BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")])
    >>> model.tokenize("aab")
    [(0, 0, 1), (2, 1, 3)]
    """

    heeds_places = True
    """`extend` makes no token that stands in only one of `Extension.places`."""

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        return cls(**schema.read_arguments(fields))

    def to_fields(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in schema.OPTIONS}
        ties = {"tied_merges": self.merges.ties} if self.merges.ties else {}
        return options | ties | {"vocab": self.vocab.by_id(), "merges": self.merges.pairs()}

    def caveats(self) -> Iterator[str]:
        """Describe what other libraries will do differently with the saved model."""
        if count := sum(end - start for start, end in self.merges.ties):
            yield (
                f"{count} merges share a rank with others, as pieces with equal scores do in SentencePiece. Other "
                "libraries ignore model.tied_merges and may give other ids; export a .model file for SentencePiece"
            )

    def splitter(self) -> PreTokenizer | None:
        """A pre-tokenizer that cuts only where no merge can apply, so that long texts encode faster; or None."""
        from lexigraft_bpe.splitting import safe_cuts

        if "_splitter" not in vars(self):
            vars(self)["_splitter"] = safe_cuts(self)
        splitter: PreTokenizer | None = vars(self)["_splitter"]
        return splitter

    def problems(self) -> Iterator[str]:
        """Describe the faults that did not stop the model from loading, such as a missing unknown token."""
        if self.unk_token is not None and self.unk_token not in self.vocab:
            yield self._missing_unknown()
        if self.byte_fallback and (absent := absent_bytes(self.vocab)):
            yield f"byte_fallback is on, but model.vocab lacks {listed(absent)}"
        if len(self.merges.ranks) < len(self.merges):
            last = set({triple[:2]: at for at, triple in enumerate(self.merges.triples())}.values())
            repeated = (" ".join(pair) for at, pair in enumerate(self.merges) if at not in last)
            yield f"model.merges repeats {listed(repeated)}; only the last of each counts"
        prefix = self._markers.prefix
        if prefix and (bare := [" ".join(pair) for pair in self.merges if not pair[1].startswith(prefix)]):
            yield f"the second token of the merges {listed(bare)} lacks the prefix {quoted(prefix)}"

    def explain_split(self, word: str, show: Callable[[str], str]) -> Iterator[tuple[list[str], str]]:
        """The tokens of a word at the start and after each merge, for `lexigraft inspect`. Dropout is left out."""
        if self.ignore_merges and word in self.vocab:
            yield [word], "the whole word is a token, so the merges are ignored"
            return
        ids, ranks = [symbol[0] for symbol in self._symbols(self._markers.mark(word))], self.merges.ranks

        def tokens() -> list[str]:
            return [self.vocab.token(token_id) or "" for token_id in ids]

        yield tokens(), "before any merge"
        while merges := [(ranks[pair], at) for at in range(len(ids) - 1) if (pair := (ids[at], ids[at + 1])) in ranks]:
            (rank, made), at = min(merges, key=lambda merge: (merge[0][0], merge[1]))
            left, right = tokens()[at : at + 2]
            ids[at : at + 2] = [made]
            yield tokens(), f"merge {rank:,} joins {show(left)} and {show(right)}"

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Return a model in which some tokens have new names. Tokens that encoding relies on cannot be renamed."""
        present = [token for token in names if token in self.vocab and names[token] != token]
        joined = frozenset(self.merges.ids) if present else frozenset()
        if own := [token for token in present if self.builds(token) or self.vocab[token] in joined]:
            raise InvalidValueError(
                f"cannot rename {listed(own)}: BPE spells text with characters, bytes and the tokens of its merges, "
                "so only added and unused tokens can take other names"
            )
        vocab = Vocab({names.get(token, token): token_id for token, token_id in self.vocab.items()})
        unk_token = None if self.unk_token is None else names.get(self.unk_token, self.unk_token)
        return evolve(self, vocab=vocab, unk_token=unk_token)

    def extend(self, words: "WordCounts", job: "Extension") -> Self:
        """Return a model with more merges, learned from the words."""
        from lexigraft_bpe.extension import extend

        return extend(self, words, job)

    def fold(self, words: Sequence[str], job: "Folding") -> Self:
        """Return a model with more merges, which make one token of each word."""
        from lexigraft_bpe.folding import fold

        return fold(self, words, job)

    def prune(self, words: "WordCounts", job: "Pruning") -> Self:
        """Return a model without the tokens that the words need least."""
        from lexigraft_bpe.pruning import prune

        return prune(self, words, job)

    def without(self, tokens: Collection[str], job: "Pruning") -> Self:
        """Return a model without these tokens and those that are built from them."""
        from lexigraft_bpe.pruning import without

        return without(self, tokens, job)

    def borrow(self, tokens: Sequence[str], words: "WordCounts", job: "Extension") -> Self:
        """Return a model with more merges, which make some of the tokens of another."""
        from lexigraft_bpe.borrowing import borrow

        return borrow(self, tokens, words, job)
