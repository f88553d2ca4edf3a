"""Connecting to a cluster, and explaining its failures in clear errors."""

import importlib
import importlib.metadata
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from attrs import field, frozen

from lexigraft import InvalidValueError, PluginError
from lexigraft_dask.errors import ClusterError
from lexigraft_dask.reduction import Reduction
from lexigraft_dask.worker import ClusterJob, describe

P = TypeVar("P")
R = TypeVar("R")


@frozen
class DaskExecutor:
    """Runs on the workers of a Dask scheduler.

    The workers must find the corpus, and any output folder, at the same paths as this process does.

    >>> DaskExecutor(scheduler="tcp://127.0.0.1:8786")
    DaskExecutor(scheduler='tcp://127.0.0.1:8786', timeout=60)
    """

    scheduler: Any
    """An address, to which each job connects anew, or a `distributed.Client`, which is left open."""
    timeout: float = field(default=60, kw_only=True)
    """How many seconds to wait for the scheduler, and for a first worker whenever there is none."""

    def __attrs_post_init__(self) -> None:
        if not (self.scheduler.strip() if isinstance(self.scheduler, str) else hasattr(self.scheduler, "submit")):
            raise InvalidValueError(
                f'scheduler is {self.scheduler!r:.60}; give an address such as "tcp://127.0.0.1:8786", or a Client'
            )
        if isinstance(self.timeout, bool) or not isinstance(self.timeout, int | float) or not 0 < self.timeout < 1e9:
            raise InvalidValueError(f"timeout is {self.timeout!r}; give a number of seconds above 0")

    def map_reduce(
        self,
        work: Callable[[P], R],
        parts: Iterable[P],
        combine: Callable[[Iterable[R]], R],
        finished: Callable[[P], object],
    ) -> R:
        with self._connect() as client:
            _check_versions(client)
            with closing(Reduction(client, ClusterJob(work, combine), self.timeout)) as reduction:
                reduction.check_workers()
                return combine(reduction.roots(parts, finished))

    @contextmanager
    def _connect(self) -> Iterator[Any]:
        try:
            distributed = importlib.import_module("distributed")
        except ImportError:
            raise PluginError("a Dask cluster needs the package distributed; pip install distributed") from None
        client = self.scheduler
        if isinstance(client, str):
            try:
                client = distributed.Client(client, timeout=self.timeout, set_as_default=False)
            except (OSError, ValueError) as error:
                raise ClusterError(
                    f"cannot reach a Dask scheduler at {self.scheduler}: {error}; `dask scheduler` starts one"
                ) from error
        elif client.status != "running" or client.asynchronous:
            raise ClusterError("the Dask client must be open, and not asynchronous")
        try:
            yield client
        except distributed.KilledWorker as error:
            last = describe(error.last_worker.address, error.last_worker.name)
            raise ClusterError(
                f"{error.allowed_failures + 1} workers died on one task, the last being {last}; their logs tell why. "
                "If they ran out of memory, give them more, or set a memory budget"
            ) from error
        except Exception as error:
            if not isinstance(error, CancelledError) and client.status == "running":
                raise
            raise ClusterError(f"the Dask scheduler was lost, or the job was cancelled: {error}") from error
        finally:
            if client is not self.scheduler:
                client.close()


def _check_versions(client: Any) -> None:
    """Through the standard library alone, as a worker without lexigraft could not even unpickle a task of ours."""
    ours = importlib.metadata.version("lexigraft")
    for address, theirs in client.run(importlib.metadata.version, "lexigraft", on_error="return").items():
        if isinstance(theirs, str | ImportError) and theirs != ours:  # any other error is from a worker that is dying
            found = f"lexigraft {theirs}" if isinstance(theirs, str) else "no lexigraft"
            raise PluginError(f"the Dask worker {address} has {found}; install lexigraft {ours} on every worker")
