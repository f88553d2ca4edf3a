"""Appending the merges that make one token of each given word.

A merge that is appended applies only where no earlier one does. A word that is one token already never gets to that
point, so folding a word cannot undo another.
"""

from collections.abc import Sequence
from itertools import pairwise

from attrs import evolve

from lexigraft import InvalidValueError
from lexigraft.plugin import Folding, Token, native_module, quoted
from lexigraft_bpe.encoder import BpeEncoder, ModelT
from lexigraft_bpe.merging import apply_merges
from lexigraft_bpe.spelling import byte_lookalikes

# Growing a word from its start makes as many beginnings as it has pieces. Beyond this, pieces are joined two by two.
_FEW_PIECES = 16
_WORDS_AT_ONCE = 4096


def fold(model: ModelT, words: Sequence[str], job: Folding) -> ModelT:
    # The shorter first, so that the longer can be built on them.
    ordered = sorted(sorted(set(words)), key=len)
    ordered = [word for word in ordered if word and not (model.ignore_merges and word in model.vocab)]
    new_tokens, new_merges = _fold_natively(model, ordered, job) or _fold_in_python(model, ordered, job)
    vocab = model.vocab.plus(new_tokens)
    return evolve(model, vocab=vocab, merges=model.merges.plus(new_merges, vocab))


def _fold_in_python(model: BpeEncoder, words: list[str], job: Folding) -> tuple[dict[str, int], list[int]]:
    folder = _Folder(model, job)
    with job.progress("Folding", len(words)) as advance:
        for done, word in enumerate(words):
            folder.fold(word)
            advance(done)
    return folder.new_tokens, folder.new_merges


def _fold_natively(model: BpeEncoder, words: list[str], job: Folding) -> tuple[dict[str, int], list[int]] | None:
    """None without the kernel, and if a word cannot be folded: Python then says why."""
    if not native_module("lexigraft_bpe.folding") or job.first_id < model.vocab.id_limit:
        return None
    from lexigraft_bpe.folding import _native

    vocab, merges, forbidden = dict(model.vocab.as_dict()), model.merges, list(_forbidden(model, job))
    folder = _native.Folder(vocab, merges.ids, merges.ties, *model._markers, forbidden, job.first_id)
    with job.progress("Folding", len(words)) as advance:
        for done in range(0, len(words), _WORDS_AT_ONCE):
            if not folder.fold(words[done : done + _WORDS_AT_ONCE]):
                return None
            advance(done)
    return {token: token_id for token_id, token in enumerate(folder.new_tokens, job.first_id)}, folder.new_merges


def _forbidden(model: BpeEncoder, job: Folding) -> set[str]:
    """The tokens that no word may be built from."""
    forbidden = {token for token in job.reserved if not model.builds(token)}
    forbidden.update([] if model.unk_token is None else [model.unk_token])
    return forbidden | byte_lookalikes() if model.byte_fallback else forbidden


class _Folder:
    def __init__(self, model: BpeEncoder, job: Folding) -> None:
        self.new_tokens: dict[str, int] = {}
        self.new_merges: list[int] = []
        self._first_id, self._first_rank = job.first_id, len(model.merges)
        self._markers = model._markers
        self._ids = dict(model.vocab.as_dict())
        self._names = {token_id: token for token, token_id in self._ids.items()}
        self._ranks = dict(model.merges.ranks)
        self._forbidden = _forbidden(model, job)

    def fold(self, word: str) -> None:
        pieces: list[Token] = [(self._id(char, word), 0, 0) for char in self._markers.mark(word)]
        while len(pieces := apply_merges(pieces, self._ranks)) > 1:
            joins = {
                at: (left, right, token)
                for at, ((left, _, _), (right, _, _)) in enumerate(pairwise(pieces))
                if (token := self._join(left, right)) not in self._forbidden
            }
            if not joins:
                raise _clash(word, self._join(pieces[0][0], pieces[1][0]))
            # Tokens that exist cost nothing. Otherwise start at the left: those merges touch the fewest other words.
            first = next((at for at, join in joins.items() if join[2] in self._ids), min(joins))
            for at in range(first, first + 1 if len(pieces) <= _FEW_PIECES else len(pieces), 2):
                if at in joins and joins[at][:2] not in self._ranks:
                    self._append(*joins[at], word)

    def _join(self, left: int, right: int) -> str:
        return self._names[left] + self._names[right].removeprefix(self._markers.prefix)

    def _append(self, left: int, right: int, token: str, word: str) -> None:
        made = self._id(token, word)
        self._ranks[left, right] = self._first_rank + len(self.new_merges) // 3, made
        self.new_merges += left, right, made

    def _id(self, token: str, word: str) -> int:
        if token not in self._ids:
            if token in self._forbidden:
                raise _clash(word, token)
            self._ids[token] = self.new_tokens[token] = self._first_id + len(self.new_tokens)
            self._names[self._ids[token]] = token
        return self._ids[token]


def _clash(word: str, token: str) -> InvalidValueError:
    return InvalidValueError(
        f"cannot fold {quoted(word)}: it would be built from {quoted(token)}, "
        "which is an added, unknown or byte token; add the word with with_tokens instead"
    )
