"""Plain data as attrs classes, through cattrs: no value is coerced, and no key is ignored."""

import collections.abc
import dataclasses
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, Final, Literal

import attrs
import cattrs
from cattrs.cols import list_structure_factory, mapping_structure_factory
from cattrs.gen import make_dict_structure_fn

from lexigraft import Corpus, InvalidValueError, Registry
from lexigraft.plugin import Step, near_matches, quoted
from lexigraft_workflows.config.inputs import CorpusTable, resolve
from lexigraft_workflows.config.problems import ConfigError, blame, join
from lexigraft_workflows.config.sources import Mixture, MixtureKey, WeightedCorpusTable
from lexigraft_workflows.declarations.catalog import class_of, names_of
from lexigraft_workflows.declarations.step import step_for

Hook = Callable[[Any, Any], Any]

_SHAPES: Final[dict[type, str]] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "a table",
    types.NoneType: "nothing",
}
_LISTS: Final = (
    list,
    tuple,
    set,
    frozenset,
    collections.abc.Sequence,
    collections.abc.Collection,
    collections.abc.Iterable,
)


def is_table(hint: Any) -> bool:
    """Whether a type is a class whose fields are keys."""
    return isinstance(hint, type) and (attrs.has(hint) or dataclasses.is_dataclass(hint))


def is_list(hint: Any) -> bool:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    return origin in _LISTS and (origin is not tuple or not arguments or arguments[-1] is ...)


def is_mapping(hint: Any) -> bool:
    return (typing.get_origin(hint) or hint) in (dict, Mapping)


def is_union(hint: Any) -> bool:
    return typing.get_origin(hint) in (typing.Union, types.UnionType)


def is_literal(hint: Any) -> bool:
    return typing.get_origin(hint) is Literal


def fields_of(cls: Any) -> list[Any]:
    fields = attrs.fields(cls) if attrs.has(cls) else dataclasses.fields(cls) if is_table(cls) else ()
    return [field for field in fields if field.init]


def keys_of(cls: Any) -> list[str]:
    return [getattr(field, "alias", field.name) for field in fields_of(cls)]


def _shapes(hint: Any) -> tuple[type, ...]:
    """The kinds of plain value that can stand for a type."""
    if is_union(hint):
        return tuple(shape for member in typing.get_args(hint) for shape in _shapes(member))
    if is_literal(hint):
        return tuple(map(type, typing.get_args(hint)))
    if hint is Corpus or hint is Mixture:
        return str, list, dict
    if hint is Path or hint is float:
        return (str,) if hint is Path else (float, int)
    if hint is Step or is_table(hint) or is_mapping(hint):
        return (dict,)
    if is_list(hint):
        return (list,)
    return (hint,) if hint in _SHAPES else tuple(_SHAPES)


def _require_shape(value: object, hint: Any) -> None:
    shapes = _shapes(hint)
    if type(value) in shapes:
        return
    wanted = dict.fromkeys(_SHAPES[shape] for shape in shapes if shape is not types.NoneType)
    if float in shapes:
        wanted.pop(_SHAPES[int], None)
    advice = ""
    if isinstance(value, str):
        found = f"the string {quoted(value)}"
        advice = "; put it in brackets" if list in shapes else ""
    elif isinstance(value, int | float):
        found = str(value).lower()
        advice = "; if it is text, put it in quotes" if str in shapes else ""
    else:
        found = _SHAPES.get(type(value), type(value).__name__)
    raise InvalidValueError(f"expected {' or '.join(wanted)}, not {found}{advice}")


def _shaped(hook: Hook, hint: Any) -> Hook:
    def checked(value: object, _: object) -> object:
        _require_shape(value, hint)
        return hook(value, hint)

    return checked


def _choice(value: Any, hint: Any) -> object:
    choices = typing.get_args(hint)
    if value not in choices:
        raise InvalidValueError(f"{quoted(str(value))} is not a choice; {near_matches(str(value), map(str, choices))}")
    return value


