"""Replacing several files of a folder in one step, as any reader sees it, and touching nothing else there.

No system call renames two files at once, but one can move a link that all of them pass through:

1. A work folder gets the new files in `new`, hard links to the present ones in `old`, and a link `current` to `old`.
2. Each name becomes a link to `current/name`. What it reads as does not change.
3. `current` is turned to `new`. This is the step.
4. Each name becomes a plain file again.

Wherever a kill falls, the names read as all old or as all new, and the next save finishes step 4.
"""

import errno
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from lexigraft import FileError


def replace_files(folder: str | PathLike[str], files: Mapping[str, bytes | Path | None]) -> None:
    """Write some files, copy those given as a path, and remove those given as None.

    Names are relative, and the first must not vary.
    """
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise FileError(f"{folder}: cannot save into it, because it is not a folder")
    root = Path(os.path.realpath(folder))
    work = root / f".{next(iter(files))[:100]}.saving"
    if blocked := [name for name in files if (root / name).is_dir()]:
        raise FileError(f"{os.path.join(folder, blocked[0])}: cannot write it, because it is a folder")
    with FileError.on_os_error(folder, "write"):
        root.mkdir(parents=True, exist_ok=True)
        with _locked(root):
            _settle(root, work)
            try:
                _switch(root, work, files)
            finally:
                _settle(root, work)


def _switch(root: Path, work: Path, files: Mapping[str, bytes | Path | None]) -> None:
    names = [name for name, data in files.items() if data is not None or os.path.lexists(root / name)]
    for name in names:
        if isinstance(data := files[name], Path):
            _keep(data, work / "new" / name)
        elif data is not None:
            _stage(work / "new" / name, data, root / name)
            (root / name).parent.mkdir(exist_ok=True)
    if not _start_links(work):
        for name in names:  # without links, the best is to have every byte on disk before the first rename
            if files[name] is None:
                (root / name).unlink()
            else:
                os.replace(work / "new" / name, root / name)
        return
    for name in names:
        if (root / name).exists():
            _keep(root / name, work / "old" / name)
    _sync(work / "old", work / "new", work)
    for name in names:
        _point(root / name, os.path.relpath(work / "current" / name, os.path.realpath((root / name).parent)), work)
    _sync(root)
    _point(work / "current", "new", work)
    _sync(work)


def _settle(root: Path, work: Path) -> None:
    """Make plain files of the links into `work`, whichever way they lead, and remove it."""
    if not work.exists():
        return
    current = work / "current"
    inner = {folder.name for side in ("old", "new") for folder in work.glob(f"{side}/*/")}
    for link in [*root.iterdir(), *(path for name in inner for path in (root / name).glob("*"))]:
        if link.is_symlink() and f"{work.name}{os.sep}current{os.sep}" in os.readlink(link):
            if (file := current / link.relative_to(root)).exists():
                os.replace(file, link)
            else:
                link.unlink()
    _sync(root)
    shutil.rmtree(work)


def _stage(path: Path, data: bytes, like: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "xb") as file:
        with suppress(OSError):  # there is no such file yet, or the file system has no permissions
            shutil.copymode(like, path)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _start_links(work: Path) -> bool:
    """Whether the file system has links that a rename can turn."""
    if sys.platform == "win32":
        return False
    (work / "old").mkdir()
    try:
        os.symlink("old", work / "current")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        return False
    return True


def _keep(file: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(file.resolve(), copy)
    except OSError:
        _stage(copy, file.read_bytes(), file)


def _point(link: Path, target: str, work: Path) -> None:
    os.symlink(target, work / "link")
    os.replace(work / "link", link)


def _sync(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):  # not every system can sync a folder
            handle = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Let saves into one folder take turns, as when every process of a training job saves."""
    if sys.platform == "win32":  # which cannot lock a folder
        from filelock import FileLock

        with FileLock(folder / ".saving.lock"):
            yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)
