"""The one place that knows a job's inputs and outputs, and refuses an output that would destroy an input."""

import os
import stat
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Final, TypeAlias

from lexigraft import FileError
from lexigraft_formats import folders

TOKENIZER: Final = "tokenizer"
"""The kind of an input or output that is a tokenizer's file, or the folder of a tokenizer or a model."""

MODEL: Final = "model"
"""The kind of an output that is a whole model in one file. It may replace an earlier one, and holds a tokenizer."""

_Identity: TypeAlias = tuple[int, int]


class JobFiles:
    """The files of one job. They are declared in the order of their use, before the work starts.

    Files are told apart by device and inode, so links and other spellings of a path make no difference.
    """

    def __init__(self) -> None:
        self._inputs: set[_Identity] = set()
        self._tokenizer_files: set[_Identity] = set()
        self._updatable: set[_Identity] = set()
        self._source: Path | None = None
        self._outputs: dict[Path, str | None] = {}

    def starts_from(self, source: str | PathLike[str], format_options: Mapping[str, object]) -> None:
        """The tokenizer that the job changes. It alone may be saved over, since that is a deliberate update."""
        self.reads(source, TOKENIZER)
        self._source = _real(source)
        self._updatable = _identities(folders.files_of_tokenizer(source))
        named = _identities(value for value in format_options.values() if isinstance(value, str))
        self._inputs |= named - self._updatable

    def reads(self, path: str | PathLike[str], kind: str | None = None) -> None:
        """An input, which may also be something of the same kind that the job writes first."""
        files = folders.files_of_tokenizer(path) if kind == TOKENIZER else []
        for file in (path, *files):
            if kind and self._outputs.get(_real(file)) not in (None, kind):
                raise _overwritten_earlier(file)
        if kind == TOKENIZER:
            self._tokenizer_files |= _identities(file for file in files if _real(file) not in self._outputs)
        elif _real(path) not in self._outputs:
            self._inputs |= _identities([path])

    def reads_corpus(self, files: Iterable[str]) -> None:
        """Inputs that no part of the job may write. "-" is standard input, which a shell may have tied to a file."""
        for file in files:
            if self._outputs and _real(file) in self._outputs:
                raise _overwritten_earlier(file)
            self._inputs |= _of_stream(sys.stdin) if file == "-" else _identities([file])

    def writes(self, path: str | PathLike[str], kind: str | None = None, *, folder: bool = False) -> None:
        """An output. It is refused if it cannot be written, or would replace an input, a model or another output."""
        is_model, kind = kind == MODEL, TOKENIZER if kind == MODEL else kind
        earlier = self._outputs.setdefault(_real(path), kind)
        folders.check_writable(path, folder=folder)
        if kind and earlier and kind != earlier:
            raise FileError(f"{path}: two outputs have this name, and one would overwrite the other")
        is_own = _real(path) == self._source or folder or folders.is_vocabulary(path)
        files = folders.files_of_tokenizer(path) if kind == TOKENIZER else [path]
        self.replaces(files, is_update=kind == TOKENIZER and is_own and not is_model)
        if not (folder or is_model):
            folders.check_not_a_models(path, is_tokenizer=kind == TOKENIZER)
        for file in files:
            self._outputs.setdefault(_real(file), kind)

    def replaces(self, files: Iterable[str | PathLike[str]], *, is_update: bool = False) -> None:
        """Files that may be overwritten or deleted."""
        protected = self._inputs | (self._tokenizer_files - self._updatable if is_update else self._tokenizer_files)
        for file in files:
            if _identities([file]) & protected:
                raise FileError(
                    f"{file}: it is also an input, and would be overwritten; choose another name for the output"
                )

    def writes_standard_output(self) -> None:
        if _of_stream(sys.stdout) & (self._inputs | self._tokenizer_files):
            raise FileError("standard output goes to a file that is also an input; choose another name for the output")

    def is_promised(self, path: str | PathLike[str]) -> bool:
        """Whether the job writes this path, or a folder that holds it."""
        return not self._outputs.keys().isdisjoint((_real(path), *_real(path).parents))


def _overwritten_earlier(path: str | PathLike[str]) -> FileError:
    return FileError(f"{path}: it is also an input, and an earlier step would overwrite it; rename that step's output")


def _real(path: str | PathLike[str]) -> Path:
    return Path(os.path.realpath(path))


def _identities(paths: Iterable[str | PathLike[str]]) -> set[_Identity]:
    """Of those that are regular files. Nothing is lost by writing to a device or a pipe."""
    found = set()
    for path in paths:
        with suppress(OSError, ValueError):
            if stat.S_ISREG((status := os.stat(path)).st_mode):
                found.add((status.st_dev, status.st_ino))
    return found


def _of_stream(stream: object) -> set[_Identity]:
    with suppress(OSError, ValueError, AttributeError):
        if stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode):  # type: ignore[attr-defined]
            return {(status.st_dev, status.st_ino)}
    return set()
