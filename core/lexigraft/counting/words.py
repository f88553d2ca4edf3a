"""Counting the words of a corpus."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypedDict, Unpack

from lexigraft.corpora.batches import batches, check_texts
from lexigraft.counting.counter import WordCounter
from lexigraft.errors import warn
from lexigraft.executors import Executor
from lexigraft.files import StrPath
from lexigraft.word_counts import WordCounts

if TYPE_CHECKING:
    from lexigraft.tokenizer import Tokenizer


class CountingOptions(TypedDict, total=False):
    executor: Executor | None
    memory_budget: int | str | None
    checkpoint: StrPath | None


def count_words(
    tok: "Tokenizer", texts: Iterable[str], *, show_progress: bool = False, **options: Unpack[CountingOptions]
) -> WordCounts:
    return gather_counts(tok, texts, model_cuts=False, show_progress=show_progress, **options)


def gather_counts(
    tok: "Tokenizer",
    texts: Iterable[str] | Mapping[str, int],
    *,
    model_cuts: bool,
    show_progress: bool,
    **options: Unpack[CountingOptions],
) -> WordCounts:
    if isinstance(texts, Mapping):
        counts = texts if isinstance(texts, WordCounts) else WordCounts(texts)
    else:
        check_texts(texts)
        counter = WordCounter(tok, model_cuts=model_cuts)
        for first_index, batch in batches(texts, 1 << 22):
            counter.add(batch, first_index)
        counts = counter.drain()
    if counts.dropped_up_to:
        warn(f"the memory budget dropped words that were seen up to {counts.dropped_up_to} times")
    return counts
