"""Where the parts of a corpus are worked on."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar, runtime_checkable

from attrs import frozen

from lexigraft.base.errors import InvalidTypeError

P = TypeVar("P")
R = TypeVar("R")


@runtime_checkable
class Executor(Protocol):
    """Runs counting and shard encoding. Its class takes its options as keywords."""

    def map_reduce(
        self,
        work: Callable[[P], R],
        parts: Iterable[P],
        combine: Callable[[Iterable[R]], R],
        finished: Callable[[P], object],
    ) -> R:
        """`combine(map(work, parts))`, calling `finished` in this process as each part is done.

        `work`, `combine`, the parts and the results can be pickled, and a call may be repeated after a failure.
        `combine` takes any number of results, its own too, in any order. `parts` may be larger than memory, so take
        only a few ahead. An exception must reach the caller.
        """


@frozen
class ThreadExecutor:
    """The default: one part after another in this process, each on all the native threads."""

    def map_reduce(
        self,
        work: Callable[[P], R],
        parts: Iterable[P],
        combine: Callable[[Iterable[R]], R],
        finished: Callable[[P], object],
    ) -> R:
        def results() -> Iterator[R]:
            for part in parts:
                yield work(part)
                finished(part)

        return combine(results())


def executor_or_default(executor: object) -> Executor:
    if executor is None:
        return ThreadExecutor()
    if isinstance(executor, type) or not isinstance(executor, Executor):
        raise InvalidTypeError(f"executor is {executor!r:.60}; pass an instance of an Executor, such as a cluster's")
    return executor
