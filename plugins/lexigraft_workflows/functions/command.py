"""The command that calls a function. It turns its arguments into the function's step, and takes that."""

import math
import typing
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Final, Literal

from lexigraft_workflows.cli import arguments
from lexigraft_workflows.functions.hints import Kind
from lexigraft_workflows.functions.signature import Parameter, returns_tokenizer
from lexigraft_workflows.functions.step import FunctionStep, step_for

_NAMED_BY_PLACE: Final = (Kind.TOKENIZER, Kind.MODEL, Kind.INPUT_FILE)
_PATHS: Final = {
    Kind.INPUT_FILE: "FILE",
    Kind.OUTPUT_FILE: "OUT",
    Kind.OUTPUT_FOLDER: "FOLDER",
    Kind.CHECKPOINT: "FOLDER",
}


def command_for(function: Callable[..., object], *, name: str | None = None, doc: str | None = None) -> type[Any]:
    """A `Command` class that calls `function`, or that takes a step which `step_for` has made.

    Required tokenizers, models and input files are positional arguments, in the function's order, and the files of
    `texts` follow them. Every other parameter is an option. A tokenizer that the function returns is saved to `-o`.
    """
    is_step = isinstance(function, type) and issubclass(function, FunctionStep)
    step: Any = function if is_step else step_for(function, name=name)
    return type(f"{step.__name__}Command", (_FunctionCommand,), {"__doc__": doc or step.__doc__, "step": step})


class _FunctionCommand:
    step: ClassVar[Any]

    def __init__(self) -> None:
        self.parameters: list[Parameter] = self.step._parameters
        self.kinds = {parameter.kind for parameter in self.parameters}
        self.names = {parameter.name for parameter in self.parameters}
        self.saves = returns_tokenizer(self.step._function) and "output" not in self.names

    def configure(self, parser: ArgumentParser) -> None:
        for parameter in self.parameters:
            _add(parser, parameter)
        arguments.add_quiet(parser)
        if self.saves:
            arguments.add_output(parser)
        if self.kinds & {Kind.TEXTS, Kind.TEXTS_OR_COUNTS}:
            arguments.add_corpus(parser)
        elif self.kinds & {Kind.CORPUS, Kind.CORPORA, Kind.WORDS}:
            arguments.add_corpus_options(parser)
        if Kind.TEXTS_OR_COUNTS in self.kinds:
            arguments.add_counts(parser)
        if "executor" in self.names:
            arguments.add_scheduler(parser)

    def run(self, args: Namespace) -> None:
        keys = {key: value for each in self.parameters for key, value in _keys(args, each).items() if value is not None}
        steps = [self.step(**keys), *([arguments.save_step(args)] if self.saves else [])]
        arguments.take_steps(args, arguments.load_tokenizer(args) if Kind.SUBJECT in self.kinds else None, *steps)


def _add(parser: ArgumentParser, parameter: Parameter) -> None:
    """Add the arguments for one parameter. Their values go under "key_NAME", apart from those of shared options."""
    kind, flag, dest = parameter.kind, f"--{parameter.name.replace('_', '-')}", f"key_{parameter.name}"
    default = parameter.default
    shows_default = type(default) in (int, float, str) and "default" not in parameter.help
    help = f"{parameter.help} (default: {default})".strip() if shows_default else parameter.help
    help = help.replace("%", "%%")
    if kind is Kind.SUBJECT:
        arguments.add_tokenizer(parser)
    elif kind in _NAMED_BY_PLACE and parameter.required:
        parser.add_argument(dest, metavar=parameter.name.upper(), type=Path if kind in _PATHS else str, help=help)
    elif kind is Kind.WORDS:
        parser.add_argument("words", nargs="*", default=[], type=arguments.text, metavar=parameter.name.upper())
        parser.add_argument(flag, dest=dest, help=help, **_form(parameter))
        parser.add_argument("--file", action="append", metavar="FILE", help="a file with one on each line")
    elif kind not in (Kind.TEXTS, Kind.TEXTS_OR_COUNTS, Kind.CONTEXT, Kind.REPORT):
        flags = ["-o", flag] if parameter.name == "output" else [flag]
        parser.add_argument(*flags, dest=dest, required=parameter.required, default=None, help=help, **_form(parameter))


