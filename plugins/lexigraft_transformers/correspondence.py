"""Which tokens of an old tokenizer stand for each token of a new one."""

import operator
from collections.abc import Iterator, Mapping
from functools import cached_property

from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import checked

# Put before a token or a text, so that it is treated as it would be in the middle of a sentence.
_CONTEXT = "a"


@checked
def embedding_map(old: Tokenizer, new: Tokenizer) -> list[list[int]]:
    """For each id of `new`, the ids of `old` that stand for it.

    A token that was kept or renamed has its one old id, and a new one has the ids that `old` splits it into. The
    list is empty for an id with no token, and for a token of which `old` can spell nothing. If the two spell text
    differently, tokens are matched by the bytes that they stand for, so "Ġthe", "▁the" and "the</w>" find each other.

    >>> import lexigraft
    >>> old = lexigraft.retrain(Tokenizer.preset("bert"), ["a b"])  # five special tokens, then "a" and "b"
    >>> embedding_map(old, old.with_tokens(["b a"]))[5:]
    [[5], [6], [6, 5]]
    """
    correspondence = Correspondence(old, new)
    kept, parts = correspondence.kept, correspondence.parts
    return [[kept[token_id]] if token_id in kept else parts.get(token_id, []) for token_id in range(new.id_limit)]


