"""Encoding a list of texts, in Python. `native_engine.py` gives the same results from C++."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

from attrs import frozen

from lexigraft.base.errors import InvalidValueError, quoted
from lexigraft.base.sampling import derive_seed
from lexigraft.engine.cutting.cutter import check_text, cut
from lexigraft.protocols.abilities import HasUnknownToken, Sampling, Trimming, can
from lexigraft.protocols.added_token import AddedToken
from lexigraft.protocols.stages import Model, Span, Token
from lexigraft.protocols.vocab import Vocab

_CACHED_WORDS, _CACHED_LENGTH = 1 << 16, 64


class Carrying(Protocol):
    @property
    def carries(self) -> bool:
        """Whether a word's tokens depend on the words before it, so that `tokenize_after` replaces `tokenize`."""

    def tokenize_after(self, word: str, state: int) -> tuple[Iterable[Token], int]:
        """The tokens, and the next word's state of 32 bits. It is 0 at the start of a text and after an added token."""


class Call(NamedTuple):
    """The options of one run over some texts."""

    split_special_tokens: bool = False
    before: Sequence[int] = ()
    """Ids to put before each text's, as `after` come after them."""
    after: Sequence[int] = ()
    seed: int = 0
    first_index: int = 0
    """The index of the first text, from which each text's seed is derived."""
    details: bool = False
    trim: bool = False
    only_offsets: bool = False
    """The engine may leave out the ids and the other details."""


class Flat(NamedTuple):
    """The tokens of many texts, end to end. The last three are empty unless details were asked for."""

    ids: memoryview
    starts: memoryview
    offsets: memoryview
    """A start and an end for each token."""
    words: memoryview
    texts: Mapping[int, str]
    """By position: the text of each token that is not shown under its name in the vocabulary."""


@frozen(eq=False)
class WordEncoder:
    """A model, and what the core must check of its results."""

    model: Model
    vocab: Vocab
    added: Mapping[int, AddedToken]

    @cached_property
    def samples(self) -> bool:
        return can(self.model, Sampling) and bool(self.model.samples)

    @cached_property
    def carries(self) -> bool:
        return can(self.model, Carrying) and bool(self.model.carries) and not self.samples

    @cached_property
    def unknown(self) -> int | None:
        token = self.model.unk_token if can(self.model, HasUnknownToken) else None
        return None if token is None else self.vocab.get(token)

    @cached_property
    def special(self) -> frozenset[int]:
        return frozenset(token_id for token_id, token in self.added.items() if token.special)

    def name(self, token_id: int) -> str | None:
        return self.added[token_id].content if token_id in self.added else self.vocab.token(token_id)

    def tokenize(self, word: str, seed: int, plain: bool) -> tuple[list[Token], int]:
        """A word's tokens. If `plain`, none is special, except the unknown token for what the model cannot spell.

        For a `Carrying` model, `seed` is the state before the word and the second result is the state after it.
        For any other model, the second result is `seed` unchanged.
        """
        model: Any = self.model
        if self.carries:
            found, state = model.tokenize_after(word, seed)
        else:
            found, state = model.sample(word, seed) if self.samples else model.tokenize(word), seed
        tokens = list(found)
        for token_id, start, end in tokens:
            if not (0 <= token_id < self.vocab.id_limit and 0 <= start <= end <= len(word)):
                raise InvalidValueError(
                    f"{type(model).__name__} gave {(token_id, start, end)} for {quoted(word)}, "
                    "which is not an id of its vocabulary and a span of the word"
                )
        return (plain and self._without_special(word, seed, tokens)) or (tokens, state)

    def _without_special(self, word: str, seed: int, tokens: list[Token]) -> tuple[list[Token], int] | None:
        """Cut the word inside each special token, so that the model cannot make it again. None if it has none."""
        places = []
        for token_id, start, end in tokens:
            if token_id in self.special and token_id != self.unknown:
                places.append(start)
            elif token_id in self.special:
                places += [at for at in range(start, end) if word.startswith(self.added[token_id].content, at, end)]
        if not places:
            return None
        if len(word) == 1:
            if self.unknown is None:
                raise InvalidValueError(f"{quoted(word)} cannot be encoded as plain text: its only token is special")
            return [(self.unknown, 0, 1)], seed
        cuts = sorted({min(at + 1, len(word) - 1) for at in places})
        tokens = []
        for start, end in pairwise([0, *cuts, len(word)]):
            part, seed = self.tokenize(word[start:end], seed, plain=True)
            tokens += [(token_id, start + a, start + b) for token_id, a, b in part]
        return tokens, seed


def trimmed(trimmers: Sequence[Trimming], token: str, span: Span, first: bool) -> Span:
    for trimmer in trimmers:
        span = trimmer.trim(token, span, first)
    return span


class PythonEngine:
    def __init__(self, steps: Sequence[Any], words: WordEncoder, trimmers: Sequence[Trimming]) -> None:
        self._steps, self._words, self._trimmers = steps, words, trimmers
        self._cached = lru_cache(_CACHED_WORDS)(words.tokenize)

    def encode(self, texts: Sequence[str], call: Call) -> Flat:
        ids, starts, offsets, words = array("I"), array("q", [0]), array("I"), array("I")
        shown = {}
        for index, text in enumerate(texts):
            check_text(text, index if len(texts) > 1 else None)
            before, after = ([(token_id, (0, 0), 0, None) for token_id in fixed] for fixed in (call.before, call.after))
            for token_id, span, word, surface in [*before, *self._tokens(text, call, call.first_index + index), *after]:
                if call.details:
                    offsets.extend(span)
                    words.append(word)
                    if surface is not None:
                        shown[len(ids)] = surface
                ids.append(token_id)
            starts.append(len(ids))
        return Flat(memoryview(ids), memoryview(starts), memoryview(offsets), memoryview(words), shown)

    def _tokens(self, text: str, call: Call, index: int) -> Iterator[tuple[int, Span, int, str | None]]:
        """Each token's id, span, word, and text if that is not its name."""
        words, plain, first, state = self._words, call.split_special_tokens, True, 0
        verbatim = words.unknown if getattr(words.model, "keeps_unknown_text", False) else None
        for number, piece in enumerate(cut(self._steps, text, skip_special=plain, offsets=call.details)):
            if piece.id is not None:
                tokens, state = [(piece.id, 0, len(piece.text))], 0
            elif words.samples:
                tokens, _ = words.tokenize(piece.text, derive_seed(derive_seed(call.seed, index), number), plain)
            elif words.carries or len(piece.text) > _CACHED_LENGTH:
                tokens, state = words.tokenize(piece.text, state, plain)
            else:
                tokens, _ = self._cached(piece.text, 0, plain)
            for token_id, start, end in tokens:
                if not call.details:
                    yield token_id, (0, 0), number, None
                    continue
                name = words.name(token_id) or ""
                surface = piece.text[start:end] if token_id in (piece.id, verbatim) else name
                span = trimmed(self._trimmers if call.trim else (), surface, piece.source(start, end), first)
                yield token_id, span, number, None if surface == name else surface
                first = False
