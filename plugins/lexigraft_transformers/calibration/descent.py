"""Gradient descent on the new rows, arranged so that few steps go far and rare tokens gain from frequent ones."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, NamedTuple

import torch

from lexigraft_transformers.calibration import progress
from lexigraft_transformers.calibration.job import Calibration
from lexigraft_transformers.calibration.rows import Values, widened
from lexigraft_transformers.calibration.running import release_memory

_MOST_TRAITS: Final = 256
_WARM_UP_STEPS: Final = 4
_TRAITS_RATE: Final = 0.4
"""As a share of the rate of a row's own term."""
_LIFT_RATE: Final = 0.03
_BLEND_RATE: Final = 0.01
_TUNING_RATE: Final = 7e-4
_MOMENTUM: Final = 0.8
_MEMORY: Final = 0.995
_DAMPING: Final = 0.1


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


def rows_of_parts(table: torch.Tensor, parts: Sequence[Sequence[int]]) -> torch.Tensor:
    """For each new token, the rows of its first part, of its last part and their mean, less the table's mean."""
    centre = widened(table[:: len(table) // 4096 + 1]).mean(0)
    spelled = [widened(table[list(each)]) - centre if each else torch.zeros_like(centre)[None] for each in parts]
    return torch.stack([torch.stack([rows[0], rows[-1], rows.mean(0)]).reshape(3, -1) for rows in spelled], 1)


def traits_of(spelled: torch.Tensor, seed: int) -> torch.Tensor:
    """The principal components of what `rows_of_parts` gives."""
    traits = spelled.transpose(0, 1).flatten(1).cpu()
    traits = traits - traits.mean(0)
    torch.manual_seed(seed)
    left, sizes, _ = torch.svd_lowrank(traits, q=min(_MOST_TRAITS, len(traits) // 4 + 1, traits.shape[1]))
    traits = left * sizes
    return traits / traits.norm(dim=1).mean().clamp(min=1e-12)


class Descent:
    """Moves rows by a correction with one term for each row, and terms that all rows share.

    The shared terms are a constant, a linear function of a token's traits, and a blend of the rows of its parts. They
    learn from every new token in a batch, so they reach the tokens that are seldom met.
    """

    def __init__(self, job: Calibration, advance: Callable[[float], None]) -> None:
        self._job, self._advance = job, advance
        self._spelled = {name: rows_of_parts(table, job.parts) for name, table in job.old.rows.tables.items()}
        self._traits = traits_of(self._spelled[job.rows.inputs[0]], job.seed)

    def run(
        self,
        stage: str,
        start: Values,
        loss: Callable[[int, Values], torch.Tensor],
        work: Sequence[float],
        geometries: Mapping[str, Geometry],
        *,
        rate: float,
        shared_rate: float,
        is_last: bool = False,
    ) -> Values:
        """The rows after a step for each entry of `work`, at a rate that falls to zero. The last stage also tunes.

        `loss` takes the number of a step and the rows, and must depend on nothing else. The steps that the checkpoint
        holds under the name `stage` are not taken again.
        """
        job = self._job
        terms = {name: self._zero_terms(name, start[name]) for name in geometries}
        rates = (rate, _LIFT_RATE, shared_rate, _TRAITS_RATE * rate, _BLEND_RATE)
        groups = [{"params": [term], "lr": lr} for each in terms.values() for term, lr in zip(each, rates, strict=True)]
        groups += [{"params": [each.requires_grad_()], "lr": _TUNING_RATE} for each in job.tuned if is_last]
        parameters: list[Any] = [group["params"][0] for group in groups]  # type: ignore[index]
        optimizer, stored = _RowAdam(groups, {}), [*parameters, job.mistakes]
        first, saved = 0, time.monotonic()
        if job.checkpoint.has(stage):
            first, tensors, state = job.checkpoint.load(stage)
            optimizer.load_state_dict(state)
            for tensor, value in zip(stored, tensors, strict=True):
                tensor.detach().copy_(value)
            self._advance(-sum(work[:first]))
        for step in range(first, len(work)):
            if (found := loss(step, self._corrected(start, terms, geometries))).requires_grad:
                found.backward()
                gradients = [each.grad.sum().cpu() for each in parameters if each.grad is not None]
                if torch.stack(gradients).isfinite().all():  # half precision can overflow
                    optimizer.step(min((step + 1) / _WARM_UP_STEPS, 1 - step / len(work)))
                optimizer.zero_grad()
            self._advance(work[step])
            if step + 1 == len(work) or time.monotonic() - saved >= progress.SECONDS_BETWEEN_SAVES:
                job.checkpoint.save(stage, (step + 1, [each.detach() for each in stored], optimizer.state_dict()))
                release_memory()
                saved = time.monotonic()
        with torch.no_grad():
            return self._corrected(start, terms, geometries)

    def _zero_terms(self, name: str, rows: torch.Tensor) -> list[torch.Tensor]:
        _, count, width = self._spelled[name].shape
        shapes = [(count, width), (count, 1), (1, width), (self._traits.shape[1], width), (3, 1, 1)]
        return [rows.new_zeros(shape, requires_grad=True) for shape in shapes]

    def _corrected(
        self, start: Values, terms: Mapping[str, list[torch.Tensor]], geometries: Mapping[str, Geometry]
    ) -> Values:
        values = dict(start)
        for name, (own, lifts, shared, by_trait, blend) in terms.items():
            unit, metric, lift = geometries[name]
            change = unit * (own + shared + self._traits.to(own) @ by_trait)
            change = change if metric is None else change @ metric.to(own)
            change = change if lift is None else change + lifts * lift.to(own)
            change = change + (blend * self._spelled[name].to(own)).sum(0)
            values[name] = values[name] + change.reshape(values[name].shape)
        return values


class _RowAdam(torch.optim.Optimizer):  # type: ignore[misc]
    """Adam with one step size for each row, which is damped by that of the average row.

    Plain Adam gives full steps to a row whose token is not in the batch, though its gradient is tiny and only ever says
    that the token did not come.
    """

    def step(self, share_of_rate: float) -> None:
        for group in self.param_groups:
            (parameter,) = group["params"]
            if (gradient := parameter.grad) is not None:
                state = self.state[parameter]
                state["step"] = steps = state.get("step", 0) + 1
                state["mean"] = _MOMENTUM * state.get("mean", 0) + (1 - _MOMENTUM) * gradient
                squares = gradient.square().mean(-1, keepdim=True)
                state["squares"] = _MEMORY * state.get("squares", 0) + (1 - _MEMORY) * squares
                size = ((state["squares"] + _DAMPING * state["squares"].mean()) / (1 - _MEMORY**steps)).sqrt()
                change = state["mean"] / (1 - _MOMENTUM**steps) / size.clamp(min=1e-20)
                parameter.detach().sub_(change, alpha=group["lr"] * share_of_rate)


def generator_for(job: Calibration, step: int) -> torch.Generator:
    """Each step has its own random numbers, so that a run that is resumed takes the same steps."""
    return torch.Generator().manual_seed((job.seed * 1_000_003 + step) % 2**63)
