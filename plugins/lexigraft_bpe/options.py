"""Checks of the options that the model and the trainer take."""

from lexigraft import InvalidValueError


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise InvalidValueError(f"{name} must be true or false, not {value!r:.60}")


def check_text(name: str, value: object) -> None:
    """Accept a string that UTF-8 can hold, or None."""
    if value is not None and (not isinstance(value, str) or any("\ud800" <= char <= "\udfff" for char in value)):
        raise InvalidValueError(f"{name} must be a string without lone surrogates, or None, not {value!r:.60}")
