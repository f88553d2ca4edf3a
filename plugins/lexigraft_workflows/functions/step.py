"""The pipeline step that calls a function."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Final

import attrs

import lexigraft
from lexigraft import Corpus, FileError, InvalidValueError, Tokenizer
from lexigraft.plugin import StepContext, counted, listed
from lexigraft_scale import parse_budget
from lexigraft_workflows.config.inputs import check_named, is_hub_id, load_named, locate, resolve
from lexigraft_workflows.config.problems import blame, require_at_least
from lexigraft_workflows.config.sources import Counts, Mixture, check_sources, read_list, texts_or_counts
from lexigraft_workflows.functions.hints import Kind
from lexigraft_workflows.functions.signature import Parameter, description_of, parameters_of, union_of

_KEY_TYPES: Final[dict[Kind, type]] = {
    Kind.TOKENIZER: str,
    Kind.MODEL: str,
    Kind.CORPUS: Corpus,
    Kind.CORPORA: list[Corpus],
    Kind.INPUT_FILE: Path,
    Kind.OUTPUT_FILE: Path,
    Kind.OUTPUT_FOLDER: Path,
    Kind.CHECKPOINT: Path,
}


def step_for(
    function: Callable[..., object],
    *,
    name: str | None = None,
    doc: str | None = None,
    check: Callable[[Any, StepContext], None] | None = None,
) -> type[Any]:
    """A `Step` class that calls `function`, with a key for each of its parameters.

    The first parameter of type `Tokenizer` gets the pipeline's tokenizer. If the function returns a tokenizer, the
    pipeline goes on with that one. Any other result is printed.

    Args:
        name: What messages call it. By default it is the name of the function.
        doc: Its description, if the function's docstring does not suit.
        check: Is called with the step and the context before any step runs, to refuse what would fail.
    """
    parameters = parameters_of(function)
    members = {
        "__doc__": doc or description_of(function),
        "_name": name or function.__name__,
        "_function": staticmethod(function),
        "_parameters": parameters,
        "_extra_check": staticmethod(check or (lambda step, context: None)),
    }
    fields = {key: field for parameter in parameters for key, field in _fields(parameter).items()}
    cls = type(function.__name__.title().replace("_", ""), (FunctionStep,), members)
    return attrs.frozen(cls, these=fields, kw_only=True, slots=False)


def _fields(parameter: Parameter) -> dict[str, Any]:
    """The keys that stand for a parameter."""

    def key(hint: Any, default: Any = parameter.default) -> Any:
        return attrs.field(type=hint | None if default is None else hint, default=default)

    match parameter.kind:
        case Kind.SUBJECT | Kind.CONTEXT | Kind.REPORT:
            return {}
        case Kind.TEXTS:
            return {"corpus": key(Corpus)}
        case Kind.TEXTS_OR_COUNTS:
            return {"corpus": key(Mixture, None), "counts": key(Counts, ())}
        case Kind.WORDS:
            return {parameter.name: key(list[str], ()), "file": key(Corpus, None)}
    return {parameter.name: key(_KEY_TYPES.get(parameter.kind) or union_of(parameter.plain_types))}


class FunctionStep:
    """The base of the classes that `step_for` makes. Its own names are private, to leave all others free for keys."""

    _name: ClassVar[str]
    _function: ClassVar[Any]
    _parameters: ClassVar[list[Parameter]]
    _extra_check: ClassVar[Any]

    def _key(self, name: str) -> Any:
        return getattr(self, name, None)

    @cached_property
    def _listed(self) -> list[str]:
        return [line.strip() for line in read_list(self._key("file"))]

    def check(self, context: StepContext) -> None:
        self._extra_check(self, context)
        outputs = (Kind.OUTPUT_FILE, Kind.OUTPUT_FOLDER, Kind.CHECKPOINT)
        for parameter in sorted(self._parameters, key=lambda parameter: parameter.kind in outputs):
            if parameter.kind is Kind.TEXTS_OR_COUNTS:
                context.will_learn()
                if parameter.required or self._key("corpus") or self._key("counts"):
                    check_sources(self._key("corpus"), self._key("counts"), context)
            elif parameter.kind is Kind.WORDS:
                self._check_words(parameter, context)
            else:
                self._check_key("corpus" if parameter.kind is Kind.TEXTS else parameter.name, parameter, context)

    def _check_words(self, parameter: Parameter, context: StepContext) -> None:
        if self._key("file") is not None:
            with blame("file"):
                context.will_read(self._key("file"))
        if parameter.required and not (self._key(parameter.name) or self._listed):
            with blame(parameter.name):
                raise InvalidValueError(f"there is nothing to {self._name}; give {parameter.name} or a file")

    def _check_key(self, key: str, parameter: Parameter, context: StepContext) -> None:
        if (value := self._key(key)) is None:
            return
        if type(value) is int and float not in parameter.plain_types:
            require_at_least(parameter.least, **{key: value})
        with blame(key):
            match parameter.kind:
                case Kind.TEXTS | Kind.CORPUS | Kind.INPUT_FILE:
                    context.will_read(value)
                case Kind.CORPORA:
                    for corpus in value:
                        context.will_read(corpus)
                case Kind.TOKENIZER:
                    check_named(value, context)
                case Kind.MODEL:
                    path = resolve(value, context.folder)
                    if context.will_read(path, kind="tokenizer") and not (os.path.exists(path) or is_hub_id(value)):
                        raise FileError(f"{path}: there is no such folder")
                case Kind.OUTPUT_FILE:
                    context.will_write(value)
                case Kind.OUTPUT_FOLDER:
                    context.will_write(value, folder=True, kind="tokenizer")
                case Kind.CHECKPOINT:
                    context.will_write(value, folder=True)
                case Kind.VALUE if key == "memory_budget":
                    parse_budget(value)

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        reports: list[object] = []
        arguments: dict[str, Any] = {}
        for parameter in self._parameters:
            value = reports.append if parameter.kind is Kind.REPORT else self._argument(parameter, tokenizer, context)
            if value is not None:
                arguments[parameter.name] = value
        result = self._function(**arguments)
        if isinstance(result, Tokenizer):
            context.tell(f"{self._name}: {size_change(tokenizer, result)}")
        elif result is not None:
            reports.append(result)
        for text in filter(None, map(_as_text, reports)):
            context.show(text)
        return result if isinstance(result, Tokenizer) else tokenizer

    def _argument(self, parameter: Parameter, tokenizer: Tokenizer, context: StepContext) -> object:
        value = self._key(parameter.name)
        match parameter.kind:
            case Kind.SUBJECT:
                return tokenizer
            case Kind.CONTEXT:
                return getattr(context, parameter.name)
            case Kind.TEXTS:
                return self._key("corpus")
            case Kind.TEXTS_OR_COUNTS:
                options = {key: self._key(key) for key in ("memory_budget", "checkpoint")}
                return texts_or_counts(tokenizer, self._key("corpus"), self._key("counts"), context, **options)
            case Kind.WORDS:
                return [*value, *self._listed] or None
            case Kind.TOKENIZER if value is not None:
                return load_named(value, context)
            case Kind.MODEL if value is not None:
                return locate(value, context.folder)
        return value


def size_change(before: Tokenizer, after: Tokenizer) -> str:
    return f"{before.get_vocab_size():,} -> {counted(after.get_vocab_size(), 'token')}"


def _as_text(report: object) -> str:
    if not isinstance(report, lexigraft.FoldReport):
        return str(report)
    groups = {"folded": report.folded, "intermediate": report.intermediate, "already one token": report.present}
    return "\n".join(f"{label}: {len(each):,} ({listed(each, most=20)})" for label, each in groups.items() if each)
