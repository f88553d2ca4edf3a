"""Giving the old model a head for the new tokens. On stored states this is convex, and the model need not run."""

from collections import Counter
from functools import partial
from typing import Final

import torch

from lexigraft_transformers.calibration.descent import Geometry, descended, generator_for, gradients_of
from lexigraft_transformers.calibration.job import Calibration
from lexigraft_transformers.calibration.rows import Values, widened
from lexigraft_transformers.calibration.tasks import IGNORED
from lexigraft_transformers.calibration.teacher import Head, States

_RATE: Final = 0.035
_BATCH: Final = 512
_PASSES: Final = 2.5
_FEWEST_STEPS: Final = 40
_TRUST_IN_PRIOR: Final = 0.5
_WEIGHT_OF_KEPT: Final = 0.3
_STIFFNESS: Final = 1.5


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
        counts = Counter(label for pair in job.passages for label in pair.new.labels if label != IGNORED)
        self._shares = _shares_of_first_parts(counts, job.rows.ids.tolist(), firsts).to(stored.old_total)
        # Of each old token's probability, the logarithm of the share that new tokens do not take over.
        left = self._shares.new_ones(len(job.rows.tables[head.weight]))
        left.index_add_(0, torch.tensor(firsts, device=left.device), -self._shares)[job.rows.ids] = 0
        self._left = left.clamp(min=0).log()
        sample = stored.sample(min(32_768, 2 * len(stored.labels)), generator_for(job, 0))
        self.geometry = _geometry(sample.states, head)
        is_new = job.rows.slots(sample.labels) >= 0
        before_new = sample.states[is_new] if is_new.any() else sample.states
        before_new = head.scale * (before_new - before_new.mean(0))
        self._covariance = before_new.T @ before_new / len(before_new)
        frequencies = torch.tensor([counts[token_id] + 3.0 for token_id in job.rows.ids.tolist()]).to(self._shares)
        self._frequencies = (frequencies / frequencies.sum() * is_new.float().mean())[:, None]
        self.rows = dict(self._firsts)
        logs = self._shares.log() / head.scale
        if head.bias is None:
            self.rows[head.weight] = self.rows[head.weight] + self._shares.log()[:, None] * self.geometry.lift
        else:
            self.rows[head.bias] = self.rows[head.bias] + logs

    def fit(self, traits: torch.Tensor) -> None:
        geometries = {name: self.geometry if name == self._head.weight else Geometry(1.0) for name in self.rows}
        work = [0.0] * max(_FEWEST_STEPS, round(_PASSES * len(self._stored.labels) / _BATCH))
        descend = partial(descended, self._job, geometries, traits, lambda work: None)
        self.rows = descend("output-rows", self.rows, _RATE, self._gradients, work)

    def _gradients(self, step: int, values: Values) -> Values:
        loss = torch.zeros(())
        for number, (weight, batch) in enumerate(self._batches(step)):
            found = batch.log_shares(self._head, values)
            labelled = -found.gather(1, self._job.rows.slots(batch.labels)[:, None] + 1).mean()
            if number == 0:  # the corpus's shares do not hold in the kept text
                prior = (self._head.logits(batch.states, self._firsts) - batch.old_total[:, None]).exp().clamp(max=1)
                prior = prior * self._shares
                prior = torch.cat([(1 - prior.sum(1, keepdim=True)).clamp(min=0), prior], 1)
                labelled = torch.lerp(labelled, -(prior * found).sum(1).mean(), _TRUST_IN_PRIOR)
            loss = loss + weight * labelled
        return gradients_of(loss, values)

    def predictions(self, batch: States) -> torch.Tensor:
        """The teacher's probability of every token.

        The old model gives a first part the probability of all the words that start with it, and most of those now
        have a token of their own. Its row is frozen, but the input rows can learn to make it less likely.
        """
        shares = batch.log_shares(self._head, self.rows).exp()
        old = (self._head.logits(batch.states, self._job.rows.tables) + self._left).softmax(1)
        return old.mul_(shares[:, :1]).index_copy_(1, self._job.rows.ids.to(old.device), shares[:, 1:])

    def pull(self, step: int, values: Values) -> Values:
        """The gradient that makes tied rows predict as these do.

        A batch seldom holds a place where a rare token is likely. So the expected cost of straying is added too: half
        the variance that it gives to a token's logit, as often as the token occurs.
        """
        if self._head.weight not in self._job.rows.inputs:
            return {}
        loss = torch.zeros(())
        for weight, batch in self._batches(step):
            wanted = batch.log_shares(self._head, self.rows).exp()
            loss = loss - weight * (wanted * batch.log_shares(self._head, values)).sum(1).mean()
        strayed = values[self._head.weight] - self.rows[self._head.weight]
        loss = loss + _STIFFNESS / 2 * (self._frequencies * (strayed @ self._covariance) * strayed).sum()
        return gradients_of(loss, values)

    def _batches(self, step: int) -> list[tuple[float, States]]:
        """Stored states with their weights: first of the corpus, then of the kept text."""
        generator = generator_for(self._job, step)
        kept = [] if self._kept is None else [(_WEIGHT_OF_KEPT, self._kept.sample(_BATCH // 4, generator))]
        return [(1, self._stored.sample(_BATCH, generator)), *kept]


def _shares_of_first_parts(counts: Counter[int], ids: list[int], firsts: list[int]) -> torch.Tensor:
    """Of the tokens in the corpus that start as a new token does, the share that are that token. It is smoothed."""
    first_of = dict(zip(ids, firsts, strict=True))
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
