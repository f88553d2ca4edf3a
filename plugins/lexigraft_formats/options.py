"""Checks for the options of formats, whose values come from users."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from lexigraft import InvalidValueError


def option(default: object, meaning: str, accepts: Callable[[Any], bool], repr: bool = True) -> Any:
    """Make an attrs field whose value must be the default or pass a test."""

    def check(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
        if value is not default and not accepts(value):
            raise InvalidValueError(f"the option {field.name} must be {meaning}, not {value!r}")

    return attrs.field(default=default, validator=check, repr=repr)


def flag(default: bool | None = False) -> Any:
    return option(default, "true or false", lambda value: isinstance(value, bool))


def text() -> Any:
    return option(None, "a string", lambda value: isinstance(value, str) and bool(value))


def path() -> Any:
    return option(None, "a path", lambda value: isinstance(value, str | os.PathLike))


def is_token_list(value: object) -> bool:
    if isinstance(value, str) or not isinstance(value, Sequence):
        return False
    return all(isinstance(token, str) and token for token in value)


def is_token_table(value: object) -> bool:
    return isinstance(value, Mapping) and is_token_list(list(value)) and all(type(n) is int for n in value.values())
