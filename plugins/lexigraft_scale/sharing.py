"""Counting a corpus once for all the jobs that need its words, whichever processes they run in."""

import json
import os
from collections.abc import Callable, Iterable
from typing import TypeVar

from attrs import frozen
from filelock import FileLock

from lexigraft import InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import Executor
from lexigraft_scale.digests import digest
from lexigraft_scale.parts import Divisible, cut_into_parts

P = TypeVar("P")
R = TypeVar("R")


@frozen
class SharedCounts:
    """An executor that hands its work to another, and keeps each corpus's word counts in a folder for later jobs."""

    executor: Executor
    folder: str

    def map_reduce(
        self,
        work: Callable[[P], R],
        parts: Iterable[P],
        combine: Callable[[Iterable[R]], R],
        finished: Callable[[P], object],
    ) -> R:
        return self.executor.map_reduce(work, parts, combine, finished)

    def once(
        self,
        count: Callable[[], WordCounts],
        tokenizer: Tokenizer,
        model_cuts: bool,
        texts: Iterable[str],
        budget: int | str | None,
    ) -> WordCounts:
        """What `count` gives, or gave for the same files and the same way of cutting them into words."""
        if not isinstance(texts, Divisible) or texts.total_bytes() is None:
            return count()
        try:
            stages = json.loads(tokenizer.to_str())
        except InvalidValueError:  # a stage that cannot be saved cannot be recognised
            return count()
        if not model_cuts:
            added = sorted(map(repr, tokenizer.added_tokens.values()))
            stages = [stages.get("normalizer"), stages.get("pre_tokenizer"), added, type(tokenizer.added_vocabulary)]
        versions = [part.version() for part in cut_into_parts(texts)]
        path = os.path.join(self.folder, f"{digest((stages, versions, budget))}.json")
        with FileLock(f"{path}.lock"):
            if os.path.exists(path):
                return WordCounts.load(path)
            (counts := count()).save(path)
            return counts
