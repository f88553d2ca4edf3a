"""The command of an operation. It turns its arguments into the operation's step, and takes that as a pipeline would."""

import math
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import NoneType
from typing import Any, ClassVar, Final

from attrs import evolve

from lexigraft import Corpus, FileError, LexigraftError, MissingFileError, Registry, Tokenizer
from lexigraft.plugin import Operation, Option, near_matches, quoted, warn
from lexigraft_workflows.cli import arguments
from lexigraft_workflows.cli.streams import as_data, print_json, require_piped_text
from lexigraft_workflows.config.problems import ConfigError, FailedReport, UsageError
from lexigraft_workflows.config.runner import Runner
from lexigraft_workflows.config.sources import Mixture, WeightedCounts
from lexigraft_workflows.declarations.signature import HIDDEN, Kind, Parameter, parameters_of
from lexigraft_workflows.declarations.step import COUNTS_HELP, FILE_HELP, step_for
from lexigraft_workflows.operations.saving import SAVE

_CORPORA: Final = (Kind.CORPUS, Kind.STREAM, Kind.COUNTABLE, Kind.CORPORA, Kind.NAMED_CORPORA, Kind.WORDS)
_LOADING, _SAVING, _READING = "loading the tokenizer", "saving the tokenizer", "reading texts"
_COUNTING, _CLUSTER, _PRINTING = "counts and weights", "a cluster", "printing"


def _flag(name: str, help: str, flags: str | None = None, hint: Any = bool) -> Parameter:
    hints = (str, list[str]) if hint is list else (hint,)
    return Parameter(name, Kind.VALUE, hints, False if hint is bool else None, help, Option(flags))


@cache
def _shared() -> dict[str, list[Parameter]]:
    """The options that a command has for the kind of thing that its function takes or returns, by their title."""
    return {
        _LOADING: [
            _flag("format", "The format to read, if the name does not tell.", "--from", str),
            _flag("options", "Options of the format to read, such as pattern=cl100k.", "--from-option", dict[str, Any]),
        ],
        _SAVING: parameters_of(SAVE.function)[1:],
        _READING: [each for each in parameters_of(Corpus)[1:] if each.kind is Kind.VALUE],
        _COUNTING: [
            Parameter("counts", Kind.CORPUS, help=COUNTS_HELP),
            _flag("weight", "FILE=N counts each word of that file of texts or counts N times.", hint=list),
        ],
        _CLUSTER: [_flag("scheduler", "Work on the Dask cluster that has its scheduler at this address.", hint=str)],
    }


def command_for(function: Callable[..., object] | Operation, *, name: str | None = None) -> type[Any]:
    """A `Command` class that calls `function`, or that takes a step which `step_for` has made.

    Required tokenizers, models and input files are arguments, in the function's order, and the files of `texts` follow
    them. Every other parameter is an option. A tokenizer that the function returns is saved to `-o`.
    """
    step: Any = function if hasattr(function, "_operation") else step_for(function, name=name)
    return type(f"{step.__name__}Command", (_FunctionCommand,), {"__doc__": step.__doc__, "step": step})


def summary_of(command: type) -> str:
    return (command.__doc__ or "").strip().partition("\n")[0]


