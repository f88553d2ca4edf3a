"""Reading a function's options from its signature, its type hints and the `Args:` section of its docstring."""

import inspect
import operator
import os
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import cache, reduce
from pathlib import Path
from typing import Annotated, Any, Final, Literal

import attrs
from attrs import NOTHING, evolve, frozen
from docstring_parser import Docstring, ParseError, google

import lexigraft
from lexigraft import Corpus, PluginError, Tokenizer, WordCounts
from lexigraft.plugin import Option

_SUPPLIED: Final = ("executor", "registry", "show_progress", "load_warnings", "origin")
_SCALARS: Final = (bool, int, float, str)


class Kind(StrEnum):
    """What a parameter is to a command or a step. Those that a marker can state are spelled as its `role`."""

    VALUE = "value"
    """A number, a string, a flag, or a list or table of them."""
    SUBJECT = "subject"
    """The tokenizer that a pipeline hands from step to step."""
    TOKENIZER = "tokenizer"
    CURRENT = "current"
    """An optional tokenizer, of a function that has no subject. A pipeline gives its own."""
    BASELINE = "baseline"
    TOKENIZERS = "tokenizers"
    """Tokenizers by name. A pipeline adds its baseline and its present one."""
    NAMES = "names"
    MODEL = "model"
    ORIGIN = "origin"
    CORPUS = "corpus"
    STREAM = "stream"
    COUNTABLE = "countable"
    """The main corpus, of a function that also takes word counts in its place."""
    CORPORA = "corpora"
    """A list of corpora. On the command line, each path is one."""
    NAMED_CORPORA = "named corpora"
    WORDS = "words"
    """The list of strings that a function with no corpus works on. It may come from a file."""
    INPUT = "input"
    OUTPUT = "output"
    OUTPUT_FOLDER = "output folder"
    OUTPUT_TOKENIZER = "output tokenizer"
    WORK_FOLDER = "work folder"
    REPORT_FILES = "report files"
    """Where the result is saved. The function has no such parameter."""
    CONTEXT = "context"
    """What the pipeline supplies under this name."""
    CALLBACK = "callback"


OUTPUTS: Final = (Kind.OUTPUT, Kind.OUTPUT_FOLDER, Kind.OUTPUT_TOKENIZER, Kind.WORK_FOLDER, Kind.REPORT_FILES)
HIDDEN: Final = (Kind.CONTEXT, Kind.CALLBACK, Kind.NAMES)
_USUAL_HELP: Final = {
    Kind.SUBJECT: "A tokenizer's file, folder or hub id.",
    Kind.CORPUS: "Files, folders, globs or python:MODULE.",
    Kind.STREAM: "Files, folders, globs or python:MODULE.",
    Kind.COUNTABLE: "Files, folders, globs or python:MODULE.",
}


@frozen(eq=False)
class Parameter:
    """One parameter of a function."""

    name: str
    kind: Kind
    plain_types: tuple[Any, ...] = ()
    """The members of its type that a pipeline file can hold."""
    default: Any = None
    """`attrs.NOTHING` if it is required."""
    help: str = ""
    option: Option = attrs.Factory(Option)

    @property
    def key(self) -> str:
        return self.option.key or ("corpus" if self.name == "texts" else self.name)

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
    counting = {name: text for name, text in _helps(lexigraft.count_words).items() if name != "texts"}
    helps = counting | _helps(function)
    found: list[Parameter] = []
    for name, hint, default in _declared(function):
        members = list(members_of(hint))
        option = _merged(member for member in members if isinstance(member, Option))
        plain_types = tuple(dict.fromkeys(filter(None, map(_plain, members))))
        kind = _kind(name, members, plain_types)
        if kind is Kind.TOKENIZER and all(other.kind not in (Kind.SUBJECT, Kind.CURRENT) for other in found):
            kind = Kind.SUBJECT if default is NOTHING else Kind.CURRENT
        if kind is not None:
            help = helps.get(name) or _USUAL_HELP.get(kind, "")
            found.append(Parameter(name, kind, plain_types, default, help, option))
        elif default is NOTHING:
            raise PluginError(f"{function.__name__} needs {name}, and no command or step can give a value of its type")
    if len(found) > 1 and found[0].kind is Kind.SUBJECT and all(each.name not in ("texts", "file") for each in found):
        is_list = [typing.get_origin(hint) for hint in found[1].plain_types] == [list]
        if found[1].kind is Kind.VALUE and is_list and str in members_of(typing.get_args(found[1].plain_types[0])[0]):
            found[1] = evolve(found[1], kind=Kind.WORDS)
    if forms := getattr(result_of(function), "FORMS", ()):
        flags = None if any(each.name == "output" for each in found) else "-o --output"
        help = f"Also save the report, as {', '.join(f'.{form}' for form in forms)}."
        found.append(Parameter("report", Kind.REPORT_FILES, default=(), help=help, option=Option(flags)))
    return found


