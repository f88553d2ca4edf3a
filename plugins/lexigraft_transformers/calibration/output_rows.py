"""Giving the old model a head for the new tokens. On stored states this is convex, and the model need not run."""

from collections import Counter
from collections.abc import Callable
from typing import Final

import torch

from lexigraft_transformers.calibration.descent import Descent, Geometry, generator_for, gradients_of
from lexigraft_transformers.calibration.job import Calibration
from lexigraft_transformers.calibration.rows import Values, widened
from lexigraft_transformers.calibration.tasks import IGNORED
from lexigraft_transformers.calibration.teacher import Head, States

_RATE: Final = 0.035
_BATCH: Final = 512
_PASSES: Final = 2.5
_TRUST_IN_PRIOR: Final = 0.5
_WEIGHT_OF_KEPT: Final = 0.3


class OutputRows:
    """The teacher's output rows for the new tokens.

    The old model gives a new token the probability of its first part, times that of the rest. The prior takes the
    second factor from the corpus. It says something of every new token at every position, where the label speaks of
    one, and so it keeps a rare token's row from learning its few passages by heart.
    """

    def __init__(self, job: Calibration, head: Head, stored: States, kept: States | None) -> None:
        self._job, self._head, self._stored, self._kept = job, head, stored, kept
        firsts = [(parts or [own])[0] for parts, own in zip(job.parts, job.rows.ids.tolist(), strict=True)]
        self._firsts = {name: widened(job.rows.tables[name][firsts]) for name in (head.weight, head.bias) if name}
        self._shares = _shares_of_first_parts(job, firsts).to(stored.old_total)
        self.geometry = _geometry(widened(stored.sample(32_768, generator_for(job, 0)).states), head)
        self.rows = dict(self._firsts)
        logs = self._shares.log() / head.scale
        if head.bias is None:
            self.rows[head.weight] = self.rows[head.weight] + self._shares.log()[:, None] * self.geometry.lift
        else:
            self.rows[head.bias] = self.rows[head.bias] + logs

    @property
    def steps(self) -> int:
        return max(20, round(_PASSES * len(self._stored.labels) / _BATCH))

    def fit(self, traits: torch.Tensor, done: Callable[[int], None]) -> None:
        geometries = {name: self.geometry if name == self._head.weight else Geometry(1.0) for name in self.rows}
        descent = Descent(self._job, self.rows, geometries, traits, _RATE)
        self.rows = descent.run("output-rows", self.steps, self._gradients, done)

    def _gradients(self, step: int, values: Values) -> Values:
        loss = torch.zeros(())
        for weight, batch in self._batches(step):
            found = batch.log_shares(self._head, values)
            labelled = -found.gather(1, self._job.rows.slots(batch.labels)[:, None] + 1).mean()
            if weight == 1:
                prior = (self._head.logits(batch.states, self._firsts) - batch.old_total[:, None]).exp().clamp(max=1)
                prior = prior * self._shares
                prior = torch.cat([(1 - prior.sum(1, keepdim=True)).clamp(min=0), prior], 1)
                labelled = torch.lerp(labelled, -(prior * found).sum(1).mean(), _TRUST_IN_PRIOR)
            loss = loss + weight * labelled
        return gradients_of(loss, values)

    def pull(self, step: int, values: Values) -> Values:
        """The gradient that makes tied rows predict as these do."""
        loss = torch.zeros(())
        for weight, batch in self._batches(step):
            wanted = batch.log_shares(self._head, self.rows).exp()
            loss = loss - weight * (wanted * batch.log_shares(self._head, values)).sum(1).mean()
        return gradients_of(loss, values)

    def _batches(self, step: int) -> list[tuple[float, States]]:
        generator = generator_for(self._job, step)
        kept = [] if self._kept is None else [(_WEIGHT_OF_KEPT, self._kept.sample(_BATCH // 4, generator))]
        return [(1, self._stored.sample(_BATCH, generator)), *kept]


def _shares_of_first_parts(job: Calibration, firsts: list[int]) -> torch.Tensor:
    """Of the tokens in the corpus that start as a new token does, the share that are that token. It is smoothed."""
    first_of = dict(zip(job.rows.ids.tolist(), firsts, strict=True))
    counts = Counter(label for pair in job.passages for label in pair.new.labels if label != IGNORED)
    totals = {first: counts[first] + 2.0 for first in firsts}
    for token_id, first in first_of.items():
        totals[first] += counts[token_id] + 0.5
    return torch.tensor([(counts[token_id] + 0.5) / totals[first] for token_id, first in first_of.items()])


def _geometry(states: torch.Tensor, head: Head) -> Geometry:
    """A model's states lie mostly along a few directions. Whitening them lets one learning rate suit all."""
    # Double precision, which some GPUs lack.
    moments = (states.T @ states).cpu().double() / len(states)
    sizes, directions = torch.linalg.eigh(moments)
    sizes = sizes.clamp(min=0)
    floor = sizes.mean() / 16
    factors = (sizes + floor).rsqrt()
    factors /= factors.square().mean().sqrt()
    unit = 1 / (head.scale * float((sizes * factors.square()).sum().sqrt()))
    lift = directions @ (directions.T @ states.mean(0).cpu().double() / (sizes + floor / 100)) / head.scale
    return Geometry(unit, ((directions * factors) @ directions.T).to(states), None if head.bias else lift.to(states))