class _FunctionCommand:
    step: ClassVar[Any]

    def __init__(self) -> None:
        parameters: list[Parameter] = self.step._parameters
        result, names = self.step._result, {each.name for each in parameters}
        kinds = {each.kind for each in parameters}
        self.subject = next((each for each in parameters if each.kind is Kind.SUBJECT), None)
        own = [each for each in sorted(parameters, key=lambda each: each.name == "texts") if each.kind not in HIDDEN]
        self.groups: dict[str, list[Parameter]] = {"": [part for each in own for part in _spellings(each)]}
        taken = {flag for each in self.groups[""] for flag in arguments.flags_of(each)}
        printing = [_flag("quiet", "Print no progress, only results, warnings and errors.", "-q --quiet")]
        if Kind.CALLBACK in kinds or result not in (Tokenizer, NoneType):
            printing.append(_flag("json", "Print the report as JSON."))
        if hasattr(result, "to_csv"):
            printing.append(_flag("csv", "Print the report as CSV."))
        wanted = {
            _LOADING: self.subject is not None,
            _SAVING: result is Tokenizer and "output" not in names,
            _READING: any(each.kind in _CORPORA and not each.option.holds for each in parameters),
            _COUNTING: Kind.COUNTABLE in kinds,
            _CLUSTER: "executor" in names,
            _PRINTING: True,
        }
        for title, group in (_shared() | {_PRINTING: printing}).items():
            if wanted[title]:
                self.groups[title] = [each for each in group if taken.isdisjoint(arguments.flags_of(each))]

    def configure(self, parser: ArgumentParser) -> None:
        for title, parameters in self.groups.items():
            group = parser if title in ("", _PRINTING) else parser.add_argument_group(title)
            for parameter in parameters:
                arguments.add(group, parameter, _prefix(title))

    def run(self, args: Namespace) -> int:
        given: dict[str, dict[str, Any]] = {title: {} for title in (*_shared(), *self.groups)}
        for title, parameters in self.groups.items():
            values = {each.name: arguments.value_of(args, each, _prefix(title)) for each in parameters}
            given[title] = {name: value for name, value in values.items() if value is not None}
        registry, printing = args._registry, given[_PRINTING]
        if {"json", "csv"} <= printing.keys():
            raise UsageError("give --json or --csv, not both")
        runner = Runner(
            registry=registry,
            build=lambda kind, table: _build(registry, kind, table),
            show_progress="quiet" not in printing,
            prints_reports=printing.keys().isdisjoint(("json", "csv")),
        )
        if given[_CLUSTER]:
            runner.executor = registry.get("executor", "dask")(**given[_CLUSTER])
        parameters = self.step._parameters
        names = [each.name for each in parameters]
        keys = {key: value for each in parameters for key, value in _keys(each, given, names, registry).items()}
        steps = [self.step(**keys), *([step_for(SAVE)(**given[_SAVING])] if _SAVING in self.groups else [])]
        succeeded = self._start(runner, given) and _take(steps, runner)
        reports: list[Any] = [report for _, report in runner.reports]
        if "json" in printing:
            print_json(as_data(reports[0]) if len(reports) == 1 else list(map(as_data, reports)) or {})
        elif "csv" in printing:
            print(reports[-1].to_csv(), end="")
        return 0 if succeeded else 1

    def _start(self, runner: Runner, given: Mapping[str, Any]) -> bool:
        """Load the tokenizer. What is on disk comes first, then a preset if the function takes one, then the hub."""
        if self.subject is None:
            return True
        source = runner.label = given[""][self.subject.name]
        format, options = given[_LOADING].get("format"), given[_LOADING].get("options", {})
        is_name = not (os.path.lexists(source) or format or {"/", "."}.intersection(source))
        presets = runner.registry.names("preset") if is_name and self.subject.option.role == "preset" else []
        try:
            if source.lower() in map(str.lower, presets):
                runner.start(Tokenizer.preset(source, registry=runner.registry))
            else:
                runner.start(runner.load(source, format, options))
        except LexigraftError as error:
            if presets:
                raise FileError(f"{error}\nif a preset was meant: {near_matches(source, presets)}") from error
            is_missing = isinstance(error, MissingFileError) and not os.path.lexists(source)
            if self.step._operation.unreadable is None or is_missing or not isinstance(error, FileError):
                raise
            runner.report(self.step._operation.unreadable(error))
            return False
        return True


def _prefix(title: str) -> str:
    """The prefix of a group's names in argparse, which keeps shared options apart from a function's parameters."""
    return f"{title.partition(' ')[0]}_" if title else ""