def result_of(function: Callable[..., object]) -> Any:
    """The type that the function returns. It is `object` if the function does not say."""
    hint = inspect.signature(function).return_annotation
    return object if hint is inspect.Signature.empty else _resolved(hint, function)


def description_of(function: Callable[..., object]) -> str:
    """The docstring, without its sections and its Python examples."""
    docstring = _docstring(function)
    separator = "\n\n" if docstring.blank_after_short_description else "\n"
    return f"{docstring.short_description or ''}{separator}{docstring.long_description or ''}".strip()


@cache
def _docstring(function: Callable[..., object]) -> Docstring:
    text = (inspect.getdoc(function) or "").partition("\n>>>")[0]
    try:
        return google.parse(text)
    except ParseError:  # a section in another style costs the options their help, and not the user the operation
        return google.parse(text.partition("\n")[0])


def _helps(function: Callable[..., object]) -> dict[str, str]:
    entries = [(entry.arg_name, " ".join((entry.description or "").split())) for entry in _docstring(function).params]
    return {name.strip(): text for names, text in entries for name in names.split(",")}


def _declared(function: Callable[..., object]) -> Iterator[tuple[str, Any, Any]]:
    """Each parameter's name, hint and default."""
    for name, parameter in inspect.signature(function).parameters.items():
        hint = _resolved(parameter.annotation, function)
        default = NOTHING if parameter.default is parameter.empty else parameter.default
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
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
    owner = owner.__init__ if inspect.isclass(owner) else owner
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


def members_of(hint: Any) -> Iterator[Any]:
    """The alternatives of a union, and the notes of an `Annotated`."""
    if typing.get_origin(hint) in (typing.Union, types.UnionType, Annotated):
        for member in typing.get_args(hint):
            yield from members_of(member)
    else:
        yield hint


def union_of(members: Iterable[Any]) -> Any:
    return reduce(operator.or_, members)


def _merged(options: Iterable[Option]) -> Option:
    """One marker for several, as in `Annotated[OutputFile, Option("-o")]`."""
    return Option(**{name: value for each in options for name, value in attrs.asdict(each).items() if value})


def _plain(hint: Any) -> Any:
    """The same type in the terms of a pipeline file, or None if it has no such form."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint in _SCALARS or origin is Literal:
        return hint
    if not (isinstance(origin, type) and issubclass(origin, Iterable) and arguments):
        return None
    is_table = issubclass(origin, Mapping)
    allowed = (*_SCALARS, Any) if is_table else (*_SCALARS, lexigraft.AddedToken)
    items = [item for item in members_of(arguments[-1 if is_table else 0]) if item in allowed]
    if not items:
        return None
    return types.GenericAlias(dict, (str, union_of(items))) if is_table else types.GenericAlias(list, union_of(items))


def _kind(name: str, members: list[Any], plain_types: tuple[Any, ...]) -> Kind | None:
    takes_counts = WordCounts in members or {list[str], dict[str, int]} <= {*plain_types}
    role = _merged(member for member in members if isinstance(member, Option)).role
    if role not in (None, "preset"):
        return Kind(role)
    if name == "texts":
        return Kind.COUNTABLE if takes_counts else Kind.CORPUS
    for member in members:
        if (origin := typing.get_origin(member)) in (Sequence, list, Mapping, dict):
            items = list(members_of(typing.get_args(member)[-1]))
            is_named = origin in (Mapping, dict)
            if is_named and Tokenizer in items:
                return Kind.TOKENIZERS
            if _kind("", items, tuple(map(_plain, items))) is Kind.CORPUS:
                return Kind.NAMED_CORPORA if is_named else Kind.CORPORA
    if name in _SUPPLIED:
        return Kind.CONTEXT
    if name == "report" and not plain_types:
        return Kind.CALLBACK
    if Tokenizer in members:
        return Kind.TOKENIZER
    if takes_counts or Corpus in members:
        return Kind.CORPUS
    if any((typing.get_origin(member) or member) in (Path, os.PathLike) for member in members):
        return {"checkpoint": Kind.WORK_FOLDER, "output": Kind.OUTPUT_FOLDER}.get(name, Kind.INPUT)
    return Kind.VALUE if plain_types else None