class Vocabulary:
    """A tokenizer's tokens, and the text that each stands for."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.ids = tokenizer.get_vocab()
        self.tokens = dict(zip(self.ids.values(), self.ids, strict=True))
        self.added = tokenizer.added_tokens
        self.spelling = tokenizer.spelling

    def encode(self, text: str, context: str = "") -> list[int]:
        """The ids of a text that follows `context`; none if the model cannot spell it."""
        try:
            encoding = self.tokenizer.encode(
                context + text, add_special_tokens=False, truncation=None, padding=None, seed=0
            )
        except InvalidValueError:
            return []
        if not context:
            return list(encoding.ids)
        return [
            token_id for token_id, (_, end) in zip(encoding.ids, encoding.offsets, strict=True) if end > len(context)
        ]

    def text(self, token_id: int) -> bytes:
        """What a token most likely stands for in running text, in UTF-8 that need not be whole characters."""
        return self.spelling.texts(self.tokens[token_id])[0]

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
    def rows_needed(self) -> int:
        """The fewest rows that a table over this vocabulary can have: the last added tokens may have none."""
        needed = self.tokenizer.id_limit
        while needed - 1 in self.added:
            needed -= 1
        return needed

    @cached_property
    def ordinary(self) -> list[int]:
        """The ids of the tokens that are text. Those such as `<0x41>` come last, as training has seldom seen them."""
        # Where spaces are left out, an added token does not say whether it starts a word.
        names = {at for at, token in self.added.items() if token.special or not self.spelling.space}
        return sorted(self.tokens.keys() - names, key=lambda at: (self.spelling.is_byte(self.tokens[at]), at))

    @cached_property
    def by_text(self) -> dict[bytes, int]:
        """The token of the model that best stands for each text."""
        texts = [(at, self.spelling.texts(self.tokens[at])) for at in reversed(self.ordinary) if at not in self.added]
        return {text[rank]: at for rank in (-1, 0) for at, text in texts}

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self.by_text), default=0)


class Correspondence:
    """Which tokens of `new` were kept from `old`, and how `old` spells the others."""

    def __init__(self, old: Tokenizer, new: Tokenizer) -> None:
        self.old, self.new = Vocabulary(old), Vocabulary(new)
        old_ids, new_ids = self.old.ids, self.new.ids
        self._namesakes = {new_id: old_ids[token] for new_id, token in self.new.tokens.items() if token in old_ids}
        same_kind = type(old.model) is type(new.model)
        # Extending, renaming and pruning with kept ids leave most tokens where they were, and move none.
        self._ids_stayed = (
            same_kind
            and 2 * len(self._namesakes) >= min(len(old_ids), len(new_ids))
            and all(map(operator.eq, self._namesakes, self._namesakes.values()))
        )
        self._same_spelling = self._ids_stayed or (same_kind and old.spelling.is_like(new.spelling))

    @cached_property
    def kept(self) -> dict[int, int]:
        """The old id of each token that is in both, under whichever name, by its new id.

        Two new tokens may have one old id, as "A" and "<0x41>" do.
        """
        old, new, kept = self.old, self.new, dict(self._namesakes)
        if not self._ids_stayed:  # one name may stand for two different texts
            suspects = {*new.added, *(new.ids.get(old.tokens[at]) for at in old.added)} if self._same_spelling else kept
            for new_id in [at for at in suspects if at in kept and new.text(at) != old.text(kept[at])]:
                del kept[new_id]
        renamed = self._recorded_renames()
        if taken := set(renamed.values()):  # a name that was given up may have gone to a new token
            kept = {new_id: old_id for new_id, old_id in kept.items() if old_id not in taken}
        kept |= renamed
        claimed = set(kept.values())
        for new_id, old_id in self._replacements():
            if new_id not in kept and old_id not in claimed:
                kept[new_id] = old_id
                claimed.add(old_id)
        if self._ids_stayed:
            return kept
        old_ids = {old.text(at): at for at in reversed(old.ordinary)}
        texts = ((at, new.text(at)) for at in new.ordinary if at not in kept)
        return kept | {at: old_ids[text] for at, text in texts if text in old_ids}

    @cached_property
    def renamed(self) -> dict[str, str]:
        """The new name of each kept token that now stands for other text, by its old name."""
        old, new = self.old, self.new
        return {
            old.tokens[old_id]: new.tokens[at]
            for old_id, at in self.moved.items()
            if old.tokens[old_id] != new.tokens[at] and old.text(old_id) != new.text(at)
        }

    @cached_property
    def parts(self) -> dict[int, list[int]]:
        """The old ids that spell each new token, by its id."""
        return {token_id: self._spell(token_id) for token_id in sorted(self.new.tokens.keys() - self.kept.keys())}

    @cached_property
    def moved(self) -> dict[int, int]:
        """The new id of each token that was kept, by its old id."""
        moved: dict[int, int] = {}
        for new_id, old_id in self.kept.items():
            moved.setdefault(old_id, new_id)
        return moved

    def fits(self, rows: int) -> bool:
        """Whether a table can be the old tokenizer's. A plain token with no row that `new` lacks suggests a mix-up."""
        old = self.old
        rowless = range(rows, old.tokenizer.id_limit)
        return rows >= max(old.rows_needed, 1) and all(old.added[at].special or at in self.moved for at in rowless)

    def renumbered(self, new: Tokenizer, final: Mapping[int, int]) -> "Correspondence":
        """The same correspondence, for a copy of the new tokenizer in which some ids are replaced by others."""
        other = Correspondence(self.old.tokenizer, new)
        other.kept = {final.get(at, at): old_id for at, old_id in self.kept.items()}
        other.parts = {final.get(at, at): ids for at, ids in self.parts.items()}
        return other

    def _spell(self, token_id: int) -> list[int]:
        token = self.new.tokens[token_id]
        if (before := self._role_predecessors.get(token_id)) is not None:  # one old token may have had several roles
            return [before]
        if token_id in self.new.added:
            return self.old.encode(token)
        return (
            self.old.spelling.split(token) if self._same_spelling else self._translate(self.new.spelling.texts(token))
        )

    def _recorded_renames(self) -> dict[int, int]:
        """A token descends from the old one whose names, oldest first, are the start of its own."""
        old, new, renamed = self.old, self.new, {}
        for token, former in new.tokenizer.former_names.items():
            if token not in new.ids or (self._ids_stayed and token in old.ids):
                continue
            names = (*former, token)
            present = [at for at in reversed(range(len(names))) if names[at] in old.ids]
            # Other libraries drop the record when they save, so failing a match the latest name counts.
            matching = [at for at in present if old.tokenizer.former_names.get(names[at], ()) == names[:at]]
            if found := matching or present:
                renamed[new.ids[token]] = old.ids[names[found[0]]]
        return renamed

    def _replacements(self) -> Iterator[tuple[int, int]]:
        """The new and the old id of tokens that may have taken the place of one that is gone, likeliest first."""
        old, new = self.old, self.new
        if self._ids_stayed and not new.tokenizer.former_names:  # version 0.1.0 kept no record of a rename
            # An ordinary token's id, freed by pruning, says nothing about the token that is then pinned to it.
            yield from (
                (at, at) for at in new.added if at in old.tokens and at not in self._namesakes and old.is_reserved(at)
            )
        yield from self._role_predecessors.items()

    @cached_property
    def _role_predecessors(self) -> dict[int, int]:
        """For a token with a role, the old token of that role, if that is gone. The end token has the first claim."""
        old, new, roles = self.old, self.new, self.old.tokenizer.roles
        return {
            new.ids[token]: old.ids[roles[role]]
            for role, token in sorted(new.tokenizer.roles.items(), key=lambda item: item[0] != "eos")
            if token in new.ids and roles.get(role) in old.ids and roles[role] not in new.ids
            if role != "unk" or roles[role] != roles.get("eos")  # a second end token would be written, and not stop
        }

    def _translate(self, texts: list[bytes]) -> list[int]:
        """The old ids for a token of another pipeline, given the texts that it can stand for."""
        if whole := [self.old.by_text[data] for data in texts if data in self.old.by_text]:
            return whole[:1]
        data = texts[0]
        text = data.decode(errors="ignore")
        if data.startswith(b" ") and text.encode() == data and (ids := self.old.encode(text, _CONTEXT)):
            return ids
        # The old pipeline would take the rest of a word for the start of one, and cannot take half a character.
        return self.old.cover(data) or self.old.encode(text)
