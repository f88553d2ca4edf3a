"""The pipeline step that calls an operation's function. A command takes this same step."""

import os
import typing
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from types import NoneType, SimpleNamespace
from typing import Any, ClassVar, Final

import attrs

import lexigraft
from lexigraft import AddedToken, Corpus, FileError, InvalidValueError, Tokenizer
from lexigraft.plugin import Operation, counted
from lexigraft_reports import report_form
from lexigraft_scale import parse_budget
from lexigraft_workflows.config.inputs import is_hub_id, locate, resolve
from lexigraft_workflows.config.problems import FailedReport, UsageError, blame, require_at_least
from lexigraft_workflows.config.runner import Runner
from lexigraft_workflows.config.sources import Counts, Mixture, check_sources, read_list, texts_or_counts
from lexigraft_workflows.declarations.signature import (
    HIDDEN,
    OUTPUTS,
    Kind,
    Parameter,
    description_of,
    members_of,
    parameters_of,
    result_of,
    union_of,
)
from lexigraft_workflows.files import TOKENIZER

_KEY_TYPES: Final[dict[Kind, Any]] = {
    **dict.fromkeys((Kind.TOKENIZER, Kind.CURRENT, Kind.BASELINE, Kind.MODEL, Kind.OUTPUT_TOKENIZER), str),
    **dict.fromkeys((Kind.ORIGIN, Kind.INPUT, Kind.OUTPUT, Kind.OUTPUT_FOLDER, Kind.WORK_FOLDER), Path),
    Kind.TOKENIZERS: list[str],
    Kind.CORPUS: Corpus,
    Kind.STREAM: Corpus,
    Kind.COUNTABLE: Mixture,
    Kind.CORPORA: list[Corpus],
    Kind.NAMED_CORPORA: dict[str, Corpus],
    Kind.REPORT_FILES: Path | list[Path],
}
_OPTIONAL_IN_PIPELINES: Final = (Kind.BASELINE, Kind.TOKENIZERS, Kind.MODEL, Kind.COUNTABLE, Kind.WORDS)
CHECKPOINT: Final = "checkpoint"
"""The kind of a folder that holds no result, and that several jobs may share."""
COUNTS_HELP: Final = "Files of saved word counts, beside the texts or in their place."
FILE_HELP: Final = "A file with one on each line."


def step_for(function: Callable[..., object] | Operation, *, name: str | None = None) -> type[Any]:
    """A `Step` class that calls `function`, with a key for each of its parameters. Messages call it `name`."""
    operation = function if isinstance(function, Operation) else Operation(function)
    parameters = parameters_of(operation.function)
    members = {
        "__doc__": description_of(operation.function),
        "_name": name or operation.function.__name__,
        "_operation": operation,
        "_parameters": parameters,
        "_result": result_of(operation.function),
    }
    fields = {key: field for parameter in parameters for key, field in _fields(parameter)}
    cls = type(operation.function.__name__.title().replace("_", ""), (FunctionStep,), members)
    return attrs.frozen(cls, these=fields, kw_only=True, slots=False)


def _fields(parameter: Parameter) -> Iterator[tuple[str, Any]]:
    """The keys that stand for a parameter."""

    def key(hint: Any, default: Any, help: str, offers: str | None = None) -> Any:
        metadata = {"help": help, "offers": offers}
        return attrs.field(type=hint | None if default is None else hint, default=default, metadata=metadata)

    kind = parameter.kind
    if kind is not Kind.SUBJECT and kind not in HIDDEN:
        hint = _KEY_TYPES.get(kind) or union_of(parameter.plain_types)
        default = None if kind in _OPTIONAL_IN_PIPELINES and parameter.required else parameter.default
        yield parameter.key, key(hint, default, parameter.help, parameter.option.holds if kind is Kind.VALUE else None)
    if kind is Kind.COUNTABLE:
        yield "counts", key(Counts, (), COUNTS_HELP)
    if kind is Kind.WORDS:
        yield "file", key(Corpus, None, FILE_HELP)


