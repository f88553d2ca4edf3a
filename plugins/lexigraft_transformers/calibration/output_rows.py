"""Giving the old model a head for the new tokens. On stored states this is convex, and the model need not run."""

from collections.abc import Iterator
from typing import Final

import torch

from lexigraft_transformers.calibration.descent import Descent, Geometry, generator_for
from lexigraft_transformers.calibration.job import Calibration
from lexigraft_transformers.calibration.rows import Values, widened
from lexigraft_transformers.calibration.teacher import Head, States

_RATE: Final = 0.04
_BATCH: Final = 512
_PASSES: Final = 4.0
_FEWEST_STEPS: Final = 40
_TRUST_IN_PRIOR: Final = 0.4
_WEIGHT_OF_KEPT: Final = 0.3
_STIFFNESS: Final = 1.5
_COST_OF_A_STEP: Final = 0.8
"""In nats, for each step that a causal model would waste by writing the old spelling of a new token."""
_MOST_WASTED_STEPS: Final = 3


class OutputRows:
    """The teacher's output rows for the new tokens.

    The new tokens with the same first part are a family. A prior gives each family the old model's probability of that
    part, times the family's share of it in the corpus. It says something of every family at every position, where the
    label speaks of one token, and so it keeps a rare token's row from learning its few passages by heart.
    """

    def __init__(self, job: Calibration, head: Head, stored: States, kept: States | None) -> None:
        self._job, self._head, self._stored, self._kept = job, head, stored, kept
        tables, device = job.old.rows.tables, stored.states.device
        firsts = torch.tensor([(parts or [0])[0] for parts in job.parts])
        self._firsts = {name: widened(tables[name][firsts]) for name in (head.weight, *head.biases)}
        self._families = firsts.unique(return_inverse=True)[1].to(device)
        counts = torch.tensor([float(job.counts[token_id]) for token_id in job.rows.ids.tolist()])
        # Of the tokens in the corpus that start as a new token does, the share that are that token. It is smoothed.
        totals = torch.tensor([job.counts[token_id] + 2.0 for token_id in job.old.successors.tolist()])
        self._shares = ((counts + 0.5) / totals.index_add_(0, firsts, counts + 0.5)[firsts]).to(stored.old_total)
        # Of each old token's probability, the logarithm of the share that new tokens do not take over.
        left = (job.old.successors >= 0).to(self._shares).index_add_(0, firsts.to(device), -self._shares)
        self._successors = job.old.successors.clamp(min=0).to(device)
        left.masked_fill_(job.rows.slots(self._successors) >= 0, 0)  # a lost token that now starts with a new one
        self._left = left.index_fill_(0, job.old.rows.ids.to(device), 0).clamp(min=0).log()
        wasted = torch.tensor([len(parts) - 1 for parts in job.parts]).clamp(0, _MOST_WASTED_STEPS).to(self._shares)
        self._waste = _COST_OF_A_STEP * (job.task.kind == "causal") * self._shares * wasted
        self._first_ids = self._successors[firsts.to(device)]
        sample = stored.sample(min(32_768, 2 * len(stored.labels)), generator_for(job, 0))
        self._fitting, self.geometry = _geometries(sample.states, head, floors=(2, 1 / 16))
        is_new = job.rows.slots(sample.labels) >= 0
        before_new = sample.states[is_new] if is_new.any() else sample.states
        before_new = head.scale * (before_new - before_new.mean(0))
        self._covariance = before_new.T @ before_new / len(before_new)
        self._frequencies = ((counts + 3) / (counts + 3).sum()).to(before_new)[:, None] * is_new.float().mean()
        self.rows = dict(self._firsts)
        if self.geometry.lift is None:
            bias = self.rows[head.biases[0]]
            self.rows[head.biases[0]] = bias + (self._shares.log() / head.scale).to(bias).reshape(bias.shape)
        else:
            self.rows[head.weight] = self.rows[head.weight] + self._shares.log()[:, None] * self.geometry.lift

    def fit(self, descent: Descent) -> None:
        geometries = {name: self._fitting if name == self._head.weight else Geometry(1.0) for name in self.rows}
        work = [0.0] * max(_FEWEST_STEPS, round(_PASSES * len(self._stored.labels) / _BATCH))
        self.rows = descent.run("output-rows", self.rows, self._loss, work, geometries, rate=_RATE, shared_rate=0.1)

    def geometries(self, plain: dict[str, Geometry]) -> dict[str, Geometry]:
        """How the head's tables move in the later stages. A tied row is an input too, and takes steps of that size."""
        name = self._head.weight
        unit = plain[name].unit if name in self._job.rows.inputs else self.geometry.unit
        return {name: self.geometry._replace(unit=unit)} | dict.fromkeys(self._head.biases, Geometry(1.0))

    def _loss(self, step: int, values: Values) -> torch.Tensor:
        batch = self._stored.sample(_BATCH, generator_for(self._job, step))
        found = batch.log_shares(self._head, values)
        labelled = -found.gather(1, self._job.rows.slots(batch.labels)[:, None] + 1).mean()
        with torch.no_grad():
            firsts = (self._head.logits(batch.states, self._firsts) - batch.old_total[:, None]).exp().clamp(max=1)
            # Among the tokens of one family, the prior takes no side: the context has to decide.
            now = found[:, 1:].exp() + 1e-12
            prior = self._of_family(firsts * self._shares) * now / self._of_family(now)
            prior = torch.cat([(1 - prior.sum(1, keepdim=True)).clamp(min=0), prior], 1)
        loss = torch.lerp(labelled, -(prior * found).sum(1).mean(), _TRUST_IN_PRIOR)
        return loss + (found[:, 0].exp() * (firsts @ self._waste)).mean() + self._intrusion(step, values)

    def waste(self, log_probabilities: torch.Tensor) -> torch.Tensor:
        """The cost of the steps that these predictions would lose on old spellings, summed over their positions."""
        firsts = log_probabilities[:, self._first_ids.to(log_probabilities.device)].exp()
        return (firsts @ self._waste.to(firsts)).sum()

    def _of_family(self, probabilities: torch.Tensor) -> torch.Tensor:
        """For each new token, the sum over those with the same first part."""
        return torch.zeros_like(probabilities).index_add_(1, self._families, probabilities)[:, self._families]

    def predictions(self, batch: States, width: int) -> torch.Tensor:
        """The teacher's probability of every token of the grafted model, whose head has `width` rows.

        The old model gives a first part the probability of all the words that start with it, and most of those now
        have a token of their own. So the student learns to write that token, and not its old spelling.
        """
        shares = batch.log_shares(self._head, self.rows).exp()
        old = (self._head.logits(batch.states, self._job.old.rows.tables) + self._left).softmax(1).mul_(shares[:, :1])
        if self._job.old.runner is not self._job.runner:
            old = old.new_zeros(len(old), width).index_add_(1, self._successors, old)
        return old.index_add_(1, self._job.rows.ids.to(old.device), shares[:, 1:])

    def pull(self, step: int, values: Values) -> torch.Tensor:
        """The loss that makes the student's output rows predict as these do, on stored states.

        A batch seldom holds a place where a rare token is likely. So the expected cost of straying is added too: half
        the variance that it gives to a token's logit, as often as the token occurs.
        """
        batch = self._stored.sample(_BATCH, generator_for(self._job, step))
        values = {name: values[name][: len(rows)] for name, rows in self.rows.items()}  # no rows of kept tokens
        wanted = batch.log_shares(self._head, self.rows).exp()
        loss = -(wanted * batch.log_shares(self._head, values)).sum(1).mean()
        strayed = values[self._head.weight] - self.rows[self._head.weight]
        loss = loss + _STIFFNESS / 2 * (self._frequencies * (strayed @ self._covariance) * strayed).sum()
        return loss + self._intrusion(step, values)

    def _intrusion(self, step: int, values: Values) -> torch.Tensor | float:
        """On kept text, a new token is to be likely only where it stands."""
        if self._kept is None:
            return 0.0
        batch = self._kept.sample(_BATCH // 4, generator_for(self._job, step))
        found = batch.log_shares(self._head, values)
        return -_WEIGHT_OF_KEPT * found.gather(1, self._job.rows.slots(batch.labels)[:, None] + 1).mean()


def _geometries(states: torch.Tensor, head: Head, floors: tuple[float, ...]) -> Iterator[Geometry]:
    """A model's states lie mostly along a few directions. Whitening them lets one learning rate suit all.

    A floor is the share of the mean variance that is added in every direction, so a higher one whitens less.
    """
    moments = (states.T @ states).cpu().double() / len(states)  # some GPUs lack double precision
    sizes, directions = torch.linalg.eigh(moments)
    sizes = sizes.clamp(min=0)
    lift = directions @ (directions.T @ states.mean(0).cpu().double() / (sizes + sizes.mean() / 1600)) / head.scale
    for floor in floors:
        factors = (sizes + floor * sizes.mean()).rsqrt()
        factors /= factors.square().mean().sqrt()
        unit = 1 / (head.scale * float((sizes * factors.square()).sum().sqrt()))
        metric = (directions * factors) @ directions.T
        yield Geometry(unit, metric.to(states), None if head.biases else lift.to(states))
