"""Where the parts of a corpus are worked on."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar, runtime_checkable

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
