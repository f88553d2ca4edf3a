"""Checking a list of steps, and then taking them."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from attrs import define, field

from lexigraft import Corpus, FileError, InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import Executor, Step, StrPath, file_error, is_trained, quoted, warn
from lexigraft_workflows.config.problems import ConfigError, blame
from lexigraft_workflows.outputs import check_not_among, check_writable


@define
class Runner:
    """The `StepContext` of one pipeline."""

    baseline: Tokenizer
    executor: Executor | None = None
    show_progress: bool = False
    folder: Path = Path()
    model_class: Any = field(init=False)
    trained: bool = field(init=False)
    """While a step is checked, these two tell of the model that it will be given."""
    unsaved: bool = field(init=False, default=False)
    """Whether a step that has been checked learns something that no later one saves."""
    new_tokens: set[str] = field(init=False, factory=set)
    """Those that the checked steps add by name."""
    open_ended: bool = field(init=False, default=False)
    """Whether one of the checked steps may bring tokens that nobody can name yet."""
    _outputs: set[str] = field(init=False, factory=set)
    _corpus_files: set[str] = field(init=False, factory=set)

    def __attrs_post_init__(self) -> None:
        self.model_class, self.trained = type(self.baseline.model), is_trained(self.baseline)

    @property
    def registry(self) -> Registry:
        return self.baseline.registry

    def check(self, steps: Sequence[tuple[str, Step]]) -> None:
        """Refuse with the first problem of every step that has one. Each step comes with its path."""
        problems = []
        for path, step in steps:
            try:
                with blame(path):
                    if hasattr(step, "check"):
                        step.check(self)
            except ConfigError as error:
                problems += error.problems
            self.open_ended |= not type(step).__module__.startswith("lexigraft_workflows.")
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

    def will_read(self, source: StrPath | Corpus) -> None:
        if not isinstance(source, Corpus):
            if not self.is_promised(source):
                _check_readable(source)
            return
        for file in source.files:
            if file in self._corpus_files and not _is_regular(file):
                name = "standard input" if file == "-" else file
                raise FileError(f"{name}: it can be read only once, and is needed twice; save it to a file")
            if _is_regular(file):
                _check_readable(file)
            if os.path.realpath(file) in self._outputs:
                raise FileError(f"{file}: an earlier step would overwrite it; choose another name for that output")
            self._corpus_files.add(file)
        # Reading the first document shows a wrong field, format or encoding.
        if all(map(_is_regular, source.files)) and next(iter(source), None) is None:
            raise FileError(f"{source.files[0]}: there is no text in it{' or the others' * (len(source.files) > 1)}")

    def will_use(self, token: str) -> None:
        """Refuse a token that the step will not find, or warn if only luck could bring it."""
        if token not in self.new_tokens and self.baseline.token_to_id(token) is None:
            absence = f"{quoted(token)} is not in the vocabulary, and no earlier step adds it"
            if not self.open_ended:
                raise InvalidValueError(absence)
            warn(f"{absence} by name; unless it is learned, the step that uses it will fail")

    def is_promised(self, path: StrPath) -> bool:
        """Whether a step that has been checked writes this path, or a folder that holds it."""
        real = Path(os.path.realpath(path))
        return not self._outputs.isdisjoint(map(str, (real, *real.parents)))

    def will_write(self, path: StrPath, *, folder: bool = False) -> None:
        self._outputs.add(os.path.realpath(path))
        check_writable(path, folder=folder)
        check_not_among(path, self._corpus_files)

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
