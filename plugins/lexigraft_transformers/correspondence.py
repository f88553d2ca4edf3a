"""Which tokens of an old tokenizer stand for each token of a new one."""

import re
from collections.abc import Sequence
from functools import cached_property

from lexigraft import InvalidValueError, Tokenizer

_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
# Put before a token or a text, so that it is treated as it would be in the middle of a sentence.
_CONTEXT = "a"


def embedding_map(old: Tokenizer, new: Tokenizer) -> list[list[int]]:
    """For each id of `new`, the ids of `old` that stand for it.

    A token that was kept or renamed has its one old id, and a new one has the ids that `old` splits it into. The
    list is empty for an id with no token, and for a token of which `old` can spell nothing. If the two spell text
    differently, tokens are matched by the text that they decode to.

    >>> import lexigraft
    >>> old = lexigraft.retrain(Tokenizer.preset("bert"), ["a b"])  # five special tokens, then "a" and "b"
    >>> embedding_map(old, old.with_tokens(["b a"]))[5:]
    [[5], [6], [6, 5]]
    """
    for name, tokenizer in (("old", old), ("new", new)):
        if not isinstance(tokenizer, Tokenizer):
            raise InvalidValueError(f"{name} must be a lexigraft.Tokenizer, not a {type(tokenizer).__name__}")
    ancestry = _Ancestry(_Vocabulary(old), _Vocabulary(new))
    return [ancestry.parts(token_id) for token_id in range(new.id_limit)]


class _Vocabulary:
    """A tokenizer's tokens, and the text that each stands for."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer.replace(truncation=None, padding=None)
        self.ids = tokenizer.get_vocab()
        self.tokens = {token_id: token for token, token_id in self.ids.items()}
        self.added = tokenizer.added_tokens

    def encode(self, text: str, context: str = "") -> list[int]:
        """The ids of a text that follows `context`; none if the model cannot spell it."""
        try:
            encoding = self.tokenizer.encode(context + text, add_special_tokens=False, seed=0)
        except InvalidValueError:
            return []
        if not context:
            return list(encoding.ids)
        return [
            token_id for token_id, (_, end) in zip(encoding.ids, encoding.offsets, strict=True) if end > len(context)
        ]

    def spell(self, token: str) -> list[int]:
        """The model's ids for a token that is written in its own manner."""
        model = self.tokenizer.model
        try:
            return list(model.spell(token)) if hasattr(model, "spell") else [part[0] for part in model.tokenize(token)]
        except InvalidValueError:
            return []

    def text(self, token_id: int) -> bytes:
        """What a token adds to decoded text, in UTF-8 that need not be whole."""
        token, respelling = self.tokens[token_id], self.tokenizer.respelling
        if token_id in self.added:
            return token.encode()
        if respelling is not None:
            return respelling.to_bytes(token) or token.encode()
        if byte := _BYTE_TOKEN.fullmatch(token):
            return bytes.fromhex(byte[1])
        ids, before = self._context
        return self.tokenizer.decode([*ids, token_id], skip_special_tokens=False).removeprefix(before).encode()

    def is_reserved(self, token_id: int) -> bool:
        """Whether a token is a name and not a piece of text: it is added, or no word could hold it."""
        if token_id in self.added:
            return True
        return len(self.tokenizer.pre_tokenize(self.text(token_id).decode(errors="ignore"))) > 1

    def cover(self, text: bytes) -> list[int]:
        """Tokens that decode to exactly `text`, the longest first; none if that leads nowhere."""
        ids, start = [], 0
        while start < len(text):
            ends = range(min(len(text), start + self._longest), start, -1)
            end = next((end for end in ends if text[start:end] in self.by_text), None)
            if end is None:
                return []
            ids.append(self.by_text[text[start:end]])
            start = end
        return ids

    @cached_property
    def by_text(self) -> dict[bytes, int]:
        """The model's tokens. One for a byte gives way to one for the same character, which training has seen."""
        own = [token_id for token_id in self.tokens if token_id not in self.added]
        own.sort(key=lambda token_id: (not _BYTE_TOKEN.fullmatch(self.tokens[token_id]), -token_id))
        return {self.text(token_id): token_id for token_id in own}

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self.by_text), default=0)

    @cached_property
    def _context(self) -> tuple[Sequence[int], str]:
        ids = self.encode(_CONTEXT)
        return ids, self.tokenizer.decode(ids, skip_special_tokens=False)


class _Ancestry:
    def __init__(self, old: _Vocabulary, new: _Vocabulary) -> None:
        self.old, self.new = old, new
        shared = old.ids.keys() & new.ids.keys()
        same_kind = type(old.tokenizer.model) is type(new.tokenizer.model)
        # Extending, renaming and pruning with kept ids leave most tokens where they were, and move none.
        self.in_place = (
            same_kind
            and 2 * len(shared) >= min(len(old.ids), len(new.ids))
            and all(old.ids[token] == new.ids[token] for token in shared)
        )
        self.same_spelling = self.in_place or (
            same_kind
            and old.tokenizer.respelling == new.tokenizer.respelling
            and all(getattr(old.tokenizer, k) == getattr(new.tokenizer, k) for k in ("pre_tokenizer", "decoder"))
        )
        self.former_names = self._former_names()

    def parts(self, token_id: int) -> list[int]:
        token = self.new.tokens.get(token_id)
        if token is None:
            return []
        if token in self.old.ids and self._is_kept(token_id, self.old.ids[token]):
            return [self.old.ids[token]]
        if token in self.former_names:
            return [self.old.ids[self.former_names[token]]]
        if token_id in self.new.added:
            return self.old.encode(token)
        return self.old.spell(token) if self.same_spelling else self._translate(self.new.text(token_id))

    def _is_kept(self, new_id: int, old_id: int) -> bool:
        """Whether one name means one thing in both."""
        if self.same_spelling and (self.in_place or (new_id in self.new.added) == (old_id in self.old.added)):
            return True
        return self.new.text(new_id) == self.old.text(old_id)

    def _former_names(self) -> dict[str, str]:
        """For the added tokens that took the place of one that is gone: at its id, in its role, or in its turn."""
        old, new = self.old, self.new
        pairs = []
        if self.in_place:  # an id that pruning has freed is no ancestor of the token that is then pinned to it
            pairs += [(new.tokens[at], old.tokens[at]) for at in new.added if at in old.tokens and old.is_reserved(at)]
        elif self.same_spelling:
            turns = [(new.tokens[a], old.tokens[b]) for a, b in zip(sorted(new.added), sorted(old.added), strict=False)]
            if all(name == before or (name not in old.ids and before not in new.ids) for name, before in turns):
                pairs += turns
        roles = old.tokenizer.roles
        by_role = [(token, roles[role]) for role, token in new.tokenizer.roles.items() if role in roles]
        pairs = by_role + pairs if self.in_place else pairs + by_role  # the later one counts
        return {name: before for name, before in pairs if before in old.ids and before not in new.ids}

    def _translate(self, data: bytes) -> list[int]:
        """The old ids for what a token of another pipeline decodes to."""
        if data in self.old.by_text:
            return [self.old.by_text[data]]
        text = data.decode(errors="ignore")
        if data.startswith(b" ") and text.encode() == data and (ids := self.old.encode(text, _CONTEXT)):
            return ids
        # The old pipeline would take the rest of a word for the start of one, and cannot take half a character.
        return self.old.cover(data) or self.old.encode(text)
