"""Formats meet tokenizers as tokenizer.json objects, so that none of them depends on a model's plugin."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

import msgspec

from lexigraft import AddedToken, FileError, InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import Fields, listed, warn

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


def model_of(tokenizer: Tokenizer, types: Collection[str], target: str | PathLike[str], format_name: str) -> Json:
    """Return a tokenizer's model, which must be of one of the types that a format can hold."""
    model = described(tokenizer, "model") or {}
    if model["type"] not in types:
        raise refusal(target, format_name, f"a {model['type']} model, only {' or '.join(types)}")
    return model


def refusal(target: str | PathLike[str], format_name: str, what: str) -> InvalidValueError:
    return InvalidValueError(f"{target}: the {format_name} format cannot hold {what}")


def report_losses(target: str | PathLike[str], format_name: str, losses: Sequence[str], lossy: bool) -> None:
    """Refuse to leave out what decides ids, or with `lossy` only warn."""
    if losses and not lossy:
        raise refusal(target, format_name, f"{', or '.join(losses)}; set the option lossy to write the rest")
    if losses:
        warn(f"{target}: ids may differ, since it was written without {', or '.join(losses)}")


def ordinary_added_tokens(tokenizer: Tokenizer) -> list[str]:
    """List what is lost in a format that knows only the model's tokens and special ones."""
    tokens = [token.content for token in tokenizer.added_tokens.values() if not token.special]
    return [f"the matching of the added tokens {listed(tokens)}"] if tokens else []


def matching_rules(tokens: Iterable[AddedToken]) -> list[str]:
    """List the flags that are lost in a format that matches a token by its text alone."""
    given = list(tokens)
    flags = ("lstrip", "rstrip", "single_word")
    flagged = {flag: [token.content for token in given if getattr(token, flag)] for flag in flags}
    return [f"{flag} on {listed(contents)}" for flag, contents in flagged.items() if contents]


def report_special_tokens(target: str | PathLike[str], tokenizer: Tokenizer, recognized: Collection[str]) -> None:
    """Warn of special tokens that will be read back differently. A reader takes those in `recognized` as special."""
    special = [token for token in tokenizer.added_tokens.values() if token.special]
    names = {token.content for token in special}
    if unmarked := [token.content for token in special if token.content not in recognized]:
        warn(
            f"{target}: it cannot mark {listed(unmarked)} as special, so a reader will cut them into pieces; "
            "name all special tokens in the option special_tokens when you load it"
        )
    if plain := [token for token in recognized if token not in names]:
        warn(f"{target}: a reader will take {listed(plain)} for special tokens, which they are not here")
    if rules := matching_rules(special):
        warn(f"{target}: ids may differ around special tokens, since it was written without {', or '.join(rules)}")


def tokens_in_order(tokenizer: Tokenizer, target: str | PathLike[str], format_name: str) -> list[str | None]:
    """Return the token of each id, and None for an id that has none."""
    tokens: list[str | None] = [None] * tokenizer.id_limit
    for token, token_id in tokenizer.get_vocab().items():
        if (other := tokens[token_id]) is not None:
            raise refusal(target, format_name, f"two tokens with one id: {listed([other, token])}")
        tokens[token_id] = token
    return tokens


def placeholder(token_id: int) -> str:
    """Name an id that has no token, for a format whose ids are positions."""
    return f"<unused id {token_id}>"
