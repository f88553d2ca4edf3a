"""Gradient descent on the new rows, arranged so that few steps go far and rare tokens gain from frequent ones."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Final, NamedTuple

import torch

from lexigraft_transformers.calibration import progress
from lexigraft_transformers.calibration.job import Calibration
from lexigraft_transformers.calibration.rows import Values, widened

_MOST_TRAITS: Final = 256
_WARM_UP_STEPS: Final = 4


class Geometry(NamedTuple):
    """How the rows of one table may move."""

    unit: float
    """The change of one number that a learning rate of 1 makes."""
    metric: torch.Tensor | None = None
    """Multiplies each step, to shorten it along the directions in which the logits would change most."""
    lift: torch.Tensor | None = None
    """The direction that raises a token's logit by about 1 in every context, for a head that has no bias."""


def spread(table: torch.Tensor) -> float:
    """The typical distance of a number in a table from the mean of its column."""
    return float(widened(table[:: len(table) // 4096 + 1]).var(0).mean().sqrt())


def traits_of(job: Calibration) -> torch.Tensor:
    """For each new token, the principal components of its first part, its last part and the mean of its parts."""
    table = job.rows.tables[job.rows.inputs[0]]
    spelled = [widened(table[parts or [own]]) for parts, own in zip(job.parts, job.rows.ids.tolist(), strict=True)]
    traits = torch.stack([torch.cat([rows[0], rows[-1], rows.mean(0)]) for rows in spelled]).cpu()
    traits -= traits.mean(0)
    torch.manual_seed(job.seed)
    left, sizes, _ = torch.svd_lowrank(traits, q=min(_MOST_TRAITS, len(traits) // 8 + 1, traits.shape[1]))
    traits = left * sizes
    return (traits / traits.norm(dim=1).mean().clamp(min=1e-12)).to(table.device)


class Descent:
    """Adam on corrections to some rows, with a rate that falls to zero.

    A row's correction has three terms: its own, one that all new rows share, and a shared linear function of its
    traits. The shared terms learn from every new token in a batch, so they reach tokens that were seldom met.
    """

    def __init__(
        self, job: Calibration, start: Values, geometries: Mapping[str, Geometry], traits: torch.Tensor, rate: float
    ) -> None:
        self._job, self._start, self._geometries, self._traits = job, start, geometries, traits
        self._terms: dict[str, list[torch.Tensor]] = {}
        groups = []
        for name in geometries:
            rows = start[name].reshape(len(traits), -1)
            count, width = rows.shape
            shapes = [(count, width), (1, width), (traits.shape[1], width), (count, 1)]
            self._terms[name] = [rows.new_zeros(shape, requires_grad=True) for shape in shapes]
            rates = [rate, 0.1, 0.4 * rate, 0.03]
            groups += [
                {"params": [term], "full_rate": each} for term, each in zip(self._terms[name], rates, strict=True)
            ]
        self._optimizer = torch.optim.Adam(groups, betas=(0.8, 0.98), eps=1e-12)

    def values(self) -> Values:
        values = dict(self._start)
        for name, (own, shared, by_trait, lifts) in self._terms.items():
            unit, metric, lift = self._geometries[name]
            change = unit * (own + shared + self._traits.to(own) @ by_trait)
            change = change if metric is None else change @ metric.to(own)
            change = change if lift is None else change + lifts * lift.to(own)
            values[name] = values[name] + change.reshape(values[name].shape)
        return values

    def run(
        self, name: str, steps: int, gradients: Callable[[int, Values], Values], done: Callable[[int], None]
    ) -> Values:
        """Take the steps that the checkpoint does not hold yet, and return the rows.

        `gradients` takes the number of a step and the rows, and must depend on nothing else.
        """
        for step in self._steps(name, steps):
            values = self.values()
            leaves = {key: rows.detach().requires_grad_(key in self._terms) for key, rows in values.items()}
            found = gradients(step, leaves)
            # Half precision can overflow on one batch.
            if found and all(gradient.isfinite().all() for gradient in found.values()):
                self._optimizer.zero_grad()
                torch.autograd.backward([values[key] for key in found], list(found.values()))
                for group in self._optimizer.param_groups:
                    group["lr"] = group["full_rate"] * min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)
                self._optimizer.step()
            done(step)
        return {key: rows.detach() for key, rows in self.values().items()}

    def _steps(self, name: str, steps: int) -> Iterator[int]:
        checkpoint, first, saved = self._job.checkpoint, 0, time.monotonic()
        terms = [term for group in self._terms.values() for term in group]
        if checkpoint.has(name):
            first, stored, state = checkpoint.load(name)
            self._optimizer.load_state_dict(state)
            for term, value in zip(terms, stored, strict=True):
                term.detach().copy_(value)
        for step in range(first, steps):
            yield step
            if step + 1 == steps or time.monotonic() - saved >= progress.SECONDS_BETWEEN_SAVES:
                checkpoint.save(name, (step + 1, [term.detach() for term in terms], self._optimizer.state_dict()))
                saved = time.monotonic()


def gradients_of(loss: torch.Tensor, values: Values, *, clip: bool = False) -> Values:
    """With `clip`, no row's gradient is longer than four times the median.

    An untrained row now and then sets off the huge activations that a model keeps for its first token. The gradient
    is then so large that it would stall Adam for the rest of the run.
    """
    leaves = {name: rows for name, rows in values.items() if rows.requires_grad}
    if not loss.requires_grad:
        return {}
    found = zip(leaves, torch.autograd.grad(loss, list(leaves.values()), allow_unused=True), strict=True)
    gradients = {name: gradient for name, gradient in found if gradient is not None}
    for gradient in gradients.values() if clip else ():
        lengths = gradient.norm(dim=-1, keepdim=True)
        if lengths.any():
            gradient *= (4 * lengths[lengths > 0].median() / lengths).clamp(max=1)
    return gradients


def summed(*terms: tuple[float | torch.Tensor, Values]) -> Values:
    """The sum of some gradients, each with its weight."""
    total: Values = {}
    for weight, gradients in terms:
        for name, gradient in gradients.items():
            total[name] = total.get(name, 0) + weight * gradient
    return total


def generator_for(job: Calibration, step: int) -> torch.Generator:
    """Each step has its own random numbers, so that a run that is resumed takes the same steps."""
    return torch.Generator().manual_seed((job.seed * 1_000_003 + step) % 2**63)
