"""Choosing the passages on which a budget of tokens is spent, and putting them in batches."""

import math
from collections.abc import Sequence
from itertools import accumulate
from random import Random
from typing import Final, Literal, NamedTuple

from lexigraft_transformers.calibration.job import Calibration, Pair
from lexigraft_transformers.calibration.running import in_batches

_KEPT_SHARE: Final = 0.1


class Schedule(NamedTuple):
    batches: list[list[Pair]]
    order: list[int]
    """The batch of each step."""
    spare: list[Pair]
    """The passages for which the budget has no room, the best first."""


def schedule(job: Calibration, tokens: int, batch_tokens: int) -> Schedule:
    """Spend so many tokens. Passages that are rich in new tokens are preferred."""
    rng, new_ids = Random(job.seed), set(job.rows.ids.tolist())

    def rank(pair: Pair) -> float:
        worth = sum((job.counts[token_id] + 1) ** -0.25 for token_id in pair.new.inputs if token_id in new_ids)
        return rng.expovariate(1) / (worth / len(pair.new.inputs) + (0.1 if job.tuned else 1e-4)) ** 2

    # Kept text is computed as before, and so teaches the inputs nothing, unless its tokens or the weights change.
    moved = [pair for pair in job.kept if job.tuned or not new_ids.isdisjoint(pair.new.inputs)]
    kept, ranked = first_of(rng.sample(moved, len(moved)), _KEPT_SHARE * tokens), sorted(job.passages, key=rank)
    chosen = first_of(ranked, max(1, tokens - tokens_in(kept, "new")))
    # A small budget is spent in smaller batches, since the number of steps matters more than their quality.
    batches = grouped(kept + chosen, min(batch_tokens, tokens // 100))
    rng.shuffle(batches)
    steps = math.ceil(len(batches) * max(1, tokens / tokens_in(kept + chosen, "new")))
    order: list[int] = []
    while len(order) < steps:
        order += rng.sample(range(len(batches)), len(batches))
    return Schedule(batches, order[:steps], ranked[len(chosen) :])


def first_of(pairs: Sequence[Pair], tokens: float) -> list[Pair]:
    """The first passages, until they have so many tokens."""
    before = accumulate((pair.new.length for pair in pairs), initial=0)
    return [pair for pair, spent in zip(pairs, before, strict=False) if spent < tokens]


def grouped(pairs: Sequence[Pair], tokens: int) -> list[list[Pair]]:
    return [[pairs[at] for at in group] for group in in_batches([pair.new.length for pair in pairs], tokens)]


def tokens_in(batch: Sequence[Pair], side: Literal["new", "old"]) -> int:
    return sum(getattr(pair, side).length for pair in batch)
