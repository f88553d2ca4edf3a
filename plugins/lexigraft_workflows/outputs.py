"""Finding out before long work whether its result can be saved."""

import os
from collections.abc import Iterable

from lexigraft import FileError
from lexigraft.plugin import StrPath, file_error


def check_writable(path: StrPath, *, folder: bool = False) -> None:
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
        raise file_error(path, error, "write") from error
    try:
        os.stat(target)
    except FileNotFoundError:
        pass
    except OSError as error:  # such as a name that is too long
        raise file_error(path, error, "write") from error


def check_not_among(path: StrPath, corpus_files: Iterable[str]) -> None:
    if os.path.isfile(path) and any(os.path.isfile(file) and os.path.samefile(path, file) for file in corpus_files):
        raise FileError(f"{path}: it is also an input, and would be overwritten; choose another name for the output")
