"""attrs validators for the options of components. Their errors name the component, the option and what it takes."""

from collections.abc import Callable
from typing import Any, TypeAlias

from attrs import Attribute

from lexigraft.base.errors import InvalidValueError, check_count

Validator: TypeAlias = Callable[[object, "Attribute[Any]", Any], None]


def must_be(wanted: str, holds: Callable[[Any], object]) -> Validator:
    """A validator that accepts the values for which `holds` is true. `wanted` describes them."""

    def check(component: object, option: "Attribute[Any]", value: object) -> None:
        if not holds(value):
            raise InvalidValueError(f"{type(component).__name__}: {option.alias} must be {wanted}, not {value!r:.80}")

    return check


def whole_number(least: int = 0) -> Validator:
    return lambda component, option, value: check_count(f"{type(component).__name__}: {option.alias}", value, least)


is_flag = must_be("True or False", lambda value: isinstance(value, bool))
is_text = must_be(
    "a str without lone surrogates",
    lambda value: isinstance(value, str) and not any("\ud800" <= char <= "\udfff" for char in value),
)
