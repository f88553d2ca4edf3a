"""Checks of the options that the model and the trainer take."""

from lexigraft import InvalidValueError


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise InvalidValueError(f"{name} must be true or false, not {value!r:.60}")


def check_text(name: str, value: object) -> None:
    """Accept a string that UTF-8 can hold, or None."""
    if value is not None and (not isinstance(value, str) or any("\ud800" <= char <= "\udfff" for char in value)):
        raise InvalidValueError(f"{name} must be a string without lone surrogates, or None, not {value!r:.60}")


def check_count(name: str, value: object, least: int = 0) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise InvalidValueError(f"{name} must be a whole number, at least {least}, not {value!r:.60}")
