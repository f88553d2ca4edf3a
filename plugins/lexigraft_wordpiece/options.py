"""Checks of the options of the model and the trainer, as attrs validators."""

from typing import Any

import attrs

from lexigraft import InvalidValueError


def is_text(owner: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if not isinstance(value, str) or any("\ud800" <= char <= "\udfff" for char in value):
        raise InvalidValueError(f"{field.name} must be a str without lone surrogates, not {value!r:.60}")


def is_count(owner: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if type(value) is not int or value < 0:
        raise InvalidValueError(f"{field.name} must be a whole number, 0 or more, not {value!r:.60}")


def is_flag(owner: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if not isinstance(value, bool):
        raise InvalidValueError(f"{field.name} must be True or False, not {value!r:.60}")
