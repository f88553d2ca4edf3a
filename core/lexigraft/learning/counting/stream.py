"""Feeding a stream of texts to one counter in this process."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Final, TypeAlias

from lexigraft.base.kernels import thread_count
from lexigraft.base.progress import progress_bar
from lexigraft.learning.batches import batches
from lexigraft.learning.counting.counter import WordCounter
from lexigraft.protocols.word_counts import WordCounts

if TYPE_CHECKING:
    from lexigraft.tokenizer import Tokenizer

Batches: TypeAlias = Iterable[tuple[int, list[str]]]

LABEL: Final = "Counting words"


def batch_chars(budget: int | None) -> int:
    """A few milliseconds of work for each thread, but not so much that new words could overshoot the budget."""
    size = max(thread_count(), 2) << 19
    return min(size, budget // 128) if budget else size


def shown_batches(texts: Iterable[str], budget: int | None, show_progress: bool) -> Batches:
    with progress_bar(LABEL, enabled=show_progress, unit="char") as advance:
        done = 0
        for first_index, batch in batches(texts, batch_chars(budget)):
            yield first_index, batch
            done += sum(map(len, batch)) if show_progress else 0
            advance(done)


def count_batches(tokenizer: "Tokenizer", model_cuts: bool, stream: Batches) -> WordCounts:
    counter = WordCounter(tokenizer, model_cuts=model_cuts)
    for first_index, texts in stream:
        counter.add(texts, first_index)
    return counter.drain()
