"""One check of arguments at the edge of the public API, by the function's own type hints."""

import inspect
import os
import typing
from collections.abc import Callable, Iterable
from functools import cache, wraps
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar

from lexigraft.base.errors import InvalidTypeError, near_matches

P = ParamSpec("P")
R = TypeVar("R")
_PLAIN = {NoneType: "None", bool: "True or False", int: "a whole number", float: "a number", os.PathLike: "a path"}


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function refuse an argument of the wrong type, by name. The items of a collection are its own to check."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        names, kinds = _parameters(function)
        for name, value in [*zip(names, args, strict=False), *kwargs.items()]:
            if name in kinds and not any(_fits(value, kind) for kind in kinds[name]):
                wanted = " or ".join(dict.fromkeys(_PLAIN.get(kind, _with_article(kind)) for kind in kinds[name]))
                given = f"{_with_article(type(value))}: {value!r:.60}"
                advice = "; lexigraft.load reads one" if wanted.startswith("a Tokenizer") else ""
                raise InvalidTypeError(f"{function.__name__}: {name} must be {wanted}, not {given}{advice}")
        _check_keywords(function, kwargs)
        return function(*args, **kwargs)

    return call


def known_keywords(function: Callable[P, R]) -> Callable[P, R]:
    """The part of `checked` that refuses a misspelt keyword, for a function that checks the values itself."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        _check_keywords(function, kwargs)
        return function(*args, **kwargs)

    return call


def _check_keywords(function: Callable[..., object], given: Iterable[str]) -> None:
    spec = _spec(function)
    known = [*(name for name in spec.args if name not in ("self", "cls")), *spec.kwonlyargs]
    if not spec.varkw and (unknown := [name for name in given if name not in known]):
        raise InvalidTypeError(
            f"{function.__name__}: unexpected keyword argument {unknown[0]!r}; {near_matches(unknown[0], known)}"
        )


_spec = cache(inspect.getfullargspec)


@cache
def _parameters(function: Callable[..., object]) -> tuple[list[str], dict[str, list[Any]]]:
    """The names that can be given by position, and the classes that each parameter takes."""
    spec, hints = _spec(function), typing.get_type_hints(function)
    return spec.args, {name: _classes(hints[name]) for name in [*spec.args, *spec.kwonlyargs] if name in hints}


def _classes(hint: Any) -> list[Any]:
    origin = typing.get_origin(hint)
    if origin in (typing.Union, UnionType):
        return [kind for member in typing.get_args(hint) for kind in _classes(member)]
    if origin is Literal:
        return list(map(type, typing.get_args(hint)))
    return [hint if hint == Iterable[str] else kind if isinstance(kind := origin or hint, type) else object]


def _fits(value: object, kind: Any) -> bool:
    if kind in (bool, int, float):  # numpy's numbers are none of these classes
        return hasattr(value, "__index__" if kind is int else "__float__") or (kind is bool and value is None)
    if kind in (Iterable, Iterable[str]):
        return hasattr(value, "__iter__") or hasattr(value, "__getitem__")
    if getattr(kind, "_is_protocol", False):
        return all(hasattr(value, name) for name in vars(kind) if not name.startswith("_"))
    return kind is Any or isinstance(value, kind)


def _with_article(kind: Any) -> str:
    name = "iterable of str" if kind == Iterable[str] else kind.__name__
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"
