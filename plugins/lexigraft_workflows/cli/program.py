"""Choosing the command, and turning whatever goes wrong into a line and an exit code."""

import argparse
import inspect
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import Final, NoReturn

from lexigraft import LexigraftError, LexigraftWarning, default_registry
from lexigraft.plugin import Command, near_matches, quoted
from lexigraft_workflows.cli.streams import complain, prepare_streams, settle_output
from lexigraft_workflows.config.problems import UsageError
from lexigraft_workflows.declarations.catalog import class_of, classes_of, names_of

_FAILED: Final = 1
_MISUSED: Final = 2
# What a shell reports for a program that SIGINT or SIGPIPE has ended.
_INTERRUPTED: Final = 130
_PIPE_CLOSED: Final = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, by default this process's, and return its exit code."""
    prepare_streams()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain("warning", str(message))
            if not sys.warnoptions:
                warnings.simplefilter("default", LexigraftWarning)
            code = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except BrokenPipeError:
        code = _PIPE_CLOSED
    except (Exception, KeyboardInterrupt) as error:
        if os.environ.get("LEXIGRAFT_TRACEBACK") == "1":
            raise
        complain("error", _cause(error))
        code = _INTERRUPTED if isinstance(error, KeyboardInterrupt) else _FAILED
    settle_output()
    return code


def _cause(error: BaseException) -> str:
    if isinstance(error, LexigraftError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror.lower()}" if error.filename else error.strerror.lower()
    return f"{type(error).__name__}: {error} (set LEXIGRAFT_TRACEBACK=1 to see where)"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        complain("error", f"{message} (see {self.prog} --help)")
        raise SystemExit(_MISUSED)

    def parse(self, arguments: list[str]) -> argparse.Namespace:
        # Intermixed parsing lets files follow options, but it loses "--" and refuses subcommands.
        if "--" in arguments or self._subparsers is not None:
            return self.parse_args(arguments)
        known = self._option_string_actions
        for option in (argument.partition("=")[0] for argument in arguments):
            if option.startswith("--") and option not in known and " " not in option:
                hint = near_matches(option, known)
                self.error(f"unknown option {option}" + (f"; {hint}" if hint.endswith("?") else ""))
        return self.parse_intermixed_args(arguments)


def _dispatch(arguments: list[str]) -> int:
    match arguments:
        case []:
            print(_overview(), file=sys.stderr)
            return _MISUSED
        case ["-h" | "--help" | "help"]:
            print(_overview())
            return 0
        case ["-h" | "--help" | "help", name]:
            return _dispatch([name, "--help"])
        case ["--version"]:
            print(f"lexigraft {version('lexigraft')}")
            return 0
    # Importing this loads the plugins, so it waits until their warnings can be shown as ours.
    from lexigraft_workflows.cli.command import command_for

    name, *rest = arguments
    registry = default_registry()
    if name not in names_of("command", registry):
        complain("error", f"unknown command {quoted(name)}; {near_matches(name, names_of('command', registry))}")
        return _MISUSED
    command: Command = class_of("command", name, registry, command_for)()
    parser = _Parser(
        prog=f"lexigraft {name}",
        description=inspect.cleandoc(command.__doc__ or ""),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.configure(parser)
    parser.set_defaults(_registry=registry)
    try:
        try:
            return command.run(parser.parse(rest)) or 0
        except (argparse.ArgumentError, UsageError) as error:
            parser.error(str(error))
    except SystemExit as stop:
        if not isinstance(stop.code, int):
            raise
        return stop.code


def _overview() -> str:
    from lexigraft_workflows.cli.command import command_for, summary_of

    commands = classes_of("command", default_registry(), command_for)
    width = max(map(len, commands))
    return "\n".join(
        [
            "usage: lexigraft COMMAND [ARGUMENTS]",
            "\nTrain, change and use tokenizers.\n\ncommands:",
            *(f"  {name:{width}}  {summary_of(command)}" for name, command in commands.items()),
            "\nlexigraft COMMAND --help explains one, and lexigraft --version prints the version.",
        ]
    )
