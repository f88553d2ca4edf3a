"""Reading a function's options from its signature, its type hints and the `Args:` section of its docstring."""

import inspect
import operator
import os
import re
import textwrap
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Final, Literal

from attrs import NOTHING, evolve, frozen

import lexigraft
from lexigraft import Corpus, PluginError, Tokenizer, WordCounts
from lexigraft_workflows.functions.hints import Kind

_SUPPLIED: Final = ("executor", "registry", "show_progress")
_SCALARS: Final = (bool, int, float, str)


@frozen
class Parameter:
    """One parameter of a function."""

    name: str
    kind: Kind
    plain_types: tuple[Any, ...]
    """The members of its type that a pipeline file can hold."""
    default: Any
    """`attrs.NOTHING` if it is required."""
    help: str

    @property
    def required(self) -> bool:
        return self.default is NOTHING

    @property
    def least(self) -> int:
        """The smallest whole number that it takes: 0, or 1 for a maximum, unless the default is below that."""
        least = int(self.name.startswith("max_"))
        return least if not isinstance(self.default, int) or self.default >= least else -(1 << 63)


def parameters_of(function: Callable[..., object]) -> list[Parameter]:
    """The parameters that a user can give. One of another type, such as a tensor, is left at its default."""
    helps = _described(lexigraft.count_words) | _described(function)
    found: list[Parameter] = []
    for name, hint, default in _declared(function):
        members = list(_members(hint))
        plain_types = tuple(dict.fromkeys(filter(None, map(_plain, members))))
        kind = _kind(name, members, plain_types)
        if kind is Kind.TOKENIZER and all(other.kind is not Kind.SUBJECT for other in found):
            kind = Kind.SUBJECT
        if kind is not None:
            found.append(Parameter(name, kind, plain_types, default, helps.get(name, "")))
        elif default is NOTHING:
            raise PluginError(f"{function.__name__} needs {name}, and no command or step can give a value of its type")
    has_texts = any(parameter.kind in (Kind.TEXTS, Kind.TEXTS_OR_COUNTS) for parameter in found)
    if not has_texts and len(found) > 1 and found[1].kind is Kind.VALUE and list[str] in found[1].plain_types:
        found[1] = evolve(found[1], kind=Kind.WORDS)
    return found


def returns_tokenizer(function: Callable[..., object]) -> bool:
    return _resolved(inspect.signature(function).return_annotation, function) is Tokenizer


def description_of(function: Callable[..., object]) -> str:
    """The docstring, up to its first section or example."""
    return re.split(r"^(?:[A-Z]\w+:$|>>>)", inspect.getdoc(function) or "", maxsplit=1, flags=re.MULTILINE)[0].strip()


def _described(function: Callable[..., object]) -> dict[str, str]:
    section = re.search(r"^Args:\n((?: +.*\n?)+)", inspect.getdoc(function) or "", re.MULTILINE)
    entries = re.findall(r"^(\w[\w, ]*):(.*(?:\n +.*)*)", textwrap.dedent(section[1]) if section else "", re.MULTILINE)
    return {name.strip(): " ".join(text.split()) for names, text in entries for name in names.split(",")}


def _declared(function: Callable[..., object]) -> Iterator[tuple[str, Any, Any]]:
    """Each parameter's name, hint and default. `**options: Unpack[SomeTypedDict]` gives one for each key."""
    for name, parameter in inspect.signature(function).parameters.items():
        hint = _resolved(parameter.annotation, function)
        default = NOTHING if parameter.default is parameter.empty else parameter.default
        if typing.get_origin(hint) is typing.Unpack:
            [table] = typing.get_args(hint)
            for key, inner in table.__annotations__.items():
                yield key, _resolved(inner, table), NOTHING if key in table.__required_keys__ else None
        elif parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            yield name, type(default) if hint is parameter.empty else hint, default


class _Unknown(type):
    """The type of a stand-in for a name that is imported only for type checkers, such as `torch`."""

    def __getattr__(cls, name: str) -> "_Unknown":
        if name.startswith("_"):
            raise AttributeError(name)
        return cls

    def __getitem__(cls, arguments: object) -> "_Unknown":
        return cls


def _resolved(hint: object, owner: Any) -> Any:
    """A hint with the names in its strings looked up, and nothing imported."""
    holder = types.SimpleNamespace(__annotations__={"hint": hint})
    scope = getattr(inspect.unwrap(owner), "__globals__", None) or vars(inspect.getmodule(owner) or lexigraft)
    known = {"Tokenizer": Tokenizer, "Corpus": Corpus, "Iterable": Iterable, "Mapping": Mapping, "Path": Path}
    missing: dict[str, object] = {}
    while True:
        try:
            return typing.get_type_hints(holder, scope, missing, include_extras=True)["hint"]
        except NameError as error:
            if not error.name or error.name in missing:
                raise
            missing[error.name] = known.get(error.name) or _Unknown(error.name, (), {})


def _members(hint: Any) -> Iterator[Any]:
    """The alternatives of a union, and the notes of an `Annotated`."""
    if typing.get_origin(hint) in (typing.Union, types.UnionType, Annotated):
        for member in typing.get_args(hint):
            yield from _members(member)
    else:
        yield hint


def union_of(members: Iterable[Any]) -> Any:
    return reduce(operator.or_, members)


def _plain(hint: Any) -> Any:
    """The same type in the terms of a pipeline file, or None if it has no such form."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint in _SCALARS or origin is Literal:
        return hint
    if not (isinstance(origin, type) and issubclass(origin, Iterable) and arguments):
        return None
    is_table = issubclass(origin, Mapping)
    items = [item for item in _members(arguments[-1 if is_table else 0]) if item in _SCALARS]
    if not items:
        return None
    return types.GenericAlias(dict, (str, union_of(items))) if is_table else types.GenericAlias(list, union_of(items))


def _kind(name: str, members: list[Any], plain_types: tuple[Any, ...]) -> Kind | None:
    takes_counts = WordCounts in members or {list[str], dict[str, int]} <= {*plain_types}
    if name == "texts":
        return Kind.TEXTS_OR_COUNTS if takes_counts else Kind.TEXTS
    if stated := [member for member in members if isinstance(member, Kind)]:
        return stated[0]
    for member in members:
        if typing.get_origin(member) in (Sequence, list):
            items = list(_members(typing.get_args(member)[0]))
            if _kind("", items, tuple(map(_plain, items))) is Kind.CORPUS:
                return Kind.CORPORA
    if name in _SUPPLIED:
        return Kind.CONTEXT
    if name == "report" and not plain_types:
        return Kind.REPORT
    if Tokenizer in members:
        return Kind.TOKENIZER
    if takes_counts or Corpus in members:
        return Kind.CORPUS
    if any((typing.get_origin(member) or member) in (Path, os.PathLike) for member in members):
        return {"checkpoint": Kind.CHECKPOINT, "output": Kind.OUTPUT_FOLDER}.get(name, Kind.INPUT_FILE)
    return Kind.VALUE if plain_types else None
