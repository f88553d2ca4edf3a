"""How the command line spells a parameter, and how it reads the parameter's value."""

import math
import os
import re
import typing
from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, Literal

from lexigraft import InvalidValueError
from lexigraft_workflows.config.problems import UsageError
from lexigraft_workflows.declarations.signature import Kind, Parameter, members_of

_ONE_PATH: Final = {
    Kind.INPUT: (Path, "PATH"),
    Kind.OUTPUT: (Path, "OUT"),
    Kind.OUTPUT_TOKENIZER: (str, "OUT"),
    Kind.MODEL: (str, "MODEL"),
    **dict.fromkeys((Kind.OUTPUT_FOLDER, Kind.WORK_FOLDER, Kind.ORIGIN), (Path, "FOLDER")),
    **dict.fromkeys((Kind.SUBJECT, Kind.TOKENIZER, Kind.CURRENT, Kind.BASELINE), (str, "TOKENIZER")),
}
_NAMED_BY_PLACE: Final = (Kind.SUBJECT, Kind.TOKENIZER, Kind.BASELINE, Kind.MODEL, Kind.INPUT)


class _Once(Action):
    """An option with one value. argparse's own keeps the last of several, and loses the others in silence."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest, None) not in (None, value):
            raise ArgumentError(self, "it takes one value, and is given twice")
        setattr(namespace, self.dest, value)


def flags_of(parameter: Parameter) -> list[str]:
    """The spellings of an option, or the name in capitals of an argument."""
    if parameter.option.flags:
        return parameter.option.flags.split()
    if parameter.name == "texts":
        return ["FILE"]
    if parameter.kind in _NAMED_BY_PLACE and parameter.required:
        return ["MODEL" if parameter.kind is Kind.MODEL else parameter.name.upper()]
    return ["-o", "--output"] if parameter.name == "output" else [f"--{parameter.name.replace('_', '-')}"]


def add(parser: Any, parameter: Parameter, prefix: str) -> None:
    """Add a parameter's argument or option. Its value goes under its name, after the prefix."""
    flags, form, help, default = flags_of(parameter), _form(parameter), parameter.help, parameter.default
    if "choices" in form:
        help += f" The choices are {', '.join(map(str, form['choices']))}."
    if type(default) in (int, float, str) and "default" not in help:
        help += f" (default: {default})"
    form["help"] = help.strip().replace("%", "%%")
    if flags[0].startswith("-"):
        form = {"action": _Once, "required": parameter.required, "default": None} | form
        action = parser.add_argument(*flags, dest=prefix + parameter.name, **form)
    else:
        if form.pop("action", None):
            form |= {"nargs": "*", "default": []}
        elif not parameter.required:
            form["nargs"] = "?"
        action = parser.add_argument(prefix + parameter.name, **form | {"metavar": flags[0]})
    action.takes_paths = parameter.kind not in (Kind.VALUE, Kind.WORDS)


def value_of(args: Namespace, parameter: Parameter, prefix: str) -> Any:
    """What was given for a parameter, or None."""
    value, origins = getattr(args, prefix + parameter.name), _by_origin(parameter)
    if value is None or value == [] or parameter.kind is not Kind.VALUE:
        return value or None
    if dict in origins:
        if len(dict(value)) < len(value):
            raise UsageError(f"{flags_of(parameter)[-1]} is given the same key twice")
        if origins[dict][1] is Any:
            return dict(value)
        try:
            return {key: _reader(origins[dict][1:], parameter)(item) for key, item in value}
        except ArgumentTypeError as error:
            raise UsageError(f"{flags_of(parameter)[-1]}: {error}") from None
    return value[0] if list in origins and None in origins and len(value) == 1 else value


def _by_origin(parameter: Parameter) -> dict[Any, tuple[Any, ...]]:
    return {typing.get_origin(hint): typing.get_args(hint) for hint in parameter.plain_types}


def _form(parameter: Parameter) -> dict[str, Any]:
    """How argparse is to read it."""
    kind, hints, origins = parameter.kind, parameter.plain_types, _by_origin(parameter)
    if kind in _ONE_PATH:
        return dict(zip(("type", "metavar"), _ONE_PATH[kind], strict=True))
    if kind is Kind.REPORT_FILES:
        return {"action": "append", "type": Path, "metavar": "REPORT"}
    if kind not in (Kind.VALUE, Kind.WORDS):
        return {"nargs": "+", "action": "extend", "metavar": "TOKENIZER" if kind is Kind.TOKENIZERS else "FILE"}
    if hints == (bool,):
        if parameter.default is False or parameter.option.flags:
            return {"action": "store_false" if parameter.default is True else "store_true"}
        return {"action": BooleanOptionalAction}
    if dict in origins and origins[dict][1] is Any:
        return {"action": "append", "type": _assignment, "metavar": "KEY=VALUE"}
    if dict in origins:
        return {"nargs": 2, "action": "append", "type": _text, "metavar": ("KEY", "VALUE")}
    if list(origins) == [Literal]:
        choices = {str(choice): choice for hint in hints for choice in typing.get_args(hint)}
        return {"type": lambda given: choices.get(given, given), "choices": list(choices.values()), "metavar": "CHOICE"}
    metavar = parameter.name.rpartition("_")[2].upper()
    if list in origins:
        # Where a lone value will also do, the option is repeated for more, and what follows it stays an argument.
        count = {"action": "append"} if None in origins else {"nargs": "+", "action": "extend"}
        return count | {"type": _reader(origins[list], parameter), "metavar": metavar.removesuffix("S")}
    return {"type": _reader(hints, parameter), "metavar": metavar if str in hints else "N"}


def _text(argument: str) -> str:
    """An argument that is text. What the locale could not decode is tried as UTF-8."""
    try:
        return argument.encode(errors="surrogateescape").decode()
    except UnicodeError:
        raise ArgumentTypeError(f"{os.fsencode(argument)!r} is not valid UTF-8") from None


def _assignment(argument: str) -> tuple[str, object]:
    from lexigraft_workflows.config.overrides import parse_assignment

    try:
        return parse_assignment(_text(argument))
    except InvalidValueError as error:
        raise ArgumentTypeError(str(error)) from None


def _reader(hints: Sequence[Any], parameter: Parameter) -> Callable[[str], object]:
    """A function that reads an argument as the first of the types that it fits: whole number, number or text."""
    members = [member for hint in hints for member in members_of(hint)]
    literals = {str(choice).lower(): choice for member in members for choice in typing.get_args(member)}
    literals |= {"true": True, "false": False} if bool in members else {}

    def read(given: str) -> object:
        if members == [int] and parameter.least >= 0:
            if not (re.fullmatch(r"[0-9]{1,18}(_[0-9]{3}){0,5}", given) and int(given) >= parameter.least):
                raise ArgumentTypeError(f"expected a whole number of at least {parameter.least}, not {given!r}")
            return int(given)
        for number in (int, float):
            with suppress(ValueError, OverflowError):
                if number in members and math.isfinite(number(given)):
                    return number(given)
        if given in literals:
            return literals[given]
        if str in members:
            return _text(given)
        raise ArgumentTypeError(f"expected a number, not {given!r}")

    return read
