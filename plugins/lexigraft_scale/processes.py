"""The executor of local processes, for work that holds Python's global interpreter lock."""

import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from functools import cache
from itertools import islice
from typing import Any, ClassVar, TypeVar

from attrs import frozen

from lexigraft import InvalidValueError, LexigraftError
from lexigraft.plugin import check_count, limits, native_module

P = TypeVar("P")
R = TypeVar("R")

_job = b""
"""In a worker: the function that it calls on each part, pickled."""


@frozen
class ProcessExecutor:
    """Runs on processes of this machine, so that a stage that is written in Python uses every core.

    The processes live for one job. A stage may be defined in a script or a notebook.

    >>> ProcessExecutor(workers=4)
    ProcessExecutor(workers=4)
    """

    workers: int | None = None
    """How many processes. By default there is one for each core."""
    takes_small_parts: ClassVar = True
    """Text is cheap to send here, so a corpus of one file is read by the caller and shared out among the workers."""

    def __attrs_post_init__(self) -> None:
        if self.workers is not None:
            check_count("workers", self.workers, 1)

    def map_reduce(
        self,
        work: Callable[[P], R],
        parts: Iterable[P],
        combine: Callable[[Iterable[R]], R],
        finished: Callable[[P], object],
    ) -> R:
        import cloudpickle
        import loky

        workers = self.workers or limits.thread_count()
        try:
            job = cloudpickle.dumps(work)
        except (pickle.PicklingError, TypeError) as error:
            raise InvalidValueError(f"the job cannot be sent to other processes: {error}") from error
        threads = str(max(1, limits.thread_count() // workers))
        shares = {"LEXIGRAFT_THREADS": threads, "OMP_NUM_THREADS": threads}
        if native_module("lexigraft") is None:
            shares["LEXIGRAFT_PURE"] = "1"  # this process has said so, and the workers need not
        pool = loky.ProcessPoolExecutor(workers, initializer=_start, initargs=(job, os.getpid()), env=shares)

        def results(waiting: Iterator[P]) -> Iterator[R]:
            running: dict[Future[R], P] = {}
            while True:
                running |= {pool.submit(_work, part): part for part in islice(waiting, 2 * workers - len(running))}
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield future.result()
                    finished(running.pop(future))

        try:
            return combine(results(iter(parts)))
        except BrokenExecutor as error:
            raise LexigraftError(
                f"a worker process died; if memory ran out, ask for fewer than {workers} workers"
            ) from error
        finally:
            pool.shutdown(kill_workers=True)


def _start(job: bytes, parent: int) -> None:
    global _job
    _job = job
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """A worker that outlived a killed job would go on writing files beside the job that is started in its place."""
    if sys.platform == "win32":  # where a process keeps the id of a parent that has ended
        import _winapi

        _winapi.WaitForSingleObject(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent), _winapi.INFINITE)
    else:
        while os.getppid() == parent:
            time.sleep(0.2)
    os._exit(1)


@cache
def _function() -> Any:
    """Kept, so that the tokenizer is compiled once and not for each part."""
    return pickle.loads(_job)


def _work(part: object) -> Any:
    return _function()(part)
