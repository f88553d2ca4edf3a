"""Gradient descent on the new rows, arranged so that few steps go far and rare tokens gain from frequent ones."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Final, NamedTuple

import torch

from lexigraft_transformers.calibration import progress
from lexigraft_transformers.calibration.job import Calibration
from lexigraft_transformers.calibration.rows import Values, widened

_MOST_TRAITS: Final = 256
_WARM_UP_STEPS: Final = 4
_TRAITS_RATE: Final = 0.4
"""As a share of the rate of a row's own term."""
_LIFT_RATE: Final = 0.03


class Geometry(NamedTuple):
    """How the rows of one table may move."""

    unit: float
    """The change of one number that a learning rate of 1 makes."""
    metric: torch.Tensor | None = None
    """Multiplies each step, to shorten it along the directions in which the logits would change most."""
    lift: torch.Tensor | None = None
    """The direction that raises a token's logit by about 1 in every context, for a head that has no bias."""
    shared_rate: float = 0.1
    """The learning rate of the term that all new rows share."""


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


class _Corrections:
    """A row's correction has three terms: its own, one that all new rows share, and a shared function of its traits.

    The shared terms learn from every new token in a batch, so they reach tokens that were seldom met.
    """

    def __init__(self, start: Values, geometries: Mapping[str, Geometry], traits: torch.Tensor) -> None:
        self._start, self._geometries, self._traits = start, geometries, traits
        self.terms: dict[str, list[torch.Tensor]] = {}
        """For each table those three, and how far each row is lifted."""
        for name in geometries:
            count, width = start[name].reshape(len(traits), -1).shape
            shapes = [(count, width), (1, width), (traits.shape[1], width), (count, 1)]
            self.terms[name] = [start[name].new_zeros(shape, requires_grad=True) for shape in shapes]

    def values(self) -> Values:
        values = dict(self._start)
        for name, (own, shared, by_trait, lifts) in self.terms.items():
            unit, metric, lift, _ = self._geometries[name]
            change = unit * (own + shared + self._traits.to(own) @ by_trait)
            change = change if metric is None else change @ metric.to(own)
            change = change if lift is None else change + lifts * lift.to(own)
            values[name] = values[name] + change.reshape(values[name].shape)
        return values


def descended(
    job: Calibration,
    geometries: Mapping[str, Geometry],
    traits: torch.Tensor,
    advance: Callable[[float], None],
    stage: str,
    start: Values,
    rate: float,
    gradients: Callable[[int, Values], Values],
    work: Sequence[float],
) -> Values:
    """The rows after a step of Adam for each entry of `work`, at a rate that falls to zero.

    `gradients` takes the number of a step and the rows, and must depend on nothing else. The steps that the checkpoint
    holds under the name `stage` are not taken again.
    """
    corrections = _Corrections(start, geometries, traits)
    terms = [term for group in corrections.terms.values() for term in group]
    rates = [
        each for table in geometries.values() for each in (rate, table.shared_rate, _TRAITS_RATE * rate, _LIFT_RATE)
    ]
    optimizer = torch.optim.Adam([{"params": [term]} for term in terms], betas=(0.8, 0.98), eps=1e-12)
    first, saved = 0, time.monotonic()
    if job.checkpoint.has(stage):
        first, stored, state = job.checkpoint.load(stage)
        optimizer.load_state_dict(state)
        for term, value in zip(terms, stored, strict=True):
            term.detach().copy_(value)
        advance(-sum(work[:first]))
    for step in range(first, len(work)):
        values = corrections.values()
        found = gradients(
            step, {name: rows.detach().requires_grad_(name in geometries) for name, rows in values.items()}
        )
        if found and all(gradient.isfinite().all() for gradient in found.values()):  # half precision can overflow
            optimizer.zero_grad()
            torch.autograd.backward([values[name] for name in found], list(found.values()))
            for group, full_rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = full_rate * min((step + 1) / _WARM_UP_STEPS, 1 - step / len(work))
            optimizer.step()
        advance(work[step])
        if step + 1 == len(work) or time.monotonic() - saved >= progress.SECONDS_BETWEEN_SAVES:
            job.checkpoint.save(stage, (step + 1, [term.detach() for term in terms], optimizer.state_dict()))
            saved = time.monotonic()
    return {name: rows.detach() for name, rows in corrections.values().items()}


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