def _form(parameter: Parameter) -> dict[str, Any]:
    """How argparse is to read an option."""
    if parameter.kind in _PATHS:
        return {"type": Path, "metavar": _PATHS[parameter.kind]}
    if parameter.kind in (Kind.TOKENIZER, Kind.MODEL):
        return {"metavar": parameter.kind.name}
    if parameter.kind in (Kind.CORPUS, Kind.CORPORA):
        return {"nargs": "+", "action": "extend", "metavar": "FILE"}
    hints = parameter.plain_types
    by_origin = {typing.get_origin(hint): typing.get_args(hint) for hint in hints}
    if hints == (bool,):
        return {"action": "store_true" if parameter.default is False else BooleanOptionalAction}
    if dict in by_origin:
        return {"nargs": 2, "action": "append", "type": arguments.text, "metavar": ("KEY", "VALUE")}
    if list in by_origin:
        metavar = parameter.name.rpartition("_")[2].removesuffix("s").upper()
        return {"nargs": "+", "action": "extend", "type": _reader(by_origin[list], parameter), "metavar": metavar}
    if list(by_origin) == [Literal]:
        choices = {str(choice): choice for hint in hints for choice in typing.get_args(hint)}
        return {"type": lambda given: choices.get(given, given), "choices": list(choices.values())}
    return {"type": _reader(hints, parameter), "metavar": "VALUE" if str in hints else "N"}


def _reader(hints: tuple[Any, ...], parameter: Parameter) -> Callable[[str], object]:
    """A function that reads an argument as the first of the types that it fits: whole number, number or text."""
    if hints == (int,) and parameter.least >= 0:
        return arguments.at_least(parameter.least)
    members = [member for hint in hints for member in typing.get_args(hint) or (hint,)]

    def read(given: str) -> object:
        for number in (int, float):
            with suppress(ValueError, OverflowError):
                if number in members and math.isfinite(number(given)):
                    return number(given)
        if bool in members and given in ("true", "false"):
            return given == "true"
        if str in members or given in members:
            return arguments.text(given)
        raise ArgumentTypeError(f"expected a number, not {given!r}")

    return read


def _keys(args: Namespace, parameter: Parameter) -> dict[str, Any]:
    """The step's keys for one parameter. None stands for a key that was not given."""
    name, value = parameter.name, getattr(args, f"key_{parameter.name}", None)
    match parameter.kind:
        case Kind.TEXTS | Kind.TEXTS_OR_COUNTS if not (parameter.required or args.files or getattr(args, "counts", 0)):
            return {}
        case Kind.TEXTS:
            arguments.require_files(args)
            return {"corpus": arguments.open_corpus(args, args.files)}
        case Kind.TEXTS_OR_COUNTS:
            return arguments.corpus_and_counts(args)
        case Kind.WORDS:
            file = arguments.open_corpus(args, args.file) if args.file else None
            return {name: [*args.words, *(value or ())], "file": file}
        case Kind.CORPORA if value:
            return {name: [arguments.open_corpus(args, [path]) for path in value]}
        case Kind.CORPUS if value:
            return {name: arguments.open_corpus(args, value)}
    tables = [typing.get_args(hint) for hint in parameter.plain_types if typing.get_origin(hint) is dict]
    if tables and value is not None:
        if len(dict(value)) < len(value):
            raise arguments.misuse(f"--{name.replace('_', '-')} is given the same key twice")
        try:
            value = {key: _reader(tables[0][1:], parameter)(item) for key, item in value}
        except ArgumentTypeError as error:
            raise arguments.misuse(f"--{name.replace('_', '-')}: {error}") from None
    return {name: value}
