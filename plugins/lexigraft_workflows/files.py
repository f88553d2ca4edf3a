"""The one place that knows a job's inputs and outputs, and refuses an output that would destroy an input."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Final, TypeAlias

from lexigraft import FileError

TOKENIZER: Final = "tokenizer"
"""The kind of an input or output that is a tokenizer's file, or the folder of a tokenizer or a model."""

_VOCABULARY: Final = re.compile(r"(tokenizer|tekken)\.json|vocab\.(json|txt)|.*\.(model(\.v\d+)?|spm|tiktoken)")
_SETTINGS: Final = re.compile(
    r"merges\.txt|chat_template\.\w+|(added_tokens|special_tokens_map|modules)\.json"
    r"|((tokenizer|generation|processor|preprocessor|adapter|sentence_bert)_)?config\.json"
)
_WEIGHTS: Final = re.compile(r".*\.(safetensors|gguf|onnx)|.*\.index\.json|.*model.*\.(bin|h5|msgpack|pt|pth)")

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
        self._updatable = _identities(_files_of_tokenizer(source))
        named = _identities(value for value in format_options.values() if isinstance(value, str))
        self._inputs |= named - self._updatable

    def reads(self, path: str | PathLike[str], kind: str | None = None) -> None:
        """An input, which may also be something of the same kind that the job writes first."""
        files = _files_of_tokenizer(path) if kind == TOKENIZER else []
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
        """An output. It is refused if it cannot be written, or would replace an input or another kind of output."""
        earlier = self._outputs.setdefault(_real(path), kind)
        check_writable(path, folder=folder)
        if kind and earlier and kind != earlier:
            raise FileError(f"{path}: two outputs have this name, and one would overwrite the other")
        is_update = kind == TOKENIZER and (_real(path) == self._source or not _is_model_file(path))
        files = _files_of_tokenizer(path) if kind == TOKENIZER else [path]
        self.replaces(files, is_update=is_update)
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


def _files_of_tokenizer(path: str | PathLike[str]) -> list[str | PathLike[str]]:
    """The files that make up the tokenizer at a path, and in a folder also those of its model."""
    if os.path.isdir(path):
        try:
            names = sorted(os.listdir(path))
        except OSError as error:
            raise FileError.from_os_error(path, error) from error
        patterns = (_VOCABULARY, _SETTINGS, _WEIGHTS)
        return [os.path.join(path, name) for name in names if any(pattern.fullmatch(name) for pattern in patterns)]
    for own, partner in (("vocab.json", "merges.txt"), ("merges.txt", "vocab.json"), ("encoder.json", "vocab.bpe")):
        if os.fspath(path).endswith(own):
            return [path, os.fspath(path).removesuffix(own) + partner]
    return [path]


def folder_of_weights(path: str | PathLike[str]) -> str | None:
    """The model's folder whose tokenizer a save to this path replaces, if there is one."""
    folder, name = (os.fspath(path), None) if os.path.isdir(path) else os.path.split(path)
    if (name is None or _VOCABULARY.fullmatch(name)) and os.path.isdir(folder := folder or os.curdir):
        return folder if any(_WEIGHTS.fullmatch(os.path.basename(f)) for f in _files_of_tokenizer(folder)) else None
    return None


def _is_model_file(path: str | PathLike[str]) -> bool:
    """Whether a file holds a folder's settings or weights, which a tokenizer's file is no update of."""
    name = _real(path).name
    return not os.path.isdir(path) and bool(_SETTINGS.fullmatch(name) or _WEIGHTS.fullmatch(name))


def check_writable(path: str | PathLike[str], *, folder: bool = False) -> None:
    """Refuse a path where no file, or no folder, can be made. Nothing is left behind."""
    if not os.fspath(path):
        raise FileError("the name of the output is empty")
    if os.path.isdir(path) != folder and os.path.exists(path):
        raise FileError(f"{path}: cannot write it: it is {'not a folder' if folder else 'a folder'}")
    if not folder and os.fspath(path).endswith(("/", os.sep)):
        raise FileError(f"{path}: cannot write it: this output is one file, so leave out the final slash")
    if not folder and os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe
        return
    target = os.path.realpath(path)
    nearest = target if folder else os.path.dirname(target)
    while not os.path.exists(nearest) and nearest != os.path.dirname(nearest):
        nearest = os.path.dirname(nearest)
    # os.access says yes to the superuser even where the file system will say no.
    probe = os.path.join(nearest, f".{os.urandom(6).hex()}.tmp")
    try:
        open(probe, "xb").close()
        os.unlink(probe)
    except OSError as error:
        raise FileError.from_os_error(path, error, "write") from error
    try:
        os.stat(target)
    except FileNotFoundError:
        pass
    except OSError as error:  # such as a name that is too long
        raise FileError.from_os_error(path, error, "write") from error
