"""Telling a killed run's scratch files from a live run's: the system frees a lock when its process ends.

filelock is not used here: it imports asyncio, which every command that saves a file would then wait for.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

if sys.platform != "win32":
    import fcntl


@contextmanager
def held(path: str) -> Iterator[None]:
    """Make a new file, and keep it locked until the block ends. On Windows, do nothing."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            file = stack.enter_context(open(path, "xb"))
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
        yield


def is_abandoned(path: str) -> bool:
    """Whether nobody holds a file that `held` made. One that is empty and new may be about to be locked."""
    with suppress(OSError), open(path, "r+b") as file:
        status = os.fstat(file.fileno())
        if sys.platform != "win32" and (status.st_size or status.st_mtime < time.time() - 1):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        # Windows needs no lock, since it refuses to delete a file that is still open.
        return sys.platform == "win32" and status.st_mtime < time.time() - 60
    return False
