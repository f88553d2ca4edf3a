"""Checks of the options of normalizers, as attrs validators."""

from typing import Any

import attrs

from lexigraft import InvalidValueError


def option_error(owner: object, field: "attrs.Attribute[Any]", value: object, expected: str) -> InvalidValueError:
    return InvalidValueError(f"{type(owner).__name__}: {field.name} must be {expected}, not {value!r:.60}")


def is_flag(owner: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if not isinstance(value, bool):
        raise option_error(owner, field, value, "True or False")


def is_text(owner: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if not isinstance(value, str):
        raise option_error(owner, field, value, "a str")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise option_error(owner, field, value, "text without lone surrogates") from None
