"""Exercises in copying: a few words, and then the same words again.

A model quotes its prompt by finding the last token earlier in the text and raising the logit of the one that followed.
For that, what a row gives as an input must select the same token as an output. Short passages seldom hold a token
twice, so they do not teach this.
"""

from random import Random
from typing import Final

import torch
from torch.nn import functional

from lexigraft_transformers.calibration.job import Calibration
from lexigraft_transformers.calibration.rows import Values
from lexigraft_transformers.calibration.tasks import IGNORED, Example

_STRANGE_SHARES: Final = (0.0, 0.5)
"""For each exercise of a step, the share of its tokens that give way to new ones, which no text foretells."""
_LENGTH: Final = 64
_CUE: Final = 3
"""The tokens that it takes to see that a text is being repeated."""
_FIRST_TIME_WEIGHT: Final = 0.5
_WEIGHT: Final = 0.67
"""Beside a weight of 1 for a step's passages."""
_CANDIDATES: Final = 3


class Repeats:
    def __init__(self, job: Calibration) -> None:
        added = job.task.tokenizer.added_tokens
        self._job, self._separator = job, job.task.encode("\n", framed=False)[0][-1:]
        self._new = [at for at in job.rows.ids.tolist() if at not in added or not added[at].special]
        Random(job.seed).shuffle(self._new)

    def loss(self, step: int, values: Values) -> torch.Tensor:
        """The cross-entropy on a step's exercises. Every new token takes its turn in them."""
        job, examples = self._job, []
        all_weights: list[float] = []
        rng, size = Random(f"{job.seed} {step}"), (min(_LENGTH, job.task.longest - 1) - 1) // 2
        turn = round(step * size * sum(_STRANGE_SHARES))
        for share in _STRANGE_SHARES if job.task.kind == "causal" and self._new else ():
            ids = max((self._some_tokens(rng, size) for _ in range(_CANDIDATES)), key=self._richness)
            for at in rng.sample(range(len(ids)), round(share * len(ids))):
                ids[at], turn = self._new[turn % len(self._new)], turn + 1
            start = job.task.start if job.task.adds_start or rng.random() < 0.5 else []
            whole = [*start, *ids, *self._separator, *ids]
            weights = [0.0 if share else _FIRST_TIME_WEIGHT] * (len(start) + len(ids)) + [0.0] * len(self._separator)
            weights = [*weights, *(float(at >= _CUE) for at in range(len(ids)))][1:]
            if any(weights):
                labels = [label if weight else IGNORED for label, weight in zip(whole[1:], weights, strict=True)]
                examples.append(Example(whole[:-1], [], [], labels, [], 0))
                all_weights += filter(None, weights)
        if not examples:
            return torch.zeros(())
        outputs = job.run(examples, values)
        nats = functional.cross_entropy(outputs.logits, outputs.labels, reduction="none")
        return _WEIGHT * nats @ nats.new_tensor(all_weights) / sum(example.length for example in examples)

    def _some_tokens(self, rng: Random, count: int) -> list[int]:
        ids = [label for label in rng.choice(self._job.passages).new.labels if label != IGNORED]
        return ids[rng.randrange(max(1, len(ids) - count)) :][:count]

    def _richness(self, ids: list[int]) -> int:
        return len(set(ids).intersection(self._new))
