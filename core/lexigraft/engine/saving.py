"""From a tokenizer to the bytes of a tokenizer.json."""

from collections.abc import Mapping
from typing import Any

import msgspec

from lexigraft.base.errors import InvalidValueError, warn
from lexigraft.engine.added_vocabulary import PlacedTokens, infer_places
from lexigraft.engine.components import Components
from lexigraft.engine.encoding.padding import Padding
from lexigraft.engine.encoding.truncation import Truncation
from lexigraft.protocols.abilities import HasCaveats, can
from lexigraft.registry.catalog import Offer
from lexigraft.registry.fields import Fields
from lexigraft.schema import v1


def dump_tokenizer(tokenizer: Components, *, warn_if_foreign: bool) -> bytes:
    used: list[Offer] = []
    parts: dict[str, Any] = {
        kind: Fields.describe(kind, component, tokenizer.registry, used)
        for kind in (*v1.STAGES, "model")
        if (component := getattr(tokenizer, kind)) is not None
    }
    if (notes := _notes(tokenizer)) != v1.NotesV1():
        parts["model"][v1.NOTES_KEY] = notes
    document = v1.DocumentV1(
        truncation=_truncation(tokenizer.truncation) if tokenizer.truncation else None,
        padding=_padding(tokenizer._completed(tokenizer.padding)) if tokenizer.padding else None,
        added_tokens=[
            v1.AddedTokenV1(
                id=token_id,
                content=token.content,
                single_word=token.single_word,
                lstrip=token.lstrip,
                rstrip=token.rstrip,
                normalized=token.normalized,
                special=token.special,
            )
            for token_id, token in tokenizer.added_tokens.items()
        ],
        **parts,
    )
    try:
        data = msgspec.json.format(msgspec.json.encode(document, enc_hook=_plain), indent=2)
    except (TypeError, UnicodeEncodeError) as error:
        raise InvalidValueError(f"a component has a field that JSON cannot hold: {error}") from error
    foreign = sorted({f"{offer.name} (from {offer.package})" for offer in used if offer.package != "lexigraft"})
    if foreign and warn_if_foreign:
        warn(
            f"other libraries will not load this tokenizer, since it has non-standard components: {', '.join(foreign)}"
        )
    for caveat in tokenizer.model.caveats() if warn_if_foreign and can(tokenizer.model, HasCaveats) else ():
        warn(caveat)
    return data + b"\n"


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__index__"):
        return value.__index__()
    raise TypeError(f"{type(value).__name__} is not a JSON type")


def _notes(tokenizer: Components) -> v1.NotesV1:
    added: Any = tokenizer.added_vocabulary
    roles, former_names = dict(sorted(tokenizer.declared_roles.items())), dict(sorted(tokenizer.former_names.items()))
    inferred = infer_places(added.ids, tokenizer._vocab)
    place_of = added.place_of if type(added) is not PlacedTokens else lambda content: added.places.get(content, "end")
    contents = [token.content for token in added.tokens.values()]
    places = {content: place_of(content) or "pinned" for content in contents if place_of(content) != inferred[content]}
    notes = v1.NotesV1(roles, places, former_names)
    if type(added) is not PlacedTokens:
        try:
            notes.added_vocabulary = Fields.describe("added_vocabulary", added, tokenizer.registry)
        except InvalidValueError as error:
            warn(f"{error}. Its tokens are saved, and will load in the standard added vocabulary")
    return notes


def _name(names: Mapping[Any, str], value: str) -> Any:
    return next(name for name, ours in names.items() if ours == value)


def _truncation(truncation: Truncation) -> v1.TruncationV1:
    return v1.TruncationV1(
        direction=_name(v1.DIRECTIONS, truncation.direction),
        max_length=truncation.max_length,
        strategy=_name(v1.STRATEGIES, truncation.strategy),
        stride=truncation.stride,
    )


def _padding(padding: Padding) -> v1.PaddingV1:
    return v1.PaddingV1(
        strategy="BatchLongest" if padding.length is None else v1.FixedLengthV1(padding.length),
        direction=_name(v1.DIRECTIONS, padding.direction),
        pad_to_multiple_of=padding.pad_to_multiple_of,
        pad_id=padding.pad_id or 0,
        pad_type_id=padding.pad_type_id,
        pad_token=padding.pad_token or "",
    )
