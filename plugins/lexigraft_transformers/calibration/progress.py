"""Saying how far a long run has come, and keeping its work so that it can go on after a kill."""

import io
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, Final, TypeVar

import torch

from lexigraft import FileError
from lexigraft.plugin import counted, open_atomically, progress_bar

Result = TypeVar("Result")

SECONDS_BETWEEN_SAVES: Final = 20
_SECONDS_BETWEEN_LINES: Final = 60
_BAR_LENGTH: Final = 1000


@contextmanager
def progress(label: str, total: float, enabled: bool) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the work just done, or a negative amount for work that an earlier run did.

    A terminal gets a bar, and a log gets a line each minute. Both estimate the time that is left.
    """
    done, began = 0.0, time.monotonic()
    said = began
    with progress_bar(label, _BAR_LENGTH, enabled=enabled) as show:

        def advance(work: float) -> None:
            nonlocal done, total, said
            done, total, now = done + max(work, 0), total + min(work, 0), time.monotonic()
            if not done:
                return
            share = done / max(done, total)
            show(round(share * _BAR_LENGTH))
            if enabled and now - said > _SECONDS_BETWEEN_LINES and sys.stderr and not sys.stderr.isatty():
                left, said = max(1, round((now - began) * (1 / share - 1) / 60)), now
                print(f"{label}: {share:.0%} done, about {counted(left, 'minute')} left", file=sys.stderr)

        yield advance


class Checkpoint:
    """Named results in a folder, or nowhere. Their files carry the job's digest, so no other job takes them up.

    They hold token ids from the corpus, so only their owner may enter a folder that is made for them. They are hidden,
    so a corpus that surrounds the folder does not read them.
    """

    def __init__(self, folder: str | PathLike[str] | None, job: str) -> None:
        self._folder, self._prefix = None if folder is None else Path(folder), f".calibration-{job[:24]}-"
        self.is_afresh = not self.has("started") and bool(_files_in(self._folder))
        """Whether the folder holds only the progress of another job, or of another version."""
        if self._folder is not None:
            with suppress(OSError):  # saving gives the reason
                self._folder.mkdir(mode=0o700, parents=True)
        self.save("started", True)  # a folder that cannot be written is refused before the work

    def has(self, name: str) -> bool:
        return self._folder is not None and self._path(name).is_file()

    def load(self, name: str, device: Any = "cpu") -> Any:
        try:
            return torch.load(self._path(name), map_location=device, weights_only=True)
        except Exception as error:  # torch's reader raises errors of many kinds
            raise FileError(f"{self._path(name)}: this checkpoint is damaged; delete it and run again") from error

    def save(self, name: str, value: object) -> None:
        """`value` is made of tensors, numbers, strings, lists, tuples and dicts."""
        if self._folder is not None:
            torch.save(value, data := io.BytesIO())  # torch would hide the reason for a failure to write
            with open_atomically(self._path(name)) as file:
                file.write(data.getbuffer())

    def once(self, name: str, compute: Callable[[], Result], device: Any = "cpu") -> Result:
        """What `compute` gives, or what it gave in an earlier run."""
        result: Result = self.load(name, device) if self.has(name) else compute()
        if not self.has(name):
            self.save(name, result)
        return result

    def discard(self) -> None:
        clear(self._folder, self._prefix)

    def _path(self, name: str) -> Path:
        return Path(self._folder or "") / f"{self._prefix}{name}.pt"


def clear(folder: Path | None, prefix: str = "") -> None:
    """Delete the progress of one job, or of all, and the folder unless it holds something else."""
    for path in _files_in(folder):
        if prefix in path.name:
            path.unlink()
    if folder is not None:
        with suppress(OSError):
            folder.rmdir()


def _files_in(folder: Path | None) -> list[Path]:
    return [] if folder is None else list(folder.glob(f"*calibration-{'[0-9a-f]' * 24}-*.pt*"))
