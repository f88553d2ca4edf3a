"""What a worker does with one part of a corpus, with and without a memory budget."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Generic, TypeAlias, TypeVar

from attrs import frozen

from lexigraft.corpora.parts import Part
from lexigraft.counting.budget import Spills, remove_runs
from lexigraft.counting.checkpoint import Checkpoint
from lexigraft.counting.counter import WordCounter
from lexigraft.counting.storage import read_packed, read_run, write_packed, write_run
from lexigraft.files import open_atomically
from lexigraft.kernels import thread_count
from lexigraft.word_counts import WordCounts

if TYPE_CHECKING:
    from lexigraft.tokenizer import Tokenizer

Batches: TypeAlias = Iterable[tuple[int, list[str]]]
R = TypeVar("R")


@frozen
class Counting(ABC, Generic[R]):
    tok: "Tokenizer"
    model_cuts: bool
    checkpoint: Checkpoint | None
    budget: int | None

    @property
    def batch_chars(self) -> int:
        """A few milliseconds of work for each thread, but not so much that new words could overshoot the budget."""
        size = max(thread_count(), 2) << 19
        return min(size, self.budget // 128) if self.budget else size

    @abstractmethod
    def count(self, batches: Batches) -> R: ...

    @abstractmethod
    def __call__(self, part: Part) -> R:
        """The part's counts, from the checkpoint if they are there."""


@frozen
class CountInMemory(Counting[WordCounts]):
    def count(self, batches: Batches) -> WordCounts:
        counter = WordCounter(self.tok, model_cuts=self.model_cuts)
        for first_index, texts in batches:
            counter.add(texts, first_index)
        return counter.drain()

    def __call__(self, part: Part) -> WordCounts:
        saved = self.checkpoint and self.checkpoint.path_of(part)
        if saved and os.path.exists(saved):
            return read_packed(saved)
        counts = self.count(part.batches(self.batch_chars))
        if saved:
            with open_atomically(saved) as file:
                write_packed(file, counts)
        return counts


@frozen
class CountOnDisk(Counting[str]):
    """Its results are the paths of runs."""

    budget: int
    spills: Spills

    def count(self, batches: Batches) -> str:
        counter, runs = WordCounter(self.tok, model_cuts=self.model_cuts), []
        empty = counter.memory
        for first_index, texts in batches:
            counter.add(texts, first_index)
            if counter.memory - empty > self.budget // 8:  # sorting takes several times what the counter holds
                runs.append(self.spills.spill(counter.drain()))
        runs.append(self.spills.spill(counter.drain()))
        merged = self.spills.merge(runs)
        remove_runs(run for run in runs if run != merged)
        return merged

    def __call__(self, part: Part) -> str:
        saved = self.checkpoint and self.checkpoint.path_of(part)
        if saved and os.path.exists(saved):
            return saved
        run = self.count(part.batches(self.batch_chars))
        if saved:
            with open_atomically(saved) as file:
                write_run(file, read_run(run))
            remove_runs([run])
        return saved or run
