"""Writing a whole folder out of sight, so that it appears complete and a killed run leaves nothing for long."""

import os
import re
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Final

from lexigraft import FileError

_SCRATCH: Final = re.compile(r"\..+\.[0-9a-f]{12}\.tmp")
_LOCK, _NEW, _MOVING = ".lock", ".new", ".moving"


@contextmanager
def new_folder(target: str | PathLike[str], like: Path | None = None) -> Iterator[Path]:
    """A folder whose files appear in `target` only once the block has ended without an error.

    An empty `target` stays the same folder, with its owner and its permissions. Nothing becomes readable to people who
    cannot read the file or folder of the same name in `like`.
    """
    check_is_free(target)
    place = Path(os.path.realpath(target))
    exists = place.exists()
    with FileError.on_os_error(target, "write"), scratch_folder(place if exists else place.parent) as scratch:
        _sweep(place.parent)
        (staged := scratch / _NEW).mkdir()
        yield staged
        if like is not None:
            _restrict(staged, like)
        if exists:
            _move_in(scratch)
        else:
            check_is_free(target)
            os.replace(staged, place)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A private folder that is deleted when the block ends, or after a kill by the next run that writes there."""
    from filelock import FileLock

    parent.mkdir(parents=True, exist_ok=True)
    _sweep(parent)
    (scratch := parent / f".lexigraft.{os.urandom(6).hex()}.tmp").mkdir(0o700)
    lock = FileLock(scratch / _LOCK)
    try:
        with suppress(OSError, NotImplementedError):  # some network file systems have no locks
            lock.acquire()
        yield scratch
    finally:
        _discard(scratch)
        lock.release()
        shutil.rmtree(scratch, ignore_errors=True)  # Windows cannot delete a lock that is held


def _sweep(parent: Path) -> None:
    """Delete the scratch folders that nobody holds. The system frees a lock when its process ends."""
    for scratch in parent.glob(".*.tmp"):
        if _SCRATCH.fullmatch(scratch.name) and scratch.is_dir() and not scratch.is_symlink():
            from filelock import FileLock

            with suppress(OSError, NotImplementedError):  # a lock that is held raises an OSError too
                if set(os.listdir(scratch)) <= {_LOCK}:  # its owner may be about to lock it
                    time.sleep(min(max(scratch.stat().st_mtime + 1 - time.time(), 0), 1))
                with FileLock(scratch / _LOCK, timeout=0):
                    _discard(scratch)
                shutil.rmtree(scratch, ignore_errors=True)


def _discard(scratch: Path) -> None:
    """Delete a scratch folder, with the files that it had moved out if it was stopped before the last."""
    with suppress(OSError):
        names = set(map(os.fsdecode, (scratch / _MOVING).read_bytes().split(b"\0")))
        waiting, moved = set(os.listdir(scratch / _NEW)), set(os.listdir(scratch.parent)) - {scratch.name}
        for name in moved if waiting and moved == names - waiting else ():
            os.replace(scratch.parent / name, scratch / _NEW / name)
    shutil.rmtree(scratch, ignore_errors=True)


def _move_in(scratch: Path) -> None:
    """The config comes last, since no loader takes a folder without it for a model."""
    place, staged = scratch.parent, scratch / _NEW
    names = sorted(os.listdir(staged), key=lambda name: name.endswith("config.json") + (name == "config.json"))
    if taken := [name for name in names if os.path.lexists(place / name)]:
        raise FileError(f"{place / taken[0]}: it has appeared since the work began, and would be overwritten")
    (scratch / _MOVING).write_bytes(b"\0".join(map(os.fsencode, names)))
    for name in names:
        os.replace(staged / name, place / name)


def _restrict(staged: Path, like: Path) -> None:
    for path in [staged, *staged.rglob("*")]:
        with suppress(OSError):  # there is no such file in `like`, or the file system has no permissions
            withheld = ~(like / path.relative_to(staged)).stat().st_mode & 0o055
            if (mode := stat.S_IMODE(path.stat().st_mode)) & withheld:
                path.chmod(mode & ~withheld & ~(withheld >> 1 & 0o022))


def check_is_free(target: str | PathLike[str]) -> None:
    """Refuse a place for a whole model, unless it is a new or an empty folder that can be written."""
    place = Path(target)
    with FileError.on_os_error(target, "write"):
        if place.is_dir():
            _sweep(place)
        if place.exists() and (not place.is_dir() or any(place.iterdir())):
            raise FileError(f"{target}: it exists already; the model needs a new or an empty folder")
    check_writable(target, folder=True)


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
    with FileError.on_os_error(path, "write"):
        if sys.platform == "win32":  # where tempfile answers a no by trying two billion other names
            os.close(os.open(os.path.join(nearest, f".{os.urandom(6).hex()}"), os.O_CREAT | os.O_EXCL | os.O_TEMPORARY))
        else:
            tempfile.TemporaryFile(dir=nearest).close()
    try:
        os.stat(target)
    except FileNotFoundError:
        pass
    except OSError as error:  # such as a name that is too long
        raise FileError.from_os_error(path, error, "write") from error
