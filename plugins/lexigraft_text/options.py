"""attrs validators for the options of components."""

from collections.abc import Callable
from typing import Any

import attrs

from lexigraft import InvalidValueError
from lexigraft.plugin import near_matches, quoted

Validator = Callable[[Any, "attrs.Attribute[Any]", Any], None]


def wrong_option(component: object, field: "attrs.Attribute[Any]", wanted: str, value: object) -> InvalidValueError:
    return InvalidValueError(f"{type(component).__name__}: {field.alias} must be {wanted}, not {value!r:.80}")


def is_flag(component: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if not isinstance(value, bool):
        raise wrong_option(component, field, "True or False", value)


def is_character(component: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if not isinstance(value, str) or len(value) != 1 or "\ud800" <= value <= "\udfff":
        raise wrong_option(component, field, "one character", value)


def is_one_of(*choices: str) -> Validator:
    def check(component: object, field: "attrs.Attribute[Any]", value: object) -> None:
        if not isinstance(value, str):
            raise wrong_option(component, field, "a string", value)
        if value not in choices:
            name = type(component).__name__
            raise InvalidValueError(f"{name}: {quoted(value)} is not a {field.alias}; {near_matches(value, choices)}")

    return check


def as_tuple(components: Any) -> Any:
    """A converter for a field that `holds_components` then checks."""
    return tuple(components) if hasattr(components, "__iter__") else components


def holds_components(kind: str, method: str) -> Validator:
    """For the members of a `Sequence`: each has `method`, or is a composite."""

    def check(component: object, field: "attrs.Attribute[Any]", value: object) -> None:
        if not isinstance(value, tuple):
            raise wrong_option(component, field, f"a list of {kind}s", value)
        for member in value:
            if isinstance(member, type | str) or not (hasattr(member, method) or hasattr(member, "steps")):
                raise wrong_option(component, field, f"a list of {kind}s, so each item must be one", member)

    return check
