"""Making `os.fork` safe while other threads use lexigraft.

A child process gets every lock as it was, but none of the threads that would release them. Our own code shares no lock
between calls. But we import modules when they are first used, and Python locks a module while it is imported, as the
`regex` package locks its cache while it compiles. So a fork first waits for the threads that do either for us.
"""

import gc
import os
import sys
import time
from _thread import get_ident
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import _bootstrap
from types import FrameType
from typing import Any

PATIENCE = 5.0
"""The most seconds that a fork waits, since the import may itself be waiting for the thread that forks."""

_import_locks: dict[str, Any] = getattr(_bootstrap, "_module_locks", {})  # weak references, by the module's name
_not_ours: set[str] = set()
_collector_is_paused = False


def guard_forks() -> None:
    if sys.platform != "win32":
        os.register_at_fork(before=_wait_for_imports, after_in_child=_undo_unfinished_imports)
        os.register_at_fork(after_in_child=_resume_collector)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Keep the cycle collector from starting, for short work that makes only objects that last.

    The classes of a first tokenizer would set it off a dozen times, and one full collection takes as long as loading.
    """
    global _collector_is_paused
    if not gc.isenabled():
        yield
        return
    try:
        _collector_is_paused = True
        gc.disable()
        yield
    finally:
        gc.enable()
        _collector_is_paused = False


def _resume_collector() -> None:
    global _collector_is_paused
    if _collector_is_paused:
        gc.enable()
        _collector_is_paused = False


def _may_hold_a_lock_for_us(frame: FrameType | None) -> bool:
    """Whether a thread's stack is in the import of one of our modules, or in a call of ours that takes a lock."""
    locking = False
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith("lexigraft") and (locking or frame.f_code.co_name == "<module>"):
            return True
        locking = locking or module.startswith(("importlib._bootstrap", "regex."))
        frame = frame.f_back
    return False


def _importing_threads() -> dict[str, int | None]:
    """The modules that other threads are importing, each with the thread that holds its lock, if one does yet."""
    locks = {name: reference() for name, reference in _import_locks.copy().items()}
    return {name: lock.owner for name, lock in locks.items() if lock is not None and lock.owner != get_ident()}


def _wait_for_imports() -> None:
    global _not_ours
    deadline = time.monotonic() + PATIENCE
    while True:
        importing = _importing_threads()  # first, so that an import that begins in between is not left to hang
        busy = {thread for thread, frame in sys._current_frames().items() if _may_hold_a_lock_for_us(frame)}
        if busy <= {get_ident()} or time.monotonic() > deadline:
            break
        time.sleep(0.001)
    _not_ours = {name for name, thread in importing.items() if thread is not None and thread not in busy}


def _undo_unfinished_imports() -> None:
    """Treat as failed the imports that outlasted the wait, or began after it, so that the child can start them anew."""
    for name in _importing_threads().keys() - _not_ours:
        _import_locks.pop(name, None)
        if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
            del sys.modules[name]
