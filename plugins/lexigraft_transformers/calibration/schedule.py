"""Choosing the passages on which a budget of tokens is spent, and putting them in batches."""

import math
from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import Literal

from lexigraft_transformers.calibration.job import Calibration, Pair
from lexigraft_transformers.calibration.running import BATCH_TOKENS, in_batches


def schedule(job: Calibration) -> tuple[list[list[Pair]], list[int]]:
    """The batches, and the order in which they spend the budget. Passages that are rich in new tokens are preferred."""
    rng, new_ids = Random(job.seed), set(job.rows.ids.tolist())
    counts = Counter(token_id for pair in job.passages for token_id in pair.new.inputs if token_id in new_ids)

    def rank(pair: Pair) -> float:
        worth = sum(counts[token_id] ** -0.25 for token_id in pair.new.inputs if token_id in new_ids)
        return rng.expovariate(1) / (worth / len(pair.new.inputs) + 1e-4) ** 2

    chosen, tokens = [], 0
    for pair in sorted(job.passages, key=rank):
        if tokens < job.tokens:
            chosen.append(pair)
            tokens += pair.new.length
    # A small budget is spent in smaller batches, since the number of steps matters more than their quality.
    batches = grouped(chosen, min(BATCH_TOKENS, job.tokens // 100))
    rng.shuffle(batches)
    steps = math.ceil(len(batches) * max(1, job.tokens / tokens))
    order: list[int] = []
    while len(order) < steps:
        order += rng.sample(range(len(batches)), len(batches))
    return batches, order[:steps]


def grouped(pairs: Sequence[Pair], tokens: int) -> list[list[Pair]]:
    return [[pairs[at] for at in group] for group in in_batches([pair.new.length for pair in pairs], tokens)]


def tokens_in(batch: Sequence[Pair], side: Literal["new", "old"]) -> int:
    return sum(getattr(pair, side).length for pair in batch)