class FunctionStep:
    """The base of the classes that `step_for` makes. Its own names are private, to leave all others free for keys."""

    _name: ClassVar[str]
    _operation: ClassVar[Operation]
    _parameters: ClassVar[list[Parameter]]
    _result: ClassVar[Any]

    def _key(self, name: str) -> Any:
        return getattr(self, name, None)

    @cached_property
    def _lines(self) -> list[str]:
        return read_list(self._key("file"))

    @cached_property
    def _loaded(self) -> dict[str, Tokenizer]:
        """The tokenizers that the check has loaded, by the values of their keys."""
        return {}

    def _option(self, parameter: Parameter, context: Runner) -> Any:
        """A parameter's value, as far as it can be known before any step has run."""
        value = self._key(parameter.key)
        match parameter.kind:
            case Kind.CONTEXT:
                return getattr(context, parameter.name)
            case Kind.MODEL if value is not None:
                return locate(value, context.folder)
            case Kind.MODEL if parameter.required:
                return context.origin
            case Kind.VALUE if value is None and parameter.name in ("revision", "subfolder"):
                models = [each for each in self._parameters if each.kind is Kind.MODEL and each.required]
                if models and self._key(models[0].key) is None:
                    return context.option_of_origin(parameter.name)
            case Kind.ORIGIN if value is None and context.origin and os.path.isdir(context.origin):
                return context.origin
            case Kind.OUTPUT_TOKENIZER if value is not None:
                return resolve(value, context.folder)
            case Kind.REPORT_FILES:
                return [value] if isinstance(value, Path) else value
            case Kind.WORDS:
                # An added token may start with a space, which a word cannot.
                keeps_spaces = AddedToken in members_of(typing.get_args(parameter.plain_types[0])[0])
                return [*(value or ()), *(self._lines if keeps_spaces else map(str.strip, self._lines))]
        return value

    def check(self, context: Runner) -> None:
        if self._result not in (Tokenizer, object):
            context.will_add(())
        for parameter in self._parameters:
            if parameter.kind not in OUTPUTS:
                self._check_input(parameter, context)
        for parameter in self._parameters:
            if parameter.kind in OUTPUTS:
                with blame(parameter.key):
                    if (path := self._option(parameter, context)) is not None:
                        self._check_output(parameter, path, context)
        if self._operation.check is not None:
            options = {parameter.name: self._option(parameter, context) for parameter in self._parameters}
            for name in (each.name for each in self._parameters if each.kind is Kind.OUTPUT_FOLDER):
                if options[name] is not None and os.path.realpath(options[name]) in context.replaced:
                    options[name] = Path(options[name], os.urandom(8).hex())  # as free as the folder will be
            self._operation.check(SimpleNamespace(**options), context)

    def _check_input(self, parameter: Parameter, context: Runner) -> None:
        value = self._key(parameter.key)
        if parameter.kind is Kind.SUBJECT or (parameter.kind is Kind.BASELINE and value is None):
            context.require_tokenizer()
        if parameter.kind is Kind.COUNTABLE:
            if self._result is Tokenizer:
                context.will_learn()
            if parameter.required or value or self._key("counts"):
                check_sources(value, self._key("counts"), context)
        if parameter.kind is Kind.WORDS and self._key("file") is not None:
            with blame("file"):
                context.will_read(self._key("file"))
        if type(value) is int and float not in parameter.plain_types:
            require_at_least(parameter.least, **{parameter.key: value})
        with blame(parameter.key):
            match parameter.kind:
                case Kind.WORDS if parameter.required and not self._option(parameter, context):
                    raise UsageError(f"there is nothing to {self._name}; give {parameter.key} or a file")
                case Kind.MODEL if value is None and parameter.required and context.origin is None:
                    raise InvalidValueError("this key is required, unless the tokenizer is loaded from the model")
                case Kind.MODEL if value is None and not parameter.required:
                    pass
                case Kind.MODEL | Kind.ORIGIN if value is None and context.origin is not None:
                    context.will_read(context.origin, kind=TOKENIZER)
                case _ if value is None:
                    pass
                case Kind.CORPUS | Kind.INPUT:
                    context.will_read(value, kind=parameter.option.holds)
                case Kind.STREAM:
                    context.files.reads_corpus(value.files)
                case Kind.CORPORA | Kind.NAMED_CORPORA:
                    for corpus in value.values() if isinstance(value, dict) else value:
                        context.will_read(corpus)
                case Kind.TOKENIZER | Kind.CURRENT | Kind.BASELINE | Kind.TOKENIZERS:
                    for source in [value] if isinstance(value, str) else value:
                        if context.will_read(resolve(source, context.folder), kind=TOKENIZER):
                            self._loaded[source] = self._tokenizer(source, context)
                case Kind.MODEL | Kind.ORIGIN:
                    path = value if isinstance(value, Path) else resolve(value, context.folder)
                    may_be_remote = parameter.kind is Kind.MODEL and is_hub_id(value)
                    if context.will_read(path, kind=TOKENIZER) and not (os.path.exists(path) or may_be_remote):
                        raise FileError(f"{path}: there is no such folder")
                case Kind.VALUE if parameter.name == "memory_budget":
                    parse_budget(value)

    def _check_output(self, parameter: Parameter, path: Any, context: Runner) -> None:
        match parameter.kind:
            case Kind.OUTPUT:
                if os.fspath(path) != "-" or parameter.required:
                    context.will_write(path, kind=parameter.option.holds)
            case Kind.OUTPUT_FOLDER:
                context.will_write(path, folder=True, kind=TOKENIZER)
            case Kind.OUTPUT_TOKENIZER:
                context.will_write(path, folder=path.endswith(("/", os.sep)) or os.path.isdir(path), kind=TOKENIZER)
            case Kind.WORK_FOLDER:
                context.will_write(path, folder=True, kind=CHECKPOINT if parameter.name == CHECKPOINT else None)
            case Kind.REPORT_FILES:
                for each in path:
                    report_form(each, self._result.FORMS)
                    context.will_write(each, kind="report")

    def run(self, tokenizer: Any, context: Runner) -> Any:
        reports: list[Any] = []
        subject, view = context.as_last_saved(tokenizer) if self._only_reports() else (tokenizer, context)
        values: dict[Parameter, Any] = {
            each: reports.append if each.kind is Kind.CALLBACK else self._argument(each, subject, view)
            for each in self._parameters
        }
        given = {each.name: value for each, value in values.items() if each.kind is not Kind.REPORT_FILES}
        result: Any = self._operation.function(**{name: value for name, value in given.items() if value is not None})
        if isinstance(result, Tokenizer):
            before = 0 if tokenizer is None else tokenizer.get_vocab_size()
            context.tell(f"{self._name}: {before:,} -> {counted(result.get_vocab_size(), 'token')}")
            tokenizer = result
        elif result is not None:
            reports.append(result)
        for parameter, value in values.items():
            if parameter.kind is Kind.REPORT_FILES:
                for path in value:
                    result.save(path)
                    context.tell(f"saved the report to {path}")
            elif parameter.kind in OUTPUTS and parameter.option.holds and value is not None:
                context.tell(f"saved the {parameter.option.holds} to {value}")
            elif parameter.kind is Kind.OUTPUT_FOLDER and any(each.kind is Kind.MODEL for each in values):
                tokenizer = context.follow_model(value, tokenizer)
        for report in reports:
            context.report(report)
        if getattr(result, "ok", True) is False:
            raise FailedReport(self._name, result)
        return tokenizer

    def _only_reports(self) -> bool:
        saves = any(each.kind in (Kind.OUTPUT_FOLDER, Kind.OUTPUT_TOKENIZER) for each in self._parameters)
        return not saves and self._result not in (Tokenizer, NoneType, object)

    def _new_folders(self) -> list[Path]:
        """The folders that must be free when the step starts."""
        return [path for each in self._parameters if each.kind is Kind.OUTPUT_FOLDER and (path := self._key(each.key))]

    def _prints_its_output(self) -> bool:
        outputs = [self._key(each.key) for each in self._parameters if each.kind in OUTPUTS]
        return self._result is NoneType and bool(outputs) and all(str(path or "-") == "-" for path in outputs)

    def _tokenizer(self, source: str, context: Runner) -> Tokenizer:
        if source in self._loaded:
            return self._loaded[source]
        return lexigraft.load(locate(source, context.folder), registry=context.registry)

    def _argument(self, parameter: Parameter, tokenizer: Tokenizer | None, context: Runner) -> Any:
        value = self._option(parameter, context)
        match parameter.kind:
            case Kind.TOKENIZER | Kind.CURRENT | Kind.BASELINE if value is not None:
                return self._tokenizer(value, context)
            case Kind.SUBJECT:
                return tokenizer
            case Kind.CURRENT:
                return tokenizer if tokenizer is not None and tokenizer.is_trained else None
            case Kind.BASELINE:
                return context.baseline
            case Kind.TOKENIZERS:
                own = {} if tokenizer is None else {"old": context.baseline, "new": tokenizer}
                own = {name: each for name, each in own.items() if name == "new" or each is not tokenizer}
                return own | {f"./{n}" if n in own else n: self._tokenizer(n, context) for n in value or ()}
            case Kind.NAMES:
                return [
                    (context.label if each.kind is Kind.SUBJECT else self._key(each.key)) or each.name
                    for each in self._parameters
                    if each.kind in (Kind.SUBJECT, Kind.TOKENIZER, Kind.BASELINE)
                ]
            case Kind.COUNTABLE:
                options = {key: self._key(key) for key in ("memory_budget", "checkpoint")}
                return texts_or_counts(tokenizer, value, self._key("counts"), context, **options)
        return value
