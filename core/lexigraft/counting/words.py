"""Counting the words of a corpus, wherever and however the caller asks."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypedDict, TypeVar, Unpack

from lexigraft.corpora.batches import batches, check_texts
from lexigraft.corpora.digests import digest, fingerprint
from lexigraft.corpora.parts import cut_into_parts, part_progress
from lexigraft.counting.budget import Spills, most_frequent, parse_budget
from lexigraft.counting.checkpoint import Checkpoint
from lexigraft.counting.counter import sum_counts
from lexigraft.counting.tasks import Batches, Counting, CountInMemory, CountOnDisk
from lexigraft.errors import InvalidValueError, near_matches, warn
from lexigraft.executors import Executor, ThreadExecutor, executor_or_default
from lexigraft.files import StrPath, file_error
from lexigraft.progress import progress_bar
from lexigraft.word_counts import WordCounts

if TYPE_CHECKING:
    from lexigraft.tokenizer import Tokenizer

R = TypeVar("R")

_LABEL = "Counting words"


class CountingOptions(TypedDict, total=False):
    """The options of `count_words` that `train`, `extend` and `prune` pass on."""

    executor: Executor | None
    memory_budget: int | str | None
    checkpoint: StrPath | None


def count_words(
    tok: "Tokenizer",
    texts: Iterable[str],
    *,
    executor: Executor | None = None,
    memory_budget: int | str | None = None,
    checkpoint: StrPath | None = None,
    show_progress: bool = False,
) -> WordCounts:
    """How often each word occurs, as `tok` cuts the texts. Added tokens are no words.

    Args:
        texts: Any iterable of str, which is read once. Workers read the files of a `Corpus` themselves.
        executor: Where to count. By default in this process, on all cores.
        memory_budget: Bytes, or a size such as "4GB". If the distinct words need more, the rarest are dropped; a
            warning and the result's `dropped_up_to` say so.
        checkpoint: A folder for the counts of finished files. A later call with the same folder goes on from there.
    """
    return gather_counts(
        tok,
        texts,
        model_cuts=False,
        show_progress=show_progress,
        executor=executor,
        memory_budget=memory_budget,
        checkpoint=checkpoint,
    )


def gather_counts(
    tok: "Tokenizer",
    texts: Iterable[str] | Mapping[str, int],
    *,
    model_cuts: bool,
    show_progress: bool,
    **options: Unpack[CountingOptions],
) -> WordCounts:
    """The counts of some texts, or counts that were given in their place."""
    for name in options:
        if name not in CountingOptions.__annotations__:
            raise TypeError(
                f"unexpected keyword argument {name!r}; {near_matches(name, CountingOptions.__annotations__)}"
            )
    executor, folder = executor_or_default(options.get("executor")), options.get("checkpoint")
    budget = None if options.get("memory_budget") is None else parse_budget(options["memory_budget"])
    if folder is not None and not (isinstance(folder, str | os.PathLike) and os.fspath(folder)):
        raise InvalidValueError(f"checkpoint is {folder!r:.60}; give the path of a folder")

    if isinstance(texts, Mapping):
        counts = texts if isinstance(texts, WordCounts) else WordCounts(texts)
    else:
        check_texts(texts)
        checkpoint = None
        if folder is not None:
            checkpoint = Checkpoint(os.path.abspath(folder), digest((fingerprint(tok), model_cuts, budget is None)))
        if budget is None:
            counts = _run(CountInMemory(tok, model_cuts, checkpoint, None), sum_counts, texts, executor, show_progress)
        else:
            with _scratch(checkpoint) as spills:
                task = CountOnDisk(tok, model_cuts, checkpoint, budget, spills)
                counts = most_frequent(_run(task, spills.merge, texts, executor, show_progress), budget)
    if counts.dropped_up_to:
        times = "once" if counts.dropped_up_to == 1 else f"up to {counts.dropped_up_to} times"
        warn(f"the memory budget dropped rare words, each seen {times}; {len(counts)} words are kept")
    return counts


def _run(
    task: Counting[R],
    combine: Callable[[Iterable[R]], R],
    texts: Iterable[str],
    executor: Executor,
    show_progress: bool,
) -> R:
    if isinstance(executor, ThreadExecutor) and not task.checkpoint:  # one counter can take it all
        return task.count(_with_progress(batches(texts, task.batch_chars), show_progress))
    parts = cut_into_parts(texts, task.budget and task.budget // 16)
    parts = task.checkpoint.watch(parts) if task.checkpoint else parts
    with part_progress(_LABEL, texts, show_progress) as finished:
        return executor.map_reduce(task, parts, combine, finished)


def _with_progress(stream: Batches, enabled: bool) -> Batches:
    with progress_bar(_LABEL, enabled=enabled, unit="char") as advance:
        done = 0
        for first_index, texts in stream:
            yield first_index, texts
            done += sum(map(len, texts)) if enabled else 0
            advance(done)


@contextmanager
def _scratch(checkpoint: Checkpoint | None) -> Iterator[Spills]:
    """In the checkpoint's folder if there is one, since the workers share that."""
    parent = checkpoint.folder if checkpoint else tempfile.gettempdir()
    try:
        os.makedirs(parent, exist_ok=True)
        folder = tempfile.mkdtemp(prefix="lexigraft-spills-", dir=parent)
        os.chmod(folder, os.stat(parent).st_mode if checkpoint else 0o700)  # workers may run as another user
    except OSError as error:
        raise file_error(parent, error, "write") from error
    try:
        yield Spills(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
