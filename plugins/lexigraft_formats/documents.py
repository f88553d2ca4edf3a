"""Formats meet tokenizers as tokenizer.json objects, so that none of them depends on a model's plugin."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

import msgspec

from lexigraft import FileError, InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import Fields

Json: TypeAlias = dict[str, Any]

_PARTS = ("normalizers", "pretokenizers", "processors", "decoders")


def assemble(
    source: str | PathLike[str], registry: Registry, special_tokens: Mapping[str, int], **components: object
) -> Tokenizer:
    """Build a tokenizer from components. Each special token must be in the model's vocabulary, or follow it."""
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    in_order = sorted(special_tokens, key=special_tokens.__getitem__)
    added = [{"id": special_tokens[token], "content": token, **flags} for token in in_order]
    document = {"version": "1.0", "added_tokens": added, **components}
    try:
        return Tokenizer.from_str(msgspec.json.encode(document), registry=registry)
    except (InvalidValueError, UnicodeEncodeError) as error:
        raise FileError(f"{source}: {str(error).removeprefix('<string>: ')}") from error


def described(tokenizer: Tokenizer, kind: str) -> Json | None:
    """Return one of a tokenizer's components, in plain JSON values."""
    component = getattr(tokenizer, kind)
    if component is None:
        return None
    plain: Json = msgspec.json.decode(msgspec.json.encode(Fields.describe(kind, component, tokenizer.registry)))
    return plain


def undecoded(component: Json) -> dict[str, msgspec.Raw]:
    """Encode the values of a component, which is how the loader takes them."""
    return {key: msgspec.Raw(msgspec.json.encode(value)) for key, value in component.items()}


def leaves(component: Json | None) -> list[Json]:
    """Return the steps of a component, with each `Sequence` replaced by its members."""
    if component is None:
        return []
    if component["type"] != "Sequence":
        return [component]
    return [leaf for key in _PARTS for member in component.get(key, ()) for leaf in leaves(member)]


def steps_of(tokenizer: Tokenizer, kind: str) -> list[Json]:
    return leaves(described(tokenizer, kind))


def sequence(key: str, steps: Sequence[Json]) -> Json | None:
    """Build the simplest component that runs some steps. `key` is the name that its kind gives to their list."""
    return {"type": "Sequence", key: list(steps)} if len(steps) > 1 else next(iter(steps), None)


def fits(step: Json, wanted: Mapping[str, object]) -> bool:
    """Whether a step has all of the wanted keys and values."""
    return all(step.get(key) == value for key, value in wanted.items())


def placeholder(token_id: int) -> str:
    """Name an id that has no token, for a format whose ids are positions."""
    return f"<unused id {token_id}>"
