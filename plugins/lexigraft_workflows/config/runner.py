"""Checking a list of steps, and then taking them."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from attrs import define, field

from lexigraft import Corpus, FileError, InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import Executor, Step, StrPath, file_error, is_trained, quoted, warn
from lexigraft_workflows.config.problems import ConfigError, blame
from lexigraft_workflows.files import TOKENIZER, JobFiles


@define
class Runner:
    """Checks and takes the steps of one pipeline. It is their `StepContext`, which describes its public members."""

    baseline: Tokenizer
    executor: Executor | None = None
    show_progress: bool = False
    folder: Path = Path()
    files: JobFiles = field(factory=JobFiles)
    model_class: Any = field(init=False)
    trained: bool = field(init=False)
    unsaved: bool = field(init=False, default=False)
    _named_tokens: set[str] = field(init=False, factory=set)
    """Those that the checked steps add by name."""
    _may_add_others: bool = field(init=False, default=False)
    """Whether one of the checked steps may bring tokens that nobody can name yet."""
    _step_may_add_others: bool = field(init=False, default=True)
    _streams: set[str] = field(init=False, factory=set)

    def __attrs_post_init__(self) -> None:
        self.model_class, self.trained = type(self.baseline.model), is_trained(self.baseline)

    @property
    def registry(self) -> Registry:
        return self.baseline.registry

    def check(self, steps: Sequence[tuple[str, Step]]) -> None:
        """Raise one error with the first problem of each step. A step comes with the path of its key."""
        problems = []
        for path, step in steps:
            self._step_may_add_others = True
            try:
                with blame(path):
                    if hasattr(step, "check"):
                        step.check(self)
            except ConfigError as error:
                problems += error.problems
            self._may_add_others |= self._step_may_add_others
        if problems:
            raise ConfigError(problems)

    def run(self, steps: Sequence[tuple[str, Step]]) -> Tokenizer:
        tokenizer = self.baseline
        for path, step in steps:
            with blame(path):
                tokenizer = step.run(tokenizer, self)
            if not isinstance(tokenizer, Tokenizer):
                raise ConfigError.at(path, f"{type(step).__name__}.run must return a Tokenizer, not {tokenizer!r:.60}")
            if not is_trained(self.baseline):
                self.baseline = tokenizer
        return tokenizer

    def will_read(self, source: StrPath | Iterable[str], *, kind: str | None = None) -> bool:
        if isinstance(source, Corpus):
            self._will_read_corpus(source)
        elif isinstance(source, str | os.PathLike):
            self.files.reads(source, kind)
            if self.files.is_promised(source):
                return False
            if kind != TOKENIZER:  # which may be a hub id, and which the step tries to load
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

    def will_write(self, path: StrPath, *, folder: bool = False, kind: str | None = None) -> None:
        self.unsaved &= kind != TOKENIZER
        self.files.writes(path, kind, folder=folder)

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

    def show(self, text: str) -> None:
        _print(text, sys.stdout)

    def tell(self, text: str) -> None:
        if self.show_progress:
            _print(text, sys.stderr)


def _print(text: str, stream: TextIO) -> None:
    """Neither a narrow encoding nor a reader that leaves early may cost the work that is not yet saved."""
    codec = getattr(stream, "encoding", None) or "utf-8"
    with suppress(BrokenPipeError):
        print(text.encode(codec, "backslashreplace").decode(codec), file=stream, flush=True)


def _is_regular(file: str) -> bool:
    return file != "-" and os.path.isfile(file) and not file.startswith(("/dev/fd/", "/dev/std"))


def _check_readable(path: StrPath) -> None:
    try:
        if os.path.isfile(path) or os.path.isdir(path) or not os.path.exists(path):  # opening a pipe would wait
            open(path, "rb").close()
    except OSError as error:
        raise file_error(path, error) from error
