"""Counting the words of a corpus, wherever and however the caller asks."""

import os
from collections.abc import Iterable, Mapping

from lexigraft.base.arguments import checked
from lexigraft.base.errors import InvalidTypeError, InvalidValueError, warn
from lexigraft.base.files import StrPath
from lexigraft.base.limits import thread_count
from lexigraft.base.progress import progress_bar
from lexigraft.learning.batches import batches, check_texts
from lexigraft.learning.counting.counter import WordCounter
from lexigraft.learning.counting.origin import pipeline_of
from lexigraft.protocols.executors import Executor
from lexigraft.protocols.word_counts import WordCounts
from lexigraft.tokenizer import Tokenizer


@checked
def count_words(
    tokenizer: Tokenizer,
    texts: Iterable[str],
    *,
    executor: Executor | None = None,
    memory_budget: int | str | None = None,
    checkpoint: StrPath | None = None,
    show_progress: bool = False,
) -> WordCounts:
    """Count how often each word occurs, as the tokenizer cuts the texts.

    Added tokens are no words.

    Args:
        texts: Any iterable of str, which is read once. Workers read the files of a `Corpus` themselves.
        executor: Where to count. By default in this process, on all cores.
        memory_budget: Bytes, or a size such as "4GB". If the distinct words need more, the rarest are dropped; a
            warning and the result's `dropped_up_to` say so.
        checkpoint: A folder for the counts of finished files. A later call with the same folder goes on from there.
        show_progress: Show progress bars, if standard error is a terminal.
    """
    counts = gather_counts(tokenizer, texts, False, show_progress, executor, memory_budget, checkpoint)
    if not isinstance(texts, Mapping):
        counts.pipeline = pipeline_of(tokenizer)
    return counts


def gather_counts(
    tokenizer: Tokenizer,
    texts: Iterable[str] | Mapping[str, int],
    model_cuts: bool,
    show_progress: bool,
    executor: Executor | None,
    budget: int | str | None,
    folder: StrPath | None,
) -> WordCounts:
    """The counts of some texts, or counts that were given in their place."""
    if folder is not None and not (isinstance(folder, str | os.PathLike) and os.fspath(folder)):
        raise InvalidTypeError(f"checkpoint is {folder!r:.60}; give the path of a folder")
    if not isinstance(texts, Mapping):
        check_texts(texts)
        texts = texts.running_text() if hasattr(texts, "running_text") else texts  # a corpus of files has line breaks

    if isinstance(texts, Mapping):
        counts = texts if isinstance(texts, WordCounts) else WordCounts(texts)
    elif executor is None and budget is None and folder is None:
        counts = _count_here(WordCounter(tokenizer, model_cuts), texts, show_progress)
    else:
        hooks = tokenizer.registry.hooks
        given = {"executor": executor, "memory_budget": budget, "checkpoint": folder, "show_progress": show_progress}
        counts = hooks.lexigraft_count(tokenizer=tokenizer, texts=texts, cuts=model_cuts, options=given)
        if counts is None:
            raise InvalidValueError("no plugin in this registry offers an executor, a memory budget or a checkpoint")
    if counts.dropped_up_to:
        times = "once" if counts.dropped_up_to == 1 else f"up to {counts.dropped_up_to} times"
        warn(f"the memory budget dropped rare words, each seen {times}; {len(counts)} words are kept")
    return counts


def _count_here(counter: WordCounter, texts: Iterable[str], show_progress: bool) -> WordCounts:
    with progress_bar("Counting words", enabled=show_progress, unit="char") as advance:
        done = 0
        for first_index, batch in batches(texts, max(thread_count(), 2) << 21):  # so that threads seldom wait
            counter.add(batch, first_index)
            advance(done := done + (sum(map(len, batch)) if show_progress else 0))
    return counter.drain()
