"""Checking a list of steps, and then taking them."""

import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from copy import copy
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TextIO

from attrs import define, field

import lexigraft
from lexigraft import Corpus, FileError, InvalidValueError, LexigraftError, LexigraftWarning, Registry, Tokenizer
from lexigraft.plugin import Executor, Step, quoted, warn
from lexigraft_workflows.config.problems import ConfigError, UsageError, blame
from lexigraft_workflows.files import TOKENIZER, JobFiles


class Use(NamedTuple):
    """An input or an output that a step has declared."""

    step: str
    path: str
    kind: str | None
    is_folder: bool = False


@define(kw_only=True)
class Runner:
    """Checks and takes the steps of one pipeline or command. It is their `StepContext`, which describes its members."""

    registry: Registry
    build: Callable[[str, Mapping[str, object]], Any]
    executor: Executor | None = None
    show_progress: bool = False
    prints_reports: bool = True
    folder: Path = Path()
    label: str | None = None
    """What reports call the tokenizer, if a command has named it."""
    files: JobFiles = field(factory=JobFiles)
    reports: list[tuple[str, object]] = field(init=False, factory=list)
    """What the steps have reported so far, each with the path of its step."""
    inputs: list[Use] = field(init=False, factory=list)
    """What the checks have declared, but for corpora and for what an earlier step writes."""
    outputs: list[Use] = field(init=False, factory=list)
    replaced: Collection[str] = ()
    """The real paths of folders that will have been emptied by the time that their step runs."""
    baseline: Any = field(init=False, default=None)
    origin: str | None = field(init=False, default=None)
    on_the_hub: tuple[str, Mapping[str, object]] | None = field(init=False, default=None)
    """The hub id that the tokenizer came from, with the options that it was loaded with."""
    load_warnings: tuple[str, ...] = field(init=False, default=())
    adapted: tuple[str, Tokenizer] | None = field(init=False, default=None)
    """The folder and the tokenizer of a model that was saved with another vocabulary than the pipeline's."""
    model_class: Any = field(init=False, default=None)
    trained: bool = field(init=False, default=False)
    unsaved: bool = field(init=False, default=False)
    _step: str = field(init=False, default="")
    _named_tokens: set[str] = field(init=False, factory=set)
    """Those that the checked steps add by name."""
    _may_add_others: bool = field(init=False, default=False)
    """Whether one of the checked steps may bring tokens that nobody can name yet."""
    _step_may_add_others: bool = field(init=False, default=True)
    _step_saves: bool = field(init=False, default=False)
    _streams: set[str] = field(init=False, factory=set)

    def key(self, path: str) -> AbstractContextManager[None]:
        return blame(path)

    def load(self, source: str, format: str | None, options: Mapping[str, object]) -> Tokenizer:
        """Read the tokenizer to start from, and remember where it came from and what its reader warned of."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", LexigraftWarning)
            tokenizer = lexigraft.load(source, format=format, registry=self.registry, **options)
        for each in caught:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        self.load_warnings = tuple(str(each.message) for each in caught if each.category is LexigraftWarning)
        self.files.starts_from(source, options)
        self.inputs.append(Use("tokenizer", source, TOKENIZER))
        named = (value for value in options.values() if isinstance(value, str) and os.path.isfile(value))
        self.inputs += (Use("tokenizer", file, None) for file in named)
        if os.path.isdir(source):
            self.origin = os.path.join(source, str(options["subfolder"])) if options.get("subfolder") else source
        elif not os.path.exists(source):
            self.origin, self.on_the_hub = source, (source, options)
        elif os.path.basename(source) == "tokenizer.json":
            self.origin = os.path.dirname(source) or os.curdir
        return tokenizer

    def option_of_origin(self, name: str) -> object:
        """The revision or the subfolder, as long as the origin is the hub id that the tokenizer came from."""
        return self.on_the_hub[1].get(name) if self.on_the_hub and self.on_the_hub[0] == self.origin else None

    def start(self, tokenizer: Tokenizer) -> None:
        self.baseline, self.model_class, self.trained = tokenizer, type(tokenizer.model), tokenizer.is_trained

    def refuse(self, message: str) -> NoReturn:
        raise UsageError(message)

    def require_tokenizer(self) -> None:
        if self.baseline is None:
            raise InvalidValueError('this step needs a tokenizer; give the pipeline the key "tokenizer"')

    def follow_model(self, folder: str | PathLike[str] | None, tokenizer: Tokenizer | None) -> Tokenizer | None:
        """Once a model has been saved for the pipeline's tokenizer, later steps see that folder as its origin."""
        if folder is not None:
            with suppress(LexigraftError), warnings.catch_warnings(action="ignore"):
                saved = lexigraft.load(folder, registry=self.registry)
                if tokenizer is None or saved.get_vocab() == tokenizer.get_vocab():
                    self.origin, self.load_warnings, self.adapted = os.fspath(folder), (), None
                    return saved if tokenizer is None else tokenizer
                self.adapted = os.fspath(folder), saved
        return tokenizer

    def as_last_saved(self, tokenizer: Tokenizer | None) -> tuple[Tokenizer | None, "Runner"]:
        """The tokenizer and the context for a step that only reports: those of the model that was last saved."""
        if self.adapted is None:
            return tokenizer, self
        view = copy(self)
        view.origin, view.load_warnings = self.adapted[0], ()
        return self.adapted[1], view

    def check(self, steps: Sequence[tuple[str, Step]]) -> None:
        """Raise one error with the first problem of each step. A step comes with the path of its key."""
        errors = []
        for path, step in steps:
            self._step, self._step_may_add_others, self._step_saves = path, True, False
            try:
                with blame(path):
                    if not hasattr(step, "_operation"):
                        self.require_tokenizer()
                    if hasattr(step, "check"):
                        step.check(self)
            except ConfigError as error:
                errors.append(error)
            self._may_add_others |= self._step_may_add_others
            self.unsaved &= not self._step_saves
        if errors:
            raise ConfigError(problem for error in errors for problem in error.problems) from errors[0].__cause__

    def run(self, steps: Sequence[tuple[str, Step]], tokenizer: Tokenizer | None = None) -> Any:
        """Take the steps, starting from `tokenizer` or else from the baseline."""
        tokenizer = self.baseline if tokenizer is None else tokenizer
        for path, step in steps:
            self._step = path
            with blame(path):
                result = step.run(tokenizer, self)
            if not (isinstance(result, Tokenizer) or result is tokenizer):
                raise ConfigError.at(path, f"{type(step).__name__}.run must return a Tokenizer, not {result!r:.60}")
            if result is not tokenizer:
                tokenizer, self.adapted = result, None
            if self.baseline is None or not self.baseline.is_trained:
                self.baseline = tokenizer
        return tokenizer

    def will_read(self, source: str | PathLike[str] | Iterable[str], *, kind: str | None = None) -> bool:
        if isinstance(source, Corpus):
            self._will_read_corpus(source)
        elif isinstance(source, str | os.PathLike):
            self.files.reads(source, kind)
            if self.files.is_promised(source):
                return False
            self.inputs.append(Use(self._step, os.fspath(source), kind))
            # A tokenizer may be a hub id, and the step tries to load it. An input of no kind may be a folder.
            if kind != TOKENIZER and (kind or not os.path.isdir(source)):
                _check_readable(source)
        return True

    def _will_read_corpus(self, corpus: Corpus) -> None:
        files = corpus.files
        for file in files:
            if _is_regular(file):
                _check_readable(file)
            elif file in self._streams:
                name = "standard input" if file == "-" else file
                raise FileError(f"{name}: it can be read only once, and is needed twice; save it to a file")
            else:
                self._streams.add(file)
        self.files.reads_corpus(files)
        # Reading the first document shows a wrong field, format or encoding.
        if all(map(_is_regular, files)) and next(iter(corpus), None) is None:
            raise FileError(f"{files[0]}: there is no text in it{' or the others' * (len(files) > 1)}")

    def will_write(self, path: str | PathLike[str], *, folder: bool = False, kind: str | None = None) -> None:
        self._step_saves |= kind == TOKENIZER
        self.files.writes(path, kind, folder=folder)
        self.outputs.append(Use(self._step, os.fspath(path), kind, folder))

    def will_learn(self, model_class: type | None = None) -> None:
        self.unsaved = True
        if model_class is not None:
            self.model_class, self.trained = model_class, True

    def will_add(self, tokens: Iterable[str], *, others: bool = False) -> None:
        self._named_tokens.update(tokens)
        self._step_may_add_others = others

    def will_use(self, token: str) -> None:
        if token not in self._named_tokens and self.baseline.token_to_id(token) is None:
            absence = f"{quoted(token)} is not in the vocabulary, and no earlier step adds it"
            if not self._may_add_others:
                raise InvalidValueError(absence)
            warn(f"{absence} by name; unless it is learned, the step that uses it will fail")

    def report(self, report: object) -> None:
        if self.prints_reports and (text := str(report)):
            follows_another_step = self.reports and self.reports[-1][0] != self._step
            print_safely(f"\n{text}" if follows_another_step else text, sys.stdout)
        self.reports.append((self._step, report))

    def show(self, text: str) -> None:
        self.report(text)

    def tell(self, text: str) -> None:
        if self.show_progress:
            print_safely(text, sys.stderr)


def print_safely(text: str, stream: TextIO) -> None:
    """Neither a narrow encoding nor a reader that leaves early may cost the work that is not yet saved."""
    codec = getattr(stream, "encoding", None) or "utf-8"
    with suppress(BrokenPipeError):
        print(text.encode(codec, "backslashreplace").decode(codec), file=stream, flush=True)


def _is_regular(file: str) -> bool:
    return file != "-" and os.path.isfile(file) and not file.startswith(("/dev/fd/", "/dev/std"))


def _check_readable(path: str | PathLike[str]) -> None:
    with FileError.on_os_error(path):
        if os.path.isfile(path) or os.path.isdir(path) or not os.path.exists(path):  # opening a pipe would wait
            open(path, "rb").close()
