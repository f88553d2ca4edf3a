"""The parts of a template, from the forms in which people and files write them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from lexigraft import InvalidValueError
from lexigraft.plugin import quoted
from lexigraft_text.post_processors.fixed_token import FixedToken, as_fixed_token


class Piece(NamedTuple):
    """A place in a template: for the sequence "A" or "B", or for the special token of that name."""

    kind: Literal["Sequence", "SpecialToken"]
    name: str
    type_id: int = 0


class SpecialToken(NamedTuple):
    """A name that templates may use, and the tokens that it stands for: usually one, of the same name."""

    name: str
    tokens: tuple[FixedToken, ...]


Template: TypeAlias = tuple[Piece, ...]


def as_template(template: str | Iterable[object]) -> Template:
    """A template from a string such as "[CLS] $A [SEP] $B:1", or from a list of its pieces."""
    if not isinstance(template, Iterable) or isinstance(template, Mapping):
        raise InvalidValueError(f'a template is a string such as "[CLS] $A [SEP]", or a list, not {template!r:.80}')
    return tuple(map(_as_piece, filter(None, template.split(" ")) if isinstance(template, str) else template))


def _as_piece(value: object) -> Piece:
    piece = _parse_piece(value) if isinstance(value, str) else value
    match value:
        case {"Sequence": {"id": "A" | "B" as name, "type_id": int(type_id)}}:
            piece = Piece("Sequence", name, type_id)
        case {"SpecialToken": {"id": str(name), "type_id": int(type_id)}}:
            piece = Piece("SpecialToken", name, type_id)
    if not isinstance(piece, Piece) or isinstance(piece.type_id, bool) or not 0 <= piece.type_id < 1 << 32:
        raise InvalidValueError(
            f"{value!r:.80} is not a piece of a template: that is $A, $B or a token, perhaps with a type id as in $B:1"
        )
    return piece


def _parse_piece(text: str) -> Piece | None:
    name, type_id = text, None
    if typed := re.fullmatch(r"(.+):([0-9]{1,10})", text, re.DOTALL):
        name, type_id = typed[1], typed[2]
    if not name.startswith("$"):
        return Piece("SpecialToken", name, int(type_id or 0))
    sequence = re.fullmatch(r"\$(?:([AaBb])|([0-9]{0,10}))", name)
    return sequence and Piece("Sequence", (sequence[1] or "A").upper(), int(type_id or sequence[2] or 0))


def as_special_tokens(values: Mapping[str, Any] | Iterable[object] | None) -> tuple[SpecialToken, ...]:
    """Special tokens, sorted by name, from a list or from a mapping of names to ids or to objects."""
    if isinstance(values, Mapping):
        values = [
            {**value, "id": name} if isinstance(value, Mapping) else (name, value) for name, value in values.items()
        ]
    if isinstance(values, str) or not isinstance(values, Iterable | None):
        raise InvalidValueError(f'special_tokens is a list such as [("[SEP]", 102)], not {values!r:.80}')
    by_name = {special.name: special for special in map(_as_special_token, values or ())}
    return tuple(by_name[name] for name in sorted(by_name))


def _as_special_token(value: object) -> SpecialToken:
    match value:
        case SpecialToken():
            return value
        case {"id": str(name), "ids": [*ids], "tokens": [*tokens]}:
            if len(ids) != len(tokens):
                raise InvalidValueError(f"the special token {quoted(name)} has {len(ids)} ids for {len(tokens)} tokens")
            return SpecialToken(name, tuple(map(as_fixed_token, zip(tokens, ids, strict=True))))
    fixed = as_fixed_token(value)
    return SpecialToken(fixed.token, (fixed,))
