"""Counting part by part: for an executor, a checkpoint or a memory budget."""

import os
from collections.abc import Iterable
from functools import partial
from os import PathLike
from typing import Final, TypeAlias

from attrs import frozen

from lexigraft import Tokenizer, WordCounts
from lexigraft.plugin import Executor, WordCounter, batches, limits, open_atomically, progress_bar
from lexigraft_scale.budget import Spills, most_frequent, parse_budget, remove_runs, scratch_folder
from lexigraft_scale.checkpoint import Checkpoint
from lexigraft_scale.digests import digest, fingerprint
from lexigraft_scale.executor import ThreadExecutor, executor_or_default
from lexigraft_scale.parts import Part, cut_into_parts, part_progress
from lexigraft_scale.sharing import SharedCounts
from lexigraft_scale.storage import read_packed, read_run, write_packed, write_run

Batches: TypeAlias = Iterable[tuple[int, list[str]]]
_LABEL: Final = "Counting words"
_SMALL_PART: Final = 1 << 17


def count_in_parts(
    tokenizer: Tokenizer,
    model_cuts: bool,
    texts: Iterable[str],
    executor: Executor | None,
    memory_budget: int | str | None,
    checkpoint: str | PathLike[str] | None,
    show_progress: bool,
) -> WordCounts:
    if isinstance(executor, SharedCounts):
        options = (executor.executor, memory_budget, checkpoint, show_progress)
        count = partial(count_in_parts, tokenizer, model_cuts, texts, *options)
        return executor.once(count, tokenizer, model_cuts, texts, memory_budget)
    executor = executor_or_default(executor)
    budget = None if memory_budget is None else parse_budget(memory_budget)
    parts, saved = cut_into_parts(texts, budget and budget // 64), None
    if checkpoint is not None:
        saved = Checkpoint(os.path.abspath(checkpoint), digest((fingerprint(tokenizer), model_cuts, budget is None)))
        parts = saved.watch(parts)
    elif getattr(executor, "takes_small_parts", False):  # no later run has to recognise these parts
        parts = cut_into_parts(iter(texts), min(_SMALL_PART, budget // 64) if budget else _SMALL_PART)
    if budget is None:
        with part_progress(_LABEL, texts, show_progress) as finished:
            return executor.map_reduce(_CountInMemory(tokenizer, model_cuts, saved), parts, WordCounts.sum, finished)

    with scratch_folder(saved.folder if saved else None) as spills:
        task = _CountOnDisk(tokenizer, model_cuts, saved, budget, spills)
        if isinstance(executor, ThreadExecutor) and not saved:  # one counter spills least
            run = task.count(_shown_batches(texts, budget, show_progress))
        else:
            with part_progress(_LABEL, texts, show_progress) as finished:
                run = executor.map_reduce(task, parts, spills.merge, finished)
        return most_frequent(run, budget)


def _batch_chars(budget: int | None) -> int:
    """A few milliseconds of work for each thread, but not so much that new words could overshoot the budget."""
    size = max(limits.thread_count(), 2) << 19
    return min(size, budget // 128) if budget else size


def _shown_batches(texts: Iterable[str], budget: int, show_progress: bool) -> Batches:
    with progress_bar(_LABEL, enabled=show_progress, unit="char") as advance:
        done = 0
        for first_index, batch in batches(texts, _batch_chars(budget)):
            yield first_index, batch
            advance(done := done + sum(map(len, batch)))


@frozen
class _CountInMemory:
    tokenizer: Tokenizer
    model_cuts: bool
    checkpoint: Checkpoint | None

    def __call__(self, part: Part) -> WordCounts:
        saved = self.checkpoint and self.checkpoint.path_of(part)
        if saved and os.path.exists(saved):
            return read_packed(saved)
        counter = WordCounter(self.tokenizer, self.model_cuts)
        for first_index, texts in part.batches(_batch_chars(None)):
            counter.add(texts, first_index)
        counts = counter.drain()
        if saved:
            with open_atomically(saved) as file:
                write_packed(file, counts)
        return counts


@frozen
class _CountOnDisk:
    """Counts one part into a sorted file, and returns the path of that file."""

    tokenizer: Tokenizer
    model_cuts: bool
    checkpoint: Checkpoint | None
    budget: int
    spills: Spills

    def __call__(self, part: Part) -> str:
        saved = self.checkpoint and self.checkpoint.path_of(part)
        if saved and os.path.exists(saved):
            return saved
        run = self.count(part.batches(_batch_chars(self.budget)))
        if saved:
            with open_atomically(saved) as file:
                write_run(file, read_run(run))
            remove_runs([run])
        return saved or run

    def count(self, stream: Batches) -> str:
        counter, runs = WordCounter(self.tokenizer, model_cuts=self.model_cuts), []
        empty = counter.memory
        for first_index, texts in stream:
            counter.add(texts, first_index)
            if counter.memory - empty > self.budget // 8:  # sorting takes several times what the counter holds
                runs.append(self.spills.spill(counter.drain()))
        runs.append(self.spills.spill(counter.drain()))
        merged = self.spills.merge(runs)
        remove_runs(run for run in runs if run != merged)
        return merged
