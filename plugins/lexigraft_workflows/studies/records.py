"""What a study remembers of its runs: the files that each read and wrote, and its figures. It holds no corpus text."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Final, NamedTuple, TypeVar

import msgspec
from attrs import frozen

from lexigraft import FileError
from lexigraft.plugin import counted, open_atomically, read_text, warn
from lexigraft_scale import digest, file_stamp
from lexigraft_workflows.config.runner import Use

T = TypeVar("T")

_HASHED_BYTES: Final = 2 << 30
"""Of one set of files, no more than this is read to recognise them. The others go by their size and times alone."""


class FileState(NamedTuple):
    size: int
    modified: int
    changed: int
    """Programs can put the time of modification back, but not this one."""
    sha256: str | None = None


States = dict[str, FileState]
"""By each file's path from the pipeline's folder, so that the whole folder can be moved."""


class Record(msgspec.Struct, frozen=True):
    """A run that has finished."""

    inputs: list[Use]
    outputs: list[Use]
    read: States
    written: States
    figures: dict[str, int | float]


def files_in(path: str | Path) -> Iterator[str]:
    """The file at a path, or those in the folder there, but for hidden ones."""
    if os.path.isfile(path):
        yield os.fspath(path)
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        yield from (os.path.join(folder, name) for name in names if not name.startswith("."))


def stamp_of(path: str | Path) -> FileState | None:
    return FileState(*file_stamp(path)) if os.path.isfile(path) else None


@lru_cache(maxsize=1 << 16)
def _sha256(path: str, stamp: FileState) -> str | None:
    with suppress(OSError), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


@frozen
class Records:
    """The records of one study. Each is a file of its own, which the process that did the work writes."""

    home: Path
    """The real path of the pipeline's folder."""
    folder: Path

    def name_of(self, path: str | Path) -> str:
        """A final link is not followed, since it may be pointed at another file."""
        folder, name = os.path.split(os.path.abspath(path))
        whole = os.path.join(os.path.realpath(folder), name)
        with suppress(ValueError):  # on Windows, no path leads to another drive
            return os.path.relpath(whole, self.home)
        return whole

    def path_of(self, name: str) -> str:
        return os.path.normpath(self.home / name)

    def states(self, files: Iterable[str]) -> States:
        stamps = {self.name_of(file): stamp for file in files if (stamp := stamp_of(file))}
        room = _HASHED_BYTES
        for name, stamp in sorted(stamps.items(), key=lambda item: item[1]):
            if (room := room - stamp.size) >= 0:
                stamps[name] = stamp._replace(sha256=_sha256(self.path_of(name), stamp))
        return stamps

    def is_unchanged(self, name: str, state: FileState) -> bool:
        now = stamp_of(path := self.path_of(name))
        if now is None or now.size != state.size:
            return False
        return now[:3] == state[:3] or (state.sha256 is not None and state.sha256 == _sha256(path, now))

    def load(self, key: str) -> Record | None:
        """A record that is damaged, or of another version, counts as none."""
        return _read(self.folder / f"{key}.json", Record)

    def save(self, key: str, record: Record) -> None:
        _write(self.folder / f"{key}.json", record)

    def owns(self, folder: str | Path) -> bool:
        """Whether a step of this study has filled the folder."""
        return self._list_of(folder).is_file()

    def own(self, folder: str | Path, written: Mapping[str, FileState]) -> None:
        inside = {self.name_of(file) for file in files_in(folder)}
        _write(self._list_of(folder), {name: state for name, state in written.items() if name in inside})

    def empty(self, folder: Path) -> None:
        """Delete what the study wrote in a folder of its own, and move anything else to a folder beside it."""
        if not self.owns(folder):
            return
        ours = _read(self._list_of(folder), States) or {}
        with FileError.on_os_error(folder, "write"):
            for file in list(files_in(folder)):
                if (name := self.name_of(file)) in ours and self.is_unchanged(name, ours[name]):
                    os.unlink(file)
            for inner in sorted({inner for name in ours for inner in Path(self.path_of(name)).parents}, reverse=True):
                if folder.resolve() in inner.parents and inner.is_dir() and not os.listdir(inner):
                    inner.rmdir()
            if others := os.listdir(folder) if folder.is_dir() else []:
                names = (f"{os.path.abspath(folder)}.kept{f'-{at}' * (at > 1)}" for at in count(1))
                os.mkdir(aside := next(name for name in names if not os.path.lexists(name)), folder.stat().st_mode)
                for name in others:
                    os.rename(folder / name, os.path.join(aside, name))
                amount = counted(len(others), "file")
                warn(f"{folder}: it is written again; {amount} that you added or changed there moved to {aside}")
            self._list_of(folder).unlink()

    def _list_of(self, folder: str | Path) -> Path:
        return self.folder / f"folder-{digest(self.name_of(os.path.realpath(folder)))[:32]}.json"


def _read(path: Path, shape: type[T]) -> T | None:
    with suppress(ValueError):
        return msgspec.convert(json.loads(read_text(path)), shape)
    return None


def _write(path: Path, value: object) -> None:
    """Unlike msgspec, json can hold a figure that is not a number, and a file's name that is not UTF-8."""
    with open_atomically(path) as file:
        file.write(json.dumps(msgspec.to_builtins(value)).encode())
