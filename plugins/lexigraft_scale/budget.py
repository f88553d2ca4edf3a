"""Counting within a memory budget.

Dropping rare words whenever memory fills would make the result depend on the order of the documents. So a full
counter is spilled to disk as a sorted run, the runs are merged into exact totals, and words are dropped once, at the
end, by a rule that sees only those totals and the budget.
"""

import glob
import heapq
import os
import re
import shutil
import tempfile
import time
from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from operator import itemgetter

from attrs import frozen

from lexigraft import FileError, InvalidValueError, WordCounts
from lexigraft_scale.storage import CountedWord, read_run, write_run

_LEAST_BUDGET = 1 << 16
_OPEN_RUNS = 32

# What a kept word is charged. It leaves room for a trainer's own tables, which are far larger than the counts.
_WORD_COST = 256
_BYTE_COST = 32


def parse_budget(budget: object) -> int:
    """Bytes, from a number or from a size with a unit.

    >>> parse_budget("1.5 GB"), parse_budget("64MiB")
    (1500000000, 67108864)
    """
    given = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(budget).strip().lower())
    if not given or not isinstance(budget, int | float | str):
        raise InvalidValueError(f'memory_budget is {budget!r:.60}; give a number of bytes, or a size such as "4GB"')
    size: int = int(float(given[1]) * (1024 if given[3] else 1000) ** " kmgt".index(given[2] or " "))
    if size < _LEAST_BUDGET:
        raise InvalidValueError(
            f'memory_budget is {size} bytes; give at least {_LEAST_BUDGET}, or a size such as "4GB"'
        )
    return size


@frozen
class Spills:
    """A scratch folder of runs. Each is sorted by word, and has no word twice."""

    folder: str

    def spill(self, counts: WordCounts) -> str:
        text, starts, numbers = counts.packed
        words = (text[start:end] for start, end in pairwise(memoryview(starts).cast("Q")))
        return self._write(sorted(zip(words, memoryview(numbers).cast("Q"), strict=True), key=itemgetter(0)))

    def merge(self, runs: Iterable[str]) -> str:
        """One run with the totals of `runs`, which stay: a worker that dies may have to merge them again."""
        given = list(runs)
        queue = deque(given)
        while len(queue) != 1:
            group = [queue.popleft() for _ in range(min(len(queue), _OPEN_RUNS))]
            queue.append(self._write(_totals(heapq.merge(*map(read_run, group)))))
            remove_runs(set(group).difference(given))
        return queue[0]

    def _write(self, entries: Iterable[CountedWord]) -> str:
        if not os.path.isdir(self.folder):
            raise FileError(
                f"{self.folder}: the folder for spilled counts is not there; "
                "on a cluster, a memory budget needs a checkpoint folder that every worker shares"
            )
        path = os.path.join(self.folder, f"{os.urandom(12).hex()}.run")
        with FileError.on_os_error(path, "write"), open(path, "xb") as file:
            write_run(file, entries)
        return path


@contextmanager
def scratch_folder(shared: str | None) -> Iterator[Spills]:
    """Inside a folder that the workers share, or else among temporary files. A killed run's folder is deleted."""
    parent = shared or tempfile.gettempdir()
    from filelock import FileLock

    for lock in glob.glob(os.path.join(glob.escape(parent), "lexigraft-spills-*", ".lock")):
        with suppress(OSError):  # which a lock that is held raises too
            # A folder with nothing else in it, and a new lock, may be about to be locked.
            if len(os.listdir(old := os.path.dirname(lock))) > 1 or os.path.getmtime(lock) < time.time() - 1:
                with FileLock(lock, timeout=0):
                    shutil.rmtree(old, ignore_errors=True)
    with FileError.on_os_error(parent, "write"):
        os.makedirs(parent, exist_ok=True)
        folder = os.path.join(parent, f"lexigraft-spills-{os.urandom(6).hex()}")
        os.mkdir(folder, 0o777 if shared else 0o700)
    try:
        with FileLock(os.path.join(folder, ".lock")):
            yield Spills(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_runs(runs: Iterable[str]) -> None:
    for run in runs:
        with suppress(OSError):  # the whole folder goes in the end
            os.unlink(run)


def _totals(entries: Iterator[CountedWord]) -> Iterator[CountedWord]:
    word, total = next(entries, (b"", 0))
    for other, count in entries:
        if other != word:
            yield word, total
            word, total = other, 0
        total += count
    if total:
        yield word, total


def most_frequent(run: str, budget: int) -> WordCounts:
    """The words of a run that fit the budget, each with its exact count.

    All words above some count are kept. Those at that count share the room that is left, at even steps through the
    alphabet, so that no script is favoured.
    """
    costs: Counter[int] = Counter()
    for word, count in read_run(run):
        costs[count] += _WORD_COST + _BYTE_COST * len(word)
    room, threshold = budget, 0
    for count in sorted(costs, reverse=True):
        if costs[count] > room:
            threshold = count
            break
        room -= costs[count]

    text, starts, counts, credit = bytearray(), array("Q", [0]), array("Q"), 0
    for word, count in read_run(run):
        if count == threshold:
            cost = _WORD_COST + _BYTE_COST * len(word)
            credit += cost * room
            if credit < cost * costs[threshold]:
                continue
            credit -= cost * costs[threshold]
        if count >= threshold:
            text += word
            starts.append(len(text))
            counts.append(count)
    text += bytes(64)
    return WordCounts.from_packed((bytes(text), bytes(starts), bytes(counts)), dropped_up_to=threshold)
