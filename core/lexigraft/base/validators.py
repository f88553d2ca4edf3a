"""attrs validators for the options of components. Their errors name the component, the option and what it takes."""

from collections.abc import Callable
from typing import Any

from attrs import Attribute

from lexigraft.base.errors import InvalidValueError, check_count


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not any("\ud800" <= char <= "\udfff" for char in value)


_PLAIN: dict[object, tuple[str, Callable[[object], bool]]] = {
    bool: ("True or False", lambda value: isinstance(value, bool)),
    str: ("a str without lone surrogates", _is_text),
}


def must_be(
    wanted: type[bool | int | str] | str, holds: Callable[[Any], object] = bool, *, least: int = 0
) -> Callable[[object, "Attribute[Any]", Any], None]:
    """An attrs validator whose error names the component, the option and what it takes.

    `must_be(bool)`, `must_be(str)` and `must_be(int, least=1)` check the usual options. For any other, describe the
    values and give a test, as in `must_be("an even number", lambda number: number % 2 == 0)`.
    """
    description, accepts = _PLAIN.get(wanted, (wanted, holds))

    def check(component: object, option: "Attribute[Any]", value: object) -> None:
        name = f"{type(component).__name__}: {option.alias}"
        if wanted is int:
            check_count(name, value, least)
        elif not accepts(value):
            raise InvalidValueError(f"{name} must be {description}, not {value!r:.80}")

    return check
