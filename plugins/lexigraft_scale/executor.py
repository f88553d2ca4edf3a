"""The executor that is used where no other is given."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from attrs import frozen

from lexigraft import InvalidTypeError
from lexigraft.plugin import Executor

P = TypeVar("P")
R = TypeVar("R")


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
    """The executor that a user gave, once it is checked, or for None the one that works in this process."""
    if executor is None:
        return ThreadExecutor()
    if isinstance(executor, type) or not isinstance(executor, Executor):
        raise InvalidTypeError(f"executor is {executor!r:.60}; pass an instance of an Executor, such as a cluster's")
    return executor
