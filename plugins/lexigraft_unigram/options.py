"""attrs validators for the options of the model and its trainer."""

from collections.abc import Callable
from typing import Any, TypeAlias

from attrs import Attribute

from lexigraft import InvalidValueError

Validator: TypeAlias = Callable[[object, "Attribute[Any]", Any], None]


def must_be(wanted: str, holds: Callable[[Any], object]) -> Validator:
    def check(_: object, option: "Attribute[Any]", value: object) -> None:
        if not holds(value):
            raise InvalidValueError(f"{option.name} must be {wanted}, not {value!r:.60}")

    return check


def whole_number(least: int) -> Validator:
    return must_be(f"a whole number of at least {least}", lambda value: type(value) is int and value >= least)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


flag = must_be("True or False", lambda value: isinstance(value, bool))
