"""Digests and times by which a later run recognises the work of an earlier one."""

import hashlib
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from lexigraft import InvalidValueError

if TYPE_CHECKING:
    from lexigraft import Tokenizer


def digest(value: object) -> str:
    """The SHA-256 of some numbers and strings, nested in lists and tuples."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def file_stamp(path: str | os.PathLike[str]) -> tuple[int, int, int]:
    """A file's size, and its times of modification and of change. Programs can put back the first, but not the last."""
    status = os.stat(path)
    changed = status.st_ctime_ns
    if sys.platform == "win32":  # where that is the time of creation
        import ctypes
        import msvcrt

        times = (ctypes.c_int64 * 5)()  # a FILE_BASIC_INFO
        with suppress(OSError), open(path, "rb") as file:
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
            if ctypes.windll.kernel32.GetFileInformationByHandleEx(handle, 0, times, ctypes.sizeof(times)):
                changed = times[3]
    return status.st_size, status.st_mtime_ns, changed


def fingerprint(tok: "Tokenizer") -> str:
    """The SHA-256 of `tok.to_str()`. A tokenizer that cannot be saved cannot be recognised, and matches nothing."""
    try:
        return hashlib.sha256(tok.to_str().encode()).hexdigest()
    except InvalidValueError:
        return os.urandom(32).hex()
