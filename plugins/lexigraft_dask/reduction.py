"""Feeding parts to a cluster a few at a time, and adding up their results in a tree.

Nothing is scattered: Dask recomputes what a dead worker held, but only if a task made it.
"""

import queue
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any
from weakref import WeakSet

from lexigraft_dask.errors import ClusterError
from lexigraft_dask.worker import ClusterJob, check, combine, join, pack, unpack, work

_FAN_IN = 4
_PIECE_BYTES = 1 << 22
"""Dask warns of a task that is larger than 10 MB."""
_HELD_BYTES = 1 << 27
"""The scheduler keeps every part under an unfinished tree, to redo it if need be. Past this, a tree is closed."""


class Reduction:
    """One job on a cluster. Its futures, and with them its tasks, are released when it is closed."""

    def __init__(self, client: Any, job: ClusterJob, patience: float) -> None:
        self._client, self._patience = client, patience
        self._futures: WeakSet[Any] = WeakSet()  # a traceback may keep any of them alive
        self._job = self._send(pack(job, compress=True))
        self._running: dict[Any, tuple[int | None, Callable[[], object]]] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._levels: defaultdict[int, list[Any]] = defaultdict(list)
        self._threads, self._workers_seen, self._last_look = 0, time.monotonic(), 0.0

    def check_workers(self) -> None:
        """Have each worker load the job, so that one which cannot is named before any work is done."""
        for address in self._client.nthreads():
            # A strict restriction would wait for ever if that worker died.
            self._start(None, check, workers=[address], allow_other_workers=True)
        self._wait(lambda: not self._running)

    def roots(self, parts: Iterable[Any], finished: Callable[[Any], object]) -> Iterator[Any]:
        """Run the job on all parts, and yield results that together make up the total.

        There is only one result, unless the parts hold so much text that the scheduler has to release some early.
        """
        held = 0
        for part in parts:
            data = pack(part)
            self._start(0, work, self._send(data), then=partial(finished, part))
            held += len(data)
            if held > _HELD_BYTES:
                yield from self._root()
                held = 0
            self._wait(lambda: len(self._running) <= 2 * self._threads)
        yield from self._root()

    def close(self) -> None:
        # `Client.cancel` can fail an assertion in the scheduler, which then drops the connection, if a task that
        # depends on one of these has no future of its own any more.
        for future in list(self._futures):
            future.release()

    def _root(self) -> Iterator[Any]:
        self._wait(lambda: not self._running)
        rest = list(chain.from_iterable(self._levels.values()))
        self._levels.clear()
        if rest:
            root = self._start(None, combine, *rest)
            while True:
                self._wait(lambda: not self._running)
                try:
                    yield unpack(root.result(timeout=self._patience))
                    return
                except TimeoutError:  # its worker died just now, or the result is large
                    self._look_at_workers()

    def _send(self, data: bytes) -> Any:
        pieces = [data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES)]
        if len(pieces) > 1:
            pieces = [self._submit(join, piece) for piece in pieces]
        return self._submit(join, *pieces)

    def _submit(self, task: Callable[..., object], *args: object, **options: object) -> Any:
        future = self._client.submit(task, *args, pure=False, **options)
        self._futures.add(future)
        return future

    def _start(
        self,
        level: int | None,
        task: Callable[..., object],
        *args: object,
        then: Callable[[], object] = int,
        **options: object,
    ) -> Any:
        # Higher levels go first, since each frees the memory of its inputs.
        future = self._submit(task, self._job, *args, priority=level or 0, **options)
        self._running[future] = (level, then)
        future.add_done_callback(self._done.put)
        return future

    def _wait(self, until: Callable[[], bool]) -> None:
        self._look_at_workers()
        while not (until() and self._done.empty()):
            with suppress(queue.Empty):
                self._collect(self._done.get(timeout=0.25))
            self._look_at_workers()

    def _collect(self, future: Any) -> None:
        level, then = self._running.pop(future)
        if future.status in ("error", "cancelled"):
            future.result()
        then()
        if level is not None:
            self._levels[level].append(future)
            if len(self._levels[level]) == _FAN_IN:
                self._start(level + 1, combine, *self._levels.pop(level))

    def _look_at_workers(self) -> None:
        """Check that the cluster still has a worker, since without one Dask would wait for ever."""
        now = time.monotonic()
        if now - self._last_look < 1:
            return
        self._threads, self._last_look = sum(self._client.nthreads().values()), now
        if self._threads:
            self._workers_seen = now
        elif now - self._workers_seen > self._patience:
            raise ClusterError(
                f"the Dask scheduler has had no workers for {self._patience:g} seconds; "
                f"start some with `dask worker {self._client.scheduler.address}`"
            )
