"""The standard added vocabulary: tokens go first, last or at a fixed id, and the model's take the other ids."""

import operator
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count, filterfalse
from typing import Literal, Self, TypeAlias

from attrs import evolve, field, frozen

from lexigraft.base import limits
from lexigraft.base.errors import InvalidTypeError, InvalidValueError, quoted
from lexigraft.protocols.abilities import Relabelling, Renumbering, can
from lexigraft.protocols.added_token import AddedToken
from lexigraft.protocols.stages import AddedVocabulary, Model, Place
from lexigraft.protocols.vocab import Vocab, check_entries

Placement: TypeAlias = Place | Literal["kept"] | None
"""None pins a token to its id. One that is "kept" keeps its id too, but moves to the end rather than leave a gap."""
_KEPT: Placement = "kept"
_END: Placement = "end"


@frozen
class PlacedTokens:
    """An `AddedVocabulary`. A plain token at the end is only an entry of `ids`, so adding many is cheap."""

    ids: Mapping[str, int] = field(factory=dict)
    """In the order of addition, which is the order within the front and within the end."""
    flags: Mapping[str, AddedToken] = field(factory=dict)
    places: Mapping[str, Placement] = field(factory=dict)

    @cached_property
    def tokens(self) -> Mapping[int, AddedToken]:
        by_id = {token_id: self.flags.get(content) or AddedToken(content) for content, token_id in self.ids.items()}
        return dict(sorted(by_id.items()))

    def place_of(self, content: str) -> Place | None:
        place = self.places.get(content, "end")
        return None if place == "kept" else place

    def add(self, tokens: Sequence[str | AddedToken], place: Place | None, vocab: Mapping[str, int]) -> Self:
        contents, given = _separate(tokens)
        vocab = Vocab.of(vocab)
        pins = {content: operator.index(token.id) for content, token in given.items() if token.id is not None}
        new = list(filterfalse(self.ids.__contains__, contents))
        # A token that the model already has keeps its id.
        settled = vocab.among(new)
        self._check_pins(pins, settled, vocab)
        settled |= pins

        ids = dict(self.ids)
        first = max(vocab.id_limit, max(ids.values(), default=-1) + 1)
        if settled:
            free = filterfalse(set(settled.values()).__contains__, count(first))
            ids.update((content, settled[content] if content in settled else next(free)) for content in new)
        else:
            ids.update(zip(new, count(first)))
        if first + len(new) > limits.MAX_ID and max(ids.values(), default=0) > limits.MAX_ID:
            raise InvalidValueError(f"there is no room for {len(new)} more tokens: the largest id is {limits.MAX_ID}")

        places = {**self.places, **dict.fromkeys(() if place == "end" else contents, place or _KEPT)}
        places |= dict.fromkeys(pins)
        if place == "front":  # a token that moves there comes after those that are there
            ids.update({content: ids.pop(content) for content in contents if self.place_of(content) != "front"})
        flags = {content: evolve(token, id=None) if content in pins else token for content, token in given.items()}
        return evolve(self, ids=ids, flags={**self.flags, **flags}, places=places)

    def _check_pins(self, pins: Mapping[str, int], in_model: Mapping[str, int], vocab: Vocab) -> None:
        owners = {token_id: content for content, token_id in self.ids.items()} if pins else {}
        for content, token_id in pins.items():
            present = self.ids.get(content, in_model.get(content, token_id))
            if present != token_id:
                raise InvalidValueError(
                    f"{quoted(content)} cannot be pinned to id {token_id}: it has id {present}, and adding moves no id"
                )
            owner = owners.get(token_id, vocab.token(token_id))
            if owner not in (None, content):
                raise InvalidValueError(
                    f"{quoted(content)} cannot be pinned to id {token_id}, which belongs to {quoted(owner or '')}; "
                    "choose a free id, pin it before training, or rename that token"
                )
            owners[token_id] = content

    def arrange(self, vocab: Mapping[str, int]) -> tuple[Self, Mapping[str, int]]:
        if not self.ids and isinstance(vocab, Vocab) and _is_numbered_from_zero(vocab):
            return self, vocab
        final: dict[str, int] = {}
        taken: set[int] = set()
        size = len(self.ids) + sum(token not in self.ids for token in vocab)
        outgrown = [content for content, at in self.ids.items() if at >= size and self.places.get(content) == "kept"]
        places = {**self.places, **dict.fromkeys(outgrown, _END)}
        for content, token_id in self.ids.items():
            if places.get(content, "end") in (None, "kept") and token_id not in taken:
                final[content] = token_id
                taken.add(token_id)
        front = [content for content in self.ids if self.place_of(content) == "front"]
        own = sorted(filterfalse(self.ids.__contains__, vocab), key=dict(vocab.items()).__getitem__)
        end = [content for content in self.ids if self.place_of(content) != "front" and content not in final]
        final.update(zip([*front, *own, *end], filterfalse(taken.__contains__, count()), strict=False))
        arranged = evolve(self, ids={content: final[content] for content in self.ids}, places=places)
        return arranged, {token: final[token] for token in vocab}

    def relabelled(self, entries: Mapping[str, tuple[str, int]]) -> Self:
        kept = [content for content in self.ids if content in entries]
        return evolve(
            self,
            ids=dict(map(entries.__getitem__, kept)),
            flags={
                entries[old][0]: evolve(self.flags[old], content=entries[old][0]) for old in kept if old in self.flags
            },
            places={entries[old][0]: self.places.get(old, "end") for old in kept},
        )


