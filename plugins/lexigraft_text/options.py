"""attrs validators that only this package needs."""

from collections.abc import Callable
from typing import Any

import attrs

from lexigraft import InvalidValueError
from lexigraft.plugin import must_be, near_matches, quoted

Validator = Callable[[Any, "attrs.Attribute[Any]", Any], None]

is_character = must_be(
    "one character", lambda value: isinstance(value, str) and len(value) == 1 and not "\ud800" <= value <= "\udfff"
)


def is_one_of(*choices: str) -> Validator:
    def check(component: object, field: "attrs.Attribute[Any]", value: object) -> None:
        if value not in choices:
            name, hint = type(component).__name__, near_matches(str(value), choices)
            raise InvalidValueError(f"{name}: {quoted(str(value))} is not a {field.alias}; {hint}")

    return check


def as_tuple(components: Any) -> Any:
    """A converter for a field that `holds_components` then checks."""
    return tuple(components) if hasattr(components, "__iter__") else components


def holds_components(kind: str, method: str) -> Validator:
    """For the members of a `Sequence`: each has `method`, or is a composite."""

    def is_member(member: object) -> bool:
        return not isinstance(member, type | str) and (hasattr(member, method) or hasattr(member, "steps"))

    return attrs.validators.deep_iterable(
        must_be(f"a list of {kind}s, so each item must be one", is_member),
        must_be(f"a list of {kind}s", lambda value: isinstance(value, tuple)),
    )