def _spellings(parameter: Parameter) -> Iterator[Parameter]:
    """A list of words is given as arguments, as an option, or in files."""
    if parameter.kind is not Kind.WORDS:
        yield parameter
        return
    yield evolve(parameter, name="_words", default=None, option=Option(parameter.name.upper().removesuffix("S")))
    yield evolve(parameter, default=None, help="The same, as an option.")
    yield _flag("file", FILE_HELP, hint=list)


def _build(registry: Registry, kind: str, table: Mapping[str, object]) -> Any:
    from lexigraft_workflows.config.structuring import Structurer

    return Structurer(Path(), registry).tagged(kind, table)


def _take(steps: Sequence[Any], runner: Runner) -> bool:
    """Check the steps and take them. The answer is False if one of them reports that all is not well."""
    unnamed = [("", step) for step in steps]
    try:
        runner.check(unnamed)
        runner.files.writes_standard_output()
        runner.run(unnamed)
    except ConfigError as error:
        if isinstance(error.__cause__, FailedReport):
            return False
        if isinstance(error.__cause__, UsageError):
            raise error.__cause__ from None
        # No key was typed here, except within a table such as that of --option.
        raise ConfigError((path.partition(".")[2], cause) for path, cause in error.problems) from error.__cause__
    return True


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def _keys(parameter: Parameter, given: Mapping[str, Any], names: Sequence[str], registry: Registry) -> dict[str, Any]:
    """The step's keys for one parameter. `names` are those of all the parameters."""
    key, value = parameter.key, given[""].get(parameter.name)

    def corpus(files: Sequence[str]) -> Corpus:
        is_second = parameter.name != "texts" and parameter.kind is Kind.CORPUS and "texts" in names
        return (Corpus.beside if is_second else Corpus)(files, registry=registry, **given[_READING])

    if parameter.name == "texts" and value is None and "counts" not in given[_COUNTING]:
        if parameter.required and parameter.kind is not Kind.STREAM:
            require_piped_text()
        if parameter.required or parameter.kind is Kind.STREAM:
            value = ["-"]
    match parameter.kind:
        case Kind.COUNTABLE:
            counts = given[_COUNTING].get("counts", [])
            weights = _weights(_listed(given[_COUNTING].get("weight", [])), [*(value or ()), *counts])
            by_weight: dict[float, list[str]] = {}
            for file in value or ():
                by_weight.setdefault(weights[file], []).append(file)
            mixture = Mixture((corpus(files), weight) for weight, files in by_weight.items())
            return {key: mixture, "counts": [WeightedCounts(Path(file), weights[file]) for file in counts]}
        case Kind.WORDS:
            words, files = given[""].get("_words", []), given[""].get("file")
            for word in words:
                if "." in word and os.path.isfile(word):
                    warn(f"{quoted(word)} is taken as it stands; to take the lines of that file, write --file {word}")
            return {key: [*words, *(value or ())], "file": files and corpus(_listed(files))}
        case _ if value is None or parameter.kind is Kind.SUBJECT:
            return {}
        case Kind.CORPUS | Kind.STREAM:
            return {key: corpus(value)}
        case Kind.CORPORA:
            return {key: [corpus([path]) for path in value]}
        case Kind.NAMED_CORPORA:
            return {key: {path: corpus([path]) for path in value}}
    return {key: value}


def _weights(assignments: Sequence[str], files: Sequence[str]) -> dict[str, float]:
    """The weight of each file."""
    weights: dict[str, float] = {}
    for assignment in assignments:
        source, _, number = assignment.rpartition("=")
        weight = math.nan
        with suppress(ValueError):
            weight = float(number)
        if not (source and 0 < weight < math.inf):
            raise UsageError(f"--weight: expected FILE=NUMBER, with a number above 0, not {assignment!r}")
        if os.path.abspath(source) not in map(os.path.abspath, files):
            raise UsageError(f"--weight: {source} is not among the texts and counts that are given; name it there too")
        if weights.setdefault(os.path.abspath(source), weight) != weight:
            raise UsageError("--weight is given the same file twice")
    return {file: weights.get(os.path.abspath(file), 1) for file in files}
