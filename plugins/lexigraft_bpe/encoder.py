"""What BPE does to one word.

Extending, folding and pruning are written against the class here. The public `BPE` in model.py inherits from it and
calls them, so that no module has to import one that imports it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import attrs
from attrs import Converter, evolve, field
from attrs.validators import optional

from lexigraft import InvalidValueError
from lexigraft.plugin import Token, Vocab, abilities, component, must_be, native_module, quoted
from lexigraft_bpe.merges import Merges
from lexigraft_bpe.merging import apply_merges
from lexigraft_bpe.spelling import BYTE_TOKENS, Markers

if TYPE_CHECKING:
    from lexigraft_bpe import _native


def _vocab(vocab: Mapping[str, int]) -> Vocab:
    if not isinstance(vocab, Mapping):
        raise InvalidValueError(f"vocab must map tokens to ids, not be {vocab!r:.60}")
    return Vocab.of(vocab)


def _merges(merges: Iterable[Sequence[str]], model: Any) -> Merges:
    # Validators run only after every converter.
    optional(must_be(str))(model, attrs.fields(BpeEncoder).continuing_subword_prefix, model.continuing_subword_prefix)
    return Merges.of(merges, model.vocab, model.continuing_subword_prefix or "")


# Type checkers learn from this what the constructor takes.
_as_merges = cast(Callable[[Iterable[Sequence[str]]], Merges], Converter(_merges, takes_self=True))
_is_chance = must_be(
    "a number from 0 to 1", lambda value: isinstance(value, int | float) and type(value) is not bool and 0 <= value <= 1
)


@component
class BpeEncoder:
    """The vocabulary, merges and options of a BPE model, and how they encode a word."""

    vocab: Vocab = field(factory=Vocab, converter=_vocab)
    dropout: float | None = field(default=None, kw_only=True, validator=optional(_is_chance))
    """The chance that a merge is skipped at its turn."""
    unk_token: str | None = field(default=None, kw_only=True, validator=optional(must_be(str)))
    """Stands for a character that the vocabulary lacks. Without it such a character is dropped."""
    continuing_subword_prefix: str | None = field(default=None, kw_only=True)
    """Marks each token that does not start its word."""
    end_of_word_suffix: str | None = field(default=None, kw_only=True, validator=optional(must_be(str)))
    """Marks each token that ends its word."""
    fuse_unk: bool = field(default=False, kw_only=True, validator=must_be(bool))
    """Whether a run of unknown characters is one unknown token."""
    byte_fallback: bool = field(default=False, kw_only=True, validator=must_be(bool))
    """Whether an unknown character is spelt in tokens such as `<0xC3>`."""
    ignore_merges: bool = field(default=False, kw_only=True, validator=must_be(bool))
    """Whether a word that is in the vocabulary is that token, whatever the merges make of it."""
    merges: Merges = field(default=(), converter=_as_merges)  # type: ignore[assignment, misc]
    """Pairs of tokens, the first to be joined first."""

    def tokenize(self, word: str) -> list[Token]:
        """The tokens of a word, without dropout."""
        if self.ignore_merges and word and word in self.vocab:
            return [(self.vocab[word], 0, len(word))]
        return apply_merges(self._symbols(self._markers.mark(word)), self.merges.ranks)

    @property
    def samples(self) -> bool:
        return bool(self.dropout)

    def sample(self, word: str, seed: int) -> list[Token]:
        """The tokens of a word with dropout, under which `ignore_merges` does not apply."""
        if not (chance := self.dropout):
            return self.tokenize(word)
        draw = abilities.Random(seed).uniform
        return apply_merges(self._symbols(self._markers.mark(word)), self.merges.ranks, lambda: draw() < chance)

    def _symbols(self, chars: Iterable[str]) -> list[Token]:
        """Turn the characters of a word into the tokens that merging starts from."""
        vocab = self.vocab.as_dict()
        symbols: list[Token] = []
        # As in `tokenizers`, an unknown token is held back until the next known character, even past byte tokens.
        unknown: list[Token] = []
        for at, char in enumerate(chars):
            if char in vocab:
                symbols += *unknown, (vocab[char], at, at + 1)
                unknown = []
            elif self.byte_fallback and all(BYTE_TOKENS[byte] in vocab for byte in char.encode()):
                symbols += [(vocab[BYTE_TOKENS[byte]], at, at + 1) for byte in char.encode()]
            elif unknown and self.fuse_unk:
                unknown = [(unknown[0][0], unknown[0][1], at + 1)]
            elif self.unk_token is not None:
                if self.unk_token not in vocab:
                    raise InvalidValueError(f"cannot encode {quoted(char)}: {self._missing_unknown()}")
                symbols += unknown
                unknown = [(vocab[self.unk_token], at, at + 1)]
        return symbols + unknown

    def _missing_unknown(self) -> str:
        return f"the unknown token {quoted(self.unk_token or '')} is not in model.vocab; add it there"

    @cached_property
    def _markers(self) -> Markers:
        return Markers(self.continuing_subword_prefix or "", self.end_of_word_suffix or "")

    @cached_property
    def _stand_ins(self) -> tuple[str, ...]:
        """The tokens whose names are not the text that they stand for: the unknown token and the bytes."""
        return self.unk_token or "", *(BYTE_TOKENS if self.byte_fallback else ())

    def _merges_show_neighbours(self) -> bool:
        """Whether the merges tell which characters can meet. For that, each must join tokens that are their text."""
        stand_ins = self.vocab.among(["", *self._stand_ins])
        return not (self.vocab.shared_ids() or self.merges.involve(stand_ins.values()))

    def kernel(self) -> object:
        encoder = self._encoder
        return encoder.kernel(self.dropout or 0.0) if encoder else None

    def byte_kernel(self, alphabet: str) -> tuple[object, bytes, bytes, bytes] | None:
        """`kernel` for words that are still bytes, with the first tokens that are whole words; or None."""
        is_plain = type(self).kernel is BpeEncoder.kernel and len(self.vocab) == self.vocab.row_count
        if not (is_plain and self._encoder and max(alphabet) < "\u0800"):
            return None
        # Later tokens are too rare to repay the time, which is more where the merges must show that they build each.
        return self._encoder.byte_kernel(alphabet.encode(), 1 << 17 if self.ignore_merges else 1 << 16)

    @cached_property
    def _encoder(self) -> "_native.Encoder | None":
        """The C++ version of `tokenize`, or None if it is not built or cannot run this model."""
        if not native_module("lexigraft_bpe"):
            return None
        from lexigraft_bpe import _native

        if len(self.merges) > _native.MAX_MERGES:
            return None
        encoder = _native.Encoder(
            self.vocab.capsule(),
            self.merges.ids,
            self.merges.ties,
            *self._markers,
            self.unk_token,
            self.fuse_unk,
            self.byte_fallback,
            self.ignore_merges,
            bool(self.vocab.shared_ids()),
        )
        return None if self.merges.ties and not encoder.merges_plainly() else encoder

    def spell(self, token: str) -> list[int]:
        """Encode the text of a token. Its prefix and suffix, if any, say where in a word that text stands."""
        whole = [self.vocab[token]] if token in self.vocab else None
        fallback = self.byte_fallback and token in BYTE_TOKENS
        if whole and (self.ignore_merges or fallback or token == self.unk_token):
            return whole
        if not any(self._markers) and self._encoder and (ids := self._encoder.ids(token.encode())) is not None:
            return list(ids)
        spellings = [
            [token_id for token_id, _, _ in apply_merges(self._symbols(chars), self.merges.ranks)]
            for chars in self._markers.readings(token)
        ]
        return whole if whole and whole in spellings else spellings[0]

    def builds(self, token: str) -> bool:
        """Whether an entry is a character, a byte, or the result of a merge."""
        return token in self.vocab and (
            self._markers.is_character(token)
            or (self.byte_fallback and token in BYTE_TOKENS)
            or self.vocab[token] in self.merges.made
        )

    def with_vocab(self, vocab: Mapping[str, int]) -> Self:
        """Return a model with the same merges, whose tokens have the ids that `vocab` gives them."""
        return self if vocab is self.vocab else evolve(self, vocab=vocab)


ModelT = TypeVar("ModelT", bound=BpeEncoder)
"""An operation returns a model of the class that it was given."""
