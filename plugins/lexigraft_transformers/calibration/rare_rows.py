"""Rows for the new tokens that are too many to train one by one, as when a model takes a whole other tokenizer."""

from collections.abc import Sequence
from typing import Final

import torch

from lexigraft_transformers.calibration.descent import rows_of_parts
from lexigraft_transformers.calibration.job import Calibration
from lexigraft_transformers.calibration.rows import NewRows, Values, widened
from lexigraft_transformers.calibration.teacher import Head, find_head

_PASSAGES: Final = 48
_ROWS_AT_A_TIME: Final = 2048
_RIDGE: Final = 0.3
_ROUNDS: Final = 3
_SPARE_PROBABILITY: Final = 0.003
"""What all rare tokens together may get beyond their share of the corpus. With none, their own languages are lost."""


class RareRows:
    """They copy what the trained rows learned, and are made as unlikely as their tokens are in the corpus."""

    def __init__(self, job: Calibration, rows: NewRows, parts: Sequence[Sequence[int]]) -> None:
        self._job, self.rows, self._parts, self._first = job, rows, parts, rows.read()
        self._trained_first = job.rows.read()

    def extrapolate(self) -> None:
        """Change each row as a ridge regression on its parts' rows says that the trained rows changed."""
        job, trained = self._job, self._job.rows.read()
        for name, table in job.old.rows.tables.items():
            known = rows_of_parts(table, job.parts).transpose(0, 1)
            change = (trained[name] - self._trained_first[name]).reshape(len(known), -1).to(known)
            centre, mean = known.mean(0), change.mean(0)
            known, change = known - centre, change - mean
            # Most of a change is a blend of the parts' own rows, which three numbers describe.
            blend = torch.linalg.pinv(torch.einsum("nad,nbd->ab", known, known)) @ torch.einsum(
                "nad,nd->a", known, change
            )
            change = change - torch.einsum("a,nad->nd", blend, known)
            kernel = known.flatten(1) @ known.flatten(1).T
            kernel.diagonal().add_(_RIDGE * kernel.diagonal().mean() * len(kernel) ** 0.5 + 1e-12)
            weights = known.flatten(1).T @ torch.linalg.solve(kernel, change)
            values = self._first[name].clone()
            for start in range(0, len(values), _ROWS_AT_A_TIME):
                wanted = rows_of_parts(table, self._parts[start : start + _ROWS_AT_A_TIME]).transpose(0, 1) - centre
                found = mean + torch.einsum("a,nad->nd", blend, wanted) + wanted.flatten(1) @ weights
                block = values[start : start + _ROWS_AT_A_TIME]
                block += found.reshape(block.shape).to(block)
            self.rows.write({name: values})
        self.quieten()

    def quieten(self) -> None:
        """Lower each logit until, over some passages, its token is hardly likelier than in the corpus."""
        job = self._job
        if (head := find_head(job)) is None:
            return
        pairs = [*job.passages[:_PASSAGES], *job.kept[: _PASSAGES // 2]]
        states, totals = [], []
        for pair in pairs:
            with torch.no_grad(), job.rows.watching({}) as calls:
                outputs = job.runner.run([pair.new])
            states.append(widened(calls[0].states[outputs.scored.to(calls[0].states.device)]))
            totals.append(outputs.logits.index_fill_(1, self.rows.ids.to(outputs.labels), -torch.inf).logsumexp(1))
        counts = torch.tensor([job.counts[token_id] for token_id in self.rows.ids.tolist()])
        allowed = (counts / job.counts.total() + _SPARE_PROBABILITY / len(counts)).log()
        self.rows.write(_lowered(head, self.rows.read(), torch.cat(states), torch.cat(totals), allowed))


def _lowered(head: Head, values: Values, states: torch.Tensor, totals: torch.Tensor, allowed: torch.Tensor) -> Values:
    moments = (states.T @ states).cpu().double() / len(states)
    moments.diagonal().add_(moments.diagonal().mean() / 100)
    lift = (torch.linalg.solve(moments, states.mean(0).cpu().double()) / head.scale).to(states)
    for start in range(0, len(allowed), _ROWS_AT_A_TIME):
        block = {name: rows[start : start + _ROWS_AT_A_TIME] for name, rows in values.items()}
        for _ in range(_ROUNDS):
            found = (head.logits(states, block) - totals.to(states)[:, None]).sigmoid().mean(0).log()
            excess = (found - allowed[start : start + _ROWS_AT_A_TIME].to(found)).clamp(min=0)
            if head.biases:
                block[head.biases[0]] -= (excess / head.scale).reshape(block[head.biases[0]].shape)
            else:
                block[head.weight] -= excess[:, None] * lift
    return values