class Structurer:
    """Builds objects from a config's values. Paths are taken from `folder`, and names are asked of `registry`."""

    def __init__(self, folder: Path, registry: Registry) -> None:
        self.folder, self.registry = folder, registry
        self.corpus_files: list[str] = []
        """The files of each corpus are added here as it is built."""
        self._class_of = cache(lambda kind, name: class_of(kind, name, registry, step_for))
        self._converter = converter = cattrs.Converter(forbid_extra_keys=True)
        factories: list[tuple[Callable[[Any], bool], Callable[[Any], Hook]]] = [
            (
                is_table,
                partial(
                    make_dict_structure_fn, converter=converter, _cattrs_forbid_extra_keys=True, _cattrs_use_alias=True
                ),
            ),
            (is_list, self._list_hook),
            (is_mapping, partial(mapping_structure_factory, converter=converter)),
            (is_literal, lambda hint: _choice),
            (is_union, lambda hint: self._member),
            (lambda hint: hint is Corpus, lambda hint: self._corpus),
            (lambda hint: hint is Mixture, lambda hint: self._mixture),
            (lambda hint: hint is Step, lambda hint: lambda table, _: self.tagged("step", table)),
        ]
        for applies, make in factories:
            converter.register_structure_hook_factory(applies, partial(_shaped_factory, make))
        for scalar in (bool, int, float, str):
            converter.register_structure_hook(scalar, _shaped(lambda value, kind: kind(value), scalar))
        converter.register_structure_hook(Path, _shaped(lambda text, _: Path(resolve(text, folder)), Path))

    def structure(self, value: object, hint: Any) -> Any:
        """`value` as the type `hint`, or a `ConfigError` with everything that is wrong with it."""
        try:
            return self._converter.structure(value, hint)
        except (cattrs.BaseValidationError, InvalidValueError) as error:
            raise ConfigError(_problems(error, "")) from None

    def tagged(self, kind: str, table: Mapping[str, object]) -> Any:
        """An instance of the registered class that a table's `type` names. The other keys are its options."""
        options = dict(table)
        with blame("type"):
            if (name := options.pop("type", None)) is None:
                choices = ", ".join(names_of(kind, self.registry))
                raise InvalidValueError(f"this key is required; the choices are {choices}")
            cls = self._class_of(kind, self.structure(name, str))
        if is_table(cls):
            return self.structure(options, cls)
        try:
            return cls(**options)
        except TypeError as error:
            raise InvalidValueError(str(error)) from error

    def _list_hook(self, hint: Any) -> Hook:
        origin = typing.get_origin(hint) or hint
        as_list: Any = types.GenericAlias(list, typing.get_args(hint)[:1] or Any)
        items = list_structure_factory(as_list, self._converter)
        container = origin if origin in (list, set, frozenset) else tuple
        return lambda value, _: container(items(value, list))

    def _member(self, value: object, union: Any) -> object:
        """The first member of a union that takes a value of this shape."""
        if value is None:
            return None
        return self.structure(value, next(hint for hint in typing.get_args(union) if type(value) in _shapes(hint)))

    def _corpus(self, value: object, _: object) -> Corpus:
        table: CorpusTable = self.structure(value if isinstance(value, dict) else {"paths": value}, CorpusTable)
        return self._open(table)

    def _mixture(self, value: object, _: object) -> Mixture:
        """The bare paths of a list are one corpus, and each of its tables is another."""
        given = self.structure(value, MixtureKey)
        entries = given if isinstance(given, list) else [given]
        tables = [entry for entry in entries if not isinstance(entry, str)]
        if (paths := [entry for entry in entries if isinstance(entry, str)]) or not tables:
            tables.insert(0, WeightedCorpusTable(paths))
        return Mixture((self._open(table), table.weight) for table in tables)

    def _open(self, table: CorpusTable) -> Corpus:
        corpus = table.open(self.folder, self.registry)
        self.corpus_files += corpus.files
        return corpus


def _shaped_factory(make: Callable[[Any], Hook], hint: Any) -> Hook:
    return _shaped(make(hint), hint)


def _problems(error: BaseException, path: str) -> Iterator[tuple[str, str]]:
    """The leaves of cattrs' tree of exceptions. A misspelt key comes before the one that is therefore missing."""
    if isinstance(error, ConfigError):
        yield from error.under(path).problems
    elif isinstance(error, cattrs.ForbiddenExtraKeysError):
        for key in sorted(error.extra_fields):
            yield join(path, key), f"unknown key; {near_matches(key, keys_of(error.cl))}"
    elif isinstance(error, cattrs.ClassValidationError | cattrs.IterableValidationError):
        placed, general = error.group_exceptions()
        for inner in general:
            yield from _problems(inner, path)
        for inner, note in placed:
            place = note.name.lstrip("_") if isinstance(note, cattrs.AttributeValidationNote) else note.index
            if isinstance(inner, KeyError) and inner.args == (place,):
                yield join(path, place), "this key is required"
            else:
                yield from _problems(inner, join(path, place))
    else:
        # attrs' validators give the field and the value after their message.
        yield path, str(error.args[0] if isinstance(error, ValueError | TypeError) and error.args else error)
