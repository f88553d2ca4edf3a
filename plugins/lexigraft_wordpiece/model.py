"""What WordPiece does to one word, and its part of tokenizer.json."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

from attrs import evolve, field

from lexigraft import InvalidValueError, WordCounts
from lexigraft.plugin import (
    Extension,
    Fields,
    Folding,
    Pruning,
    Token,
    Vocab,
    component,
    limits,
    listed,
    must_be,
    native_module,
    quoted,
)
from lexigraft_wordpiece.matching import GreedySplitter


@component
class WordPiece:
    """Cuts a word into the longest tokens that fit, left to right. Tokens inside a word start with the prefix.

    A word that cannot be cut to its end, or has more than `max_input_chars_per_word` characters, is one `unk_token`.

    >>> model = WordPiece({"[UNK]": 0, "un": 1, "##able": 2})
    >>> model.tokenize("unable"), model.tokenize("unfit")
    ([(1, 0, 2), (2, 2, 6)], [(0, 0, 5)])
    """

    vocab: Vocab = field(factory=Vocab, converter=Vocab.of)  # type: ignore[misc]
    unk_token: str = field(default="[UNK]", validator=must_be(str))
    continuing_subword_prefix: str = field(default="##", validator=must_be(str), kw_only=True)
    max_input_chars_per_word: int = field(default=100, validator=must_be(int), kw_only=True)

    heeds_places: ClassVar[bool] = True

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        untrained = fields.strict and "vocab" not in fields
        return fields.construct(cls, vocab=Vocab() if untrained else Vocab.read(fields))

    def to_fields(self) -> dict[str, Any]:
        return {
            "unk_token": self.unk_token,
            "continuing_subword_prefix": self.continuing_subword_prefix,
            "max_input_chars_per_word": self.max_input_chars_per_word,
            "vocab": self.vocab.by_id(),
        }

    @cached_property
    def _splitter(self) -> GreedySplitter:
        return GreedySplitter(self.vocab, self.continuing_subword_prefix)

    def tokenize(self, word: str) -> list[Token]:
        if len(word) > self.max_input_chars_per_word or not self._splitter.knows(pieces := self._splitter.split(word)):
            if self.unk_token not in self.vocab:
                raise InvalidValueError(f"cannot encode the word {quoted(word)}: {next(self.problems())}")
            return [(self.vocab[self.unk_token], 0, len(word))]
        ids, tokens, start = self.vocab.as_dict(), [], 0
        for piece in pieces:
            end = start + len(piece) - (len(self.continuing_subword_prefix) if start else 0)
            tokens.append((ids[piece], start, end))
            start = end
        return tokens

    def kernel(self) -> object:
        return self._kernel if native_module("lexigraft_wordpiece") else None

    @cached_property
    def _kernel(self) -> object:
        from lexigraft_wordpiece import _native

        return _native.wordpiece(
            self.vocab.capsule(),
            self.continuing_subword_prefix,
            self.vocab.get(self.unk_token, -1),
            min(self.max_input_chars_per_word, limits.MAX_REWRITTEN_BYTES),
        )

    def spell(self, token: str) -> list[int]:
        """The ids for the text of a token; one that has the prefix is read as the inside of a word."""
        pieces = self._splitter.spell(token)
        fits = len(token.removeprefix(self.continuing_subword_prefix)) <= self.max_input_chars_per_word
        if fits and self._splitter.knows(pieces):
            return [self.vocab[piece] for piece in pieces]
        return [self.vocab[self.unk_token]] if self.unk_token in self.vocab else []

    def explain_split(self, word: str, show: Callable[[str], str]) -> Iterator[tuple[list[str], str]]:
        """The longest match at each place of a word, for `lexigraft inspect`."""
        if len(word) > (most := self.max_input_chars_per_word):
            yield [self.unk_token], f"the word has more than {most} characters, so it is unknown"
            return
        pieces, rest = self._splitter.split(word), word
        for at, piece in enumerate(pieces):
            if piece not in self.vocab:
                yield [self.unk_token], f"no token matches at {show(rest)}, so the whole word is unknown"
                return
            yield pieces[: at + 1], f"the longest match at {show(rest)} is {show(piece)}"
            rest = self.continuing_subword_prefix + rest[len(piece) :]

    def problems(self) -> Iterator[str]:
        if self.unk_token not in self.vocab:
            remedy = "add that token, or name another as unk_token" if self.vocab else "train the model first"
            yield f"the unknown token {quoted(self.unk_token)} is not in the WordPiece vocabulary; {remedy}"

    def renamed(self, names: Mapping[str, str]) -> Self:
        vocab = {names.get(token, token): token_id for token, token_id in self.vocab.items()}
        return evolve(self, vocab=vocab, unk_token=names.get(self.unk_token, self.unk_token))

    def extend(self, words: WordCounts, job: Extension) -> Self:
        from lexigraft_wordpiece.extension import new_tokens

        return evolve(self, vocab=self.vocab.plus(dict(zip(new_tokens(self, words, job), job.ids, strict=False))))

    def fold(self, words: Sequence[str], job: Folding) -> Self:
        """Each word becomes a token. No others are needed, because the longest match wins."""
        if too_long := [word for word in words if len(word) > self.max_input_chars_per_word]:
            raise InvalidValueError(
                f"cannot fold {listed(too_long)}: a word of more than {self.max_input_chars_per_word} characters is "
                "unknown; raise the model's max_input_chars_per_word, or use with_tokens"
            )
        # A character that may also stand inside a word must not make that word unknown.
        known = self.vocab.as_dict()
        new = [word for word in words if word not in known]
        inner = sorted(self.continuing_subword_prefix + char for char in job.inner.intersection("".join(new)))
        missing = dict.fromkeys([*new, *(token for token in inner if token not in known)])
        return evolve(self, vocab=self.vocab.plus({token: at for at, token in enumerate(missing, job.first_id)}))

    def borrow(self, tokens: Sequence[str], words: WordCounts, job: Extension) -> Self:
        from lexigraft_wordpiece.borrowing import borrowed_tokens

        taken = borrowed_tokens(self, tokens, words, job)
        return evolve(self, vocab=self.vocab.plus(dict(zip(taken, job.ids, strict=False))))

    def prune(self, words: WordCounts, job: Pruning) -> Self:
        from lexigraft_wordpiece.pruning import least_useful

        return self._less(least_useful(self, words, job))

    def without(self, tokens: Collection[str], job: Pruning) -> Self:
        from lexigraft_wordpiece.pruning import removable

        return self._less(removable(self, tokens, job))

    def _less(self, removed: set[str]) -> Self:
        return evolve(self, vocab={token: token_id for token, token_id in self.vocab.items() if token not in removed})