def relabelled(added: AddedVocabulary, entries: Mapping[str, tuple[str, int]]) -> AddedVocabulary:
    """An added vocabulary of the same class with only the tokens in `entries`, under the names and ids given there."""
    if can(added, Relabelling):
        with suppress(KeyError):  # it may expect an entry for every token
            if len((result := added.relabelled(entries)).ids) == len(entries):
                return result
    try:
        rebuilt = type(added)()
    except TypeError as error:
        raise InvalidValueError(
            f"{type(added).__name__} cannot give its tokens other names or ids: give it a method `relabelled`"
        ) from error
    for token in (token for token in added.tokens.values() if token.content in entries):
        name, token_id = entries[token.content]
        rebuilt = rebuilt.add([evolve(token, content=name, id=token_id)], None, {})
        rebuilt = rebuilt.add([evolve(token, content=name, id=None)], added.place_of(token.content), {})
    return rebuilt


def _is_numbered_from_zero(vocab: Vocab) -> bool:
    return len(vocab) == vocab.row_count == vocab.id_limit and not vocab.shared_ids()


def _separate(tokens: Sequence[str | AddedToken]) -> tuple[list[str], dict[str, AddedToken]]:
    """The distinct contents in order, and the tokens that came with flags."""
    given: dict[str, AddedToken] = {}
    contents: Sequence[str] = tokens  # type: ignore[assignment]
    if set(map(type, tokens)) != {str}:
        for token in tokens:
            if isinstance(token, AddedToken):
                given[token.content] = token
            elif not isinstance(token, str):
                raise InvalidTypeError(f"a token to add must be a str or a lexigraft.AddedToken, not {token!r}")
        contents = [token.content if isinstance(token, AddedToken) else str(token) for token in tokens]
    distinct = dict.fromkeys(contents)
    if "" in distinct:
        raise InvalidValueError(f"an added token cannot be empty, as the one at index {contents.index('')} is")
    check_entries(list(distinct), [0] * len(distinct))
    return list(distinct), given


def with_vocab(model: Model, vocab: Mapping[str, int]) -> Model:
    """A model under other ids."""
    if can(model, Renumbering):
        return model.with_vocab(Vocab.of(vocab))
    try:
        return evolve(model, vocab=dict(vocab.items()))  # type: ignore[misc]
    except (TypeError, ValueError) as error:
        raise InvalidValueError(
            f"{type(model).__name__} cannot take other ids: give it an attrs field `vocab` or a method `with_vocab`"
        ) from error


def with_stored_tokens(model: Model, ids: Mapping[str, int]) -> Model:
    """The model as a file must hold it for other libraries to give the added tokens these ids.

    They ignore the id of an added token: one that is not in the model's vocabulary gets the next id after the
    vocabulary's size. So unless those tokens form exactly that tail, they are stored in the vocabulary.
    """
    if not ids:
        return model
    vocab = Vocab.of(model.vocab)
    inside = vocab.among(ids)
    outside = {content: token_id for content, token_id in ids.items() if content not in inside}
    if sorted(outside.values()) == list(range(vocab.row_count, vocab.row_count + len(outside))):
        return model
    return with_vocab(model, vocab.plus(outside))


def infer_places(ids: Mapping[str, int], vocab: Vocab) -> dict[str, Placement]:
    """Where tokens seem to have been put: a run from id 0 is the front, a run up to the last id is the end."""
    taken = set(ids.values())
    front = next(filterfalse(taken.__contains__, count()))
    last = max(vocab.id_limit - 1, max(taken, default=0))
    end = next(filterfalse(taken.__contains__, count(last, -1))) + 1
    if end > 0 and vocab.token(end - 1) is None:  # after a gap, so they were pinned
        end = last + 1
    size = vocab.row_count + len(ids) - len(vocab.among(ids))
    return {
        content: "front" if at < front else "end" if at >= end else "kept" if at < size else None
        for content, at in ids.items()
    }
