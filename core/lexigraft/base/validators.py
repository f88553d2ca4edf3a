"""Declaring a component with attrs: its class, and validators whose errors name the option and what it takes."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs
from attrs import Attribute

from lexigraft.base.errors import InvalidValueError, check_count

__all__ = ["component", "must_be"]

if TYPE_CHECKING:
    from attrs import frozen as component
else:

    def component(declared: type) -> type:
        """`attrs.frozen`, but quicker to import: all such classes share one `__repr__`, `__eq__` and `__hash__`.

        attrs would compile those three anew for each class, and every process that loads a tokenizer would wait for it.
        """
        declared = attrs.frozen(declared, repr=False, eq=False)
        for name, method in [("__repr__", _show), ("__eq__", _is_equal), ("__hash__", _hash)]:
            if name not in vars(declared):
                setattr(declared, name, method)
        return declared


def _compared(self: Any) -> tuple[object, ...]:
    return tuple([getattr(self, field.name) for field in type(self).__attrs_attrs__ if field.eq is not False])


def _is_equal(self: object, other: object) -> Any:
    return _compared(self) == _compared(other) if type(other) is type(self) else NotImplemented


def _hash(self: object) -> int:
    return hash((type(self), _compared(self)))


def _show(self: Any) -> str:
    formats = {field.name: repr if field.repr is True else field.repr for field in type(self).__attrs_attrs__}
    shown = [f"{name}={show(getattr(self, name))}" for name, show in formats.items() if show]
    return f"{type(self).__name__}({', '.join(shown)})"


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
