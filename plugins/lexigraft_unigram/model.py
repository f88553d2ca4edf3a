"""What Unigram does to one word: of all its splits into pieces, take the one whose scores have the highest sum."""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Self

from attrs import evolve, field, fields
from attrs.validators import optional

from lexigraft import InvalidValueError, WordCounts
from lexigraft.plugin import (
    Extension,
    Fields,
    Folding,
    Pruning,
    Token,
    Vocab,
    component,
    listed,
    must_be,
    native_module,
    quoted,
)
from lexigraft_unigram.lattice import LatticeBuilder, Path, backtrack, best_paths, sample_among, sample_path, viterbi
from lexigraft_unigram.pieces import UNKNOWN_PENALTY, UNTRAINED, Pieces, as_pieces
from lexigraft_unigram.single_precision import single, viterbi_after

BYTE_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))

_MAX_NBEST_SIZE = 1024
_few = must_be(f"at most {_MAX_NBEST_SIZE}", lambda size: size <= _MAX_NBEST_SIZE)
_exponent = must_be(
    "a finite number of at least 0",
    lambda value: type(value) is not bool and isinstance(value, int | float) and 0 <= value <= sys.float_info.max,
)


@component
class Unigram:
    """A list of (piece, score) pairs, in which a piece's place is its id. Without one, the model has only "<unk>".

    >>> model = Unigram([("<unk>", 0.0), ("a", -2.0), ("b", -2.0), ("ab", -3.0)], unk_id=0)
    >>> model.tokenize("abaxy")
    [(3, 0, 2), (1, 2, 3), (0, 3, 5)]
    """

    _pieces: Pieces = field(alias="vocab", default=None, converter=as_pieces)
    unk_id: int | None = field(default=None, validator=optional(must_be(int)))
    """The token for a run of characters that no piece spells. Without one they are an error."""
    byte_fallback: bool = field(default=False, validator=must_be(bool))
    """Whether such a run is spelled with the pieces "<0x00>" to "<0xFF>" instead. It needs an `unk_id` too."""
    alpha: float | None = field(default=None, validator=optional(_exponent))
    """If it is above 0, a split is sampled, with a probability proportional to exp(alpha * its score)."""
    nbest_size: int | None = field(default=None, validator=optional([must_be(int), _few]))
    """If it is above 0, sampling chooses only among this many of the best splits."""
    single_precision: bool = field(default=False, validator=must_be(bool))
    """Whether scores are summed as SentencePiece does, and not as `tokenizers` does. That decides only near ties."""

    keeps_unknown_text: ClassVar[bool] = True
    heeds_places: ClassVar[bool] = True

    def __attrs_post_init__(self) -> None:
        if self._pieces is UNTRAINED and self.unk_id is None:
            object.__setattr__(self, "unk_id", 0)
        if self.unk_id is not None and self.unk_token is None:
            raise InvalidValueError(f"unk_id is {self.unk_id}, but none of the {len(self.vocab)} pieces has that id")

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(type(self))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in ({"single_precision": False} | state).items():  # the pickles of version 0.1 lack it
            object.__setattr__(self, name, value)

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        is_untrained = fields.strict and "vocab" not in fields
        pieces = None if is_untrained else Pieces.read(fields)
        has_gaps = fields.get("gaps", int, 0)
        return fields.construct(cls, vocab=pieces.without_gaps() if pieces and has_gaps else pieces)

    def to_fields(self) -> dict[str, Any]:
        our_own = {"alpha": self.alpha, "nbest_size": self.nbest_size, "gaps": self._pieces.gaps or None}
        our_own["single_precision"] = self.single_precision or None
        standard = {"unk_id": self.unk_id, "vocab": self._pieces.to_json(), "byte_fallback": self.byte_fallback}
        return standard | {key: value for key, value in our_own.items() if value is not None}

    def caveats(self) -> Iterator[str]:
        if self.single_precision:
            yield (
                "this Unigram model settles ties between splits as SentencePiece does. Other libraries ignore "
                "model.single_precision and may settle them otherwise; export a .model file for SentencePiece, or "
                "load the .model file with single_precision=False to get their ids"
            )

    @property
    def vocab(self) -> Vocab:
        return self._pieces.vocab

    @property
    def pieces(self) -> list[tuple[str, float]]:
        """Each piece with its score, in order of id."""
        return self._pieces.entries()

    def with_exact_scores(self) -> Self:
        """This model with the nearest float for each score, which the JSON parser of `tokenizers` can miss.

        That library has such scores if Python gave them to it, as the tokenizer classes of transformers do. They are
        saved in digits that every parser reads alike.
        """
        pieces = self._pieces.exact()
        return self if pieces is self._pieces else evolve(self, vocab=pieces)

    @property
    def unk_token(self) -> str | None:
        return None if self.unk_id is None else self.vocab.token(self.unk_id)

    @property
    def samples(self) -> bool:
        return bool(self.alpha)

    def tokenize(self, word: str) -> list[Token]:
        """The tokens of the best split."""
        if self.single_precision:
            return self.tokenize_after(word, 0)[0]
        return self._best_tokens(word, viterbi(self._builder.lattice(word))[1])

    @property
    def carries(self) -> bool:
        return self.single_precision and not self.samples

    def tokenize_after(self, word: str, state: int) -> tuple[list[Token], int]:
        """The tokens of the best split in single precision. `state` stands for the sum over the words before."""
        state, starts = viterbi_after(self._single_builder.lattice(word), state)
        return self._best_tokens(word, starts), state

    def _best_tokens(self, word: str, starts: Sequence[int]) -> list[Token]:
        if self.unk_id is None:  # As in `tokenizers`, the best split of every prefix must do without it.
            for end, char in enumerate(word, 1):
                if starts[end] == end - 1 and char not in self._pieces.scores:
                    raise _no_unknown_token(char)
        return self._tokens(word, backtrack(starts))

    def nbest(self, word: str, n: int) -> list[tuple[list[Token], float]]:
        """The `n` best splits, or all if there are fewer, each with its score. The best comes first."""
        if type(n) is not int or n < 1:
            raise InvalidValueError(f"n must be a whole number of at least 1, not {n!r}")
        return [(self._tokens(word, path), score) for score, path in best_paths(self._builder.lattice(word), n)]

    def sample(self, word: str, seed: int) -> list[Token]:
        """The tokens of a split drawn as `alpha` and `nbest_size` say. The same seed draws the same one."""
        if not self.alpha:
            return self.tokenize(word)
        lattice = self._builder.lattice(word)
        if self.nbest_size:
            return self._tokens(word, sample_among(best_paths(lattice, self.nbest_size), self.alpha, seed))
        return self._tokens(word, sample_path(lattice, self.alpha, seed))

    @cached_property
    def _builder(self) -> LatticeBuilder[float]:
        return LatticeBuilder(self._pieces.scores, self._pieces.unknown_score)

    @cached_property
    def _single_builder(self) -> LatticeBuilder[float]:
        scores = {piece: single(score) for piece, score in self._pieces.scores.items()}
        return LatticeBuilder(scores, single(single(self._pieces.lowest) - UNKNOWN_PENALTY))

    def _tokens(self, word: str, path: Path) -> list[Token]:
        ids = self.vocab.as_dict()
        spans: list[tuple[int, int]] = []
        was_unknown = False
        for start, end in pairwise(path):
            is_unknown = ids.get(word[start:end], self.unk_id) == self.unk_id
            spans.append((spans.pop()[0] if is_unknown and was_unknown else start, end))
            was_unknown = is_unknown
        return [(token_id, start, end) for start, end in spans for token_id in self._ids(word[start:end])]

    def _ids(self, text: str) -> list[int]:
        """The ids for a piece, or for a run of unknown text."""
        ids = self.vocab.as_dict()
        if text in ids:
            return [ids[text]]
        if self.unk_id is None:
            raise _no_unknown_token(text)
        if self.byte_fallback and all(BYTE_TOKENS[byte] in ids for byte in text.encode()):
            return [ids[BYTE_TOKENS[byte]] for byte in text.encode()]
        return [self.unk_id]

    def kernel(self) -> object | None:
        return self._kernel if native_module("lexigraft_unigram") and not (self.samples and self.nbest_size) else None

    @cached_property
    def _kernel(self) -> object:
        from lexigraft_unigram import _native

        return _native.model(
            self.vocab.capsule(), self._pieces.packed, self.unk_id, self.byte_fallback, self.alpha or 0.0, self.carries
        )

    def with_vocab(self, vocab: Mapping[str, int]) -> Self:
        """The same model under other ids. Entries that it did not have get its lowest score."""
        if vocab is self.vocab:
            return self
        pieces, unk_token = self._pieces.renumbered(vocab), self.unk_token
        if unk_token is not None and (self.unk_id is None or pieces.vocab.token(self.unk_id) != unk_token):
            return evolve(self, vocab=pieces, unk_id=vocab.get(unk_token))
        return evolve(self, vocab=pieces)

    def renamed(self, names: Mapping[str, str]) -> Self:
        return evolve(self, vocab=self._pieces.renamed(names))

    def builds(self, token: str) -> bool:
        """Whether an entry is the model's own. Added tokens that are only stored here have the lowest score."""
        if token not in self._pieces.scores:
            return False
        is_byte = self.byte_fallback and token in BYTE_TOKENS
        return len(token) == 1 or is_byte or self._pieces.scores[token] > self._pieces.lowest

    def spell(self, token: str) -> Sequence[int]:
        if self.byte_fallback and token in self.vocab and token in BYTE_TOKENS:
            return [self.vocab[token]]
        return [token_id for token_id, _, _ in self.tokenize(token)]

    def explain_split(self, word: str, show: Callable[[str], str]) -> Iterator[tuple[list[str], str]]:
        """The three best splits of a word with their scores, for `lexigraft inspect`."""
        for place, (tokens, total) in enumerate(self.nbest(word, 3), 1):
            pieces = [self.vocab.token(token_id) or "" for token_id, _, _ in tokens]
            remark = f"{'the best path' if place == 1 else f'path {place}'} scores {total:.2f}"
            if "".join(pieces) != word:
                remark += ", with a penalty for each character that is no piece"
            elif len(pieces) > 1:
                remark += f" ({' '.join(f'{self._pieces.scores[piece]:+.2f}' for piece in pieces)})"
            yield pieces, remark

    def problems(self) -> Iterator[str]:
        if repeated := [piece for piece, at in zip(*self.vocab.rows(), strict=True) if self.vocab[piece] != at]:
            yield f"the vocabulary repeats {listed(dict.fromkeys(repeated))}; only the last id of each is ever produced"
        if self.byte_fallback and self.unk_id is None:
            yield "byte_fallback is on, but it works only with an unk_id"
        if self.byte_fallback and (missing := [token for token in BYTE_TOKENS if token not in self.vocab]):
            yield f"byte_fallback is on, but the vocabulary lacks {listed(missing)}"

    def __repr__(self) -> str:
        sampling = f", alpha={self.alpha}, nbest_size={self.nbest_size}" if self.samples else ""
        return f"Unigram({len(self.vocab)} pieces, unk_id={self.unk_id}, byte_fallback={self.byte_fallback}{sampling})"

    # These import on demand, because loading a model should not load numpy.

    def extend(self, words: WordCounts, job: Extension) -> Self:
        from lexigraft_unigram.extension import new_pieces

        return evolve(self, vocab=self._pieces.plus(new_pieces(self._pieces, words, job), job.ids))

    def fold(self, words: Sequence[str], job: Folding) -> Self:
        from lexigraft_unigram.folding import folded_pieces

        # With its characters, a word is also known where it does not stand alone, as after a bracket.
        characters = sorted(char for char in set("".join(words)) if not self._spells(char) and char not in job.reserved)
        entries = folded_pieces(self._pieces, [*words, *characters])
        return evolve(self, vocab=self._pieces.plus(entries, range(job.first_id, job.first_id + len(entries))))

    def borrow(self, tokens: Sequence[str], words: WordCounts, job: Extension) -> Self:
        """Pieces that the words have are chosen and scored as in an extension. The others are folded in."""
        from lexigraft_unigram.extension import new_pieces
        from lexigraft_unigram.folding import folded_pieces

        fitted = new_pieces(self._pieces, words, job, tokens) if words else []
        pieces, ids = self._pieces.plus(fitted, job.ids), job.ids[len(fitted) :]
        rest: dict[str, None] = {}
        for token in tokens:
            if len(rest) == len(ids):
                break
            # Its characters come with it, as in folding.
            new = {piece: None for piece in (*token, token) if piece not in pieces.scores and piece not in rest}
            if len(rest) + len(new) <= len(ids) and job.reserved.isdisjoint(new):
                rest |= new
        return evolve(self, vocab=pieces.plus(folded_pieces(pieces, list(rest)), ids))

    def prune(self, words: WordCounts, job: Pruning) -> Self:
        from lexigraft_unigram.pruning import least_useful

        return self._less(least_useful(self._pieces, words, job, {self.unk_token, *BYTE_TOKENS}), job)

    def without(self, tokens: Collection[str], job: Pruning) -> Self:
        """A piece goes if its characters can spell it, and a character outside ASCII if its bytes can."""
        spare = set(tokens).difference(job.reserved, BYTE_TOKENS, [self.unk_token])
        characters = {char for char in spare if len(char) == 1 and not char.isascii() and self._has_bytes(char)}
        longer = (piece for piece in spare if piece[1:] and all(map(self._spells, piece)))
        return self._less(characters.union(longer), job)

    def _less(self, gone: set[str], job: Pruning) -> Self:
        model = self.with_vocab({piece: piece_id for piece, piece_id in self.vocab.items() if piece not in gone})
        if not self.single_precision:
            return model
        # SentencePiece scores unknown text by the lowest piece of text, so no other entry may be left below that.
        controls = {self.unk_token, *(BYTE_TOKENS if self.byte_fallback else ())}
        controls.update(token for token in job.reserved if not self.builds(token))
        return evolve(model, vocab=model._pieces.raised(controls))

    def _spells(self, char: str) -> bool:
        return char in self.vocab or self._has_bytes(char)

    def _has_bytes(self, char: str) -> bool:
        return (
            self.byte_fallback and self.unk_id is not None and all(BYTE_TOKENS[b] in self.vocab for b in char.encode())
        )


def _no_unknown_token(text: str) -> InvalidValueError:
    return InvalidValueError(
        f"the Unigram model has no piece for {quoted(text)}, and no unk_id to give it; "
        "set unk_id, or train with an unk_token or with byte_fallback"
    )
