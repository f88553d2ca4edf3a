"""Counting part by part: for an executor, a checkpoint or a memory budget."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from attrs import frozen

from lexigraft.base.files import StrPath, open_atomically
from lexigraft.learning.counting.budget import Spills, most_frequent, parse_budget, remove_runs, scratch_folder
from lexigraft.learning.counting.checkpoint import Checkpoint
from lexigraft.learning.counting.counter import WordCounter
from lexigraft.learning.counting.storage import read_packed, read_run, write_packed, write_run
from lexigraft.learning.counting.stream import LABEL, Batches, batch_chars, count_batches, shown_batches
from lexigraft.learning.digests import digest, fingerprint
from lexigraft.learning.parts import Part, cut_into_parts, part_progress
from lexigraft.protocols.executors import Executor, ThreadExecutor
from lexigraft.protocols.word_counts import WordCounts, sum_counts

if TYPE_CHECKING:
    from lexigraft.tokenizer import Tokenizer


def count_in_parts(
    tokenizer: "Tokenizer",
    model_cuts: bool,
    texts: Iterable[str],
    executor: Executor,
    memory_budget: int | str | None,
    folder: StrPath | None,
    show_progress: bool,
) -> WordCounts:
    budget = None if memory_budget is None else parse_budget(memory_budget)
    parts, checkpoint = cut_into_parts(texts, budget and budget // 64), None
    if folder is not None:
        checkpoint = Checkpoint(os.path.abspath(folder), digest((fingerprint(tokenizer), model_cuts, budget is None)))
        parts = checkpoint.watch(parts)
    if budget is None:
        with part_progress(LABEL, texts, show_progress) as finished:
            return executor.map_reduce(_CountInMemory(tokenizer, model_cuts, checkpoint), parts, sum_counts, finished)

    with scratch_folder(checkpoint.folder if checkpoint else None) as spills:
        task = _CountOnDisk(tokenizer, model_cuts, checkpoint, budget, spills)
        if isinstance(executor, ThreadExecutor) and not checkpoint:  # one counter spills least
            run = task.count(shown_batches(texts, budget, show_progress))
        else:
            with part_progress(LABEL, texts, show_progress) as finished:
                run = executor.map_reduce(task, parts, spills.merge, finished)
        return most_frequent(run, budget)


@frozen
class _CountInMemory:
    tokenizer: "Tokenizer"
    model_cuts: bool
    checkpoint: Checkpoint | None

    def __call__(self, part: Part) -> WordCounts:
        saved = self.checkpoint and self.checkpoint.path_of(part)
        if saved and os.path.exists(saved):
            return read_packed(saved)
        counts = count_batches(self.tokenizer, self.model_cuts, part.batches(batch_chars(None)))
        if saved:
            with open_atomically(saved) as file:
                write_packed(file, counts)
        return counts


@frozen
class _CountOnDisk:
    """Its results are the paths of runs."""

    tokenizer: "Tokenizer"
    model_cuts: bool
    checkpoint: Checkpoint | None
    budget: int
    spills: Spills

    def __call__(self, part: Part) -> str:
        saved = self.checkpoint and self.checkpoint.path_of(part)
        if saved and os.path.exists(saved):
            return saved
        run = self.count(part.batches(batch_chars(self.budget)))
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
