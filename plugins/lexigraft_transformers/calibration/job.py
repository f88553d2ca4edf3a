"""What a method of calibration is given."""

from typing import Any, NamedTuple

import attrs
import torch

from lexigraft_transformers.calibration.progress import Checkpoint
from lexigraft_transformers.calibration.rows import NewRows, Values
from lexigraft_transformers.calibration.running import Outputs, run
from lexigraft_transformers.calibration.tasks import Example, Task


class Pair(NamedTuple):
    """One passage, as the new tokenizer and as the old one cuts it. Both are in the ids of the grafted model."""

    new: Example
    old: Example


@attrs.frozen(kw_only=True, repr=False)
class Calibration:
    """The job of a calibrator, which is a function from this to the trained rows, in the form of `rows.read()`."""

    model: Any
    """The grafted model, in evaluation mode and with every parameter frozen."""
    task: Task
    rows: NewRows
    parts: list[list[int]]
    """For each new token, the ids that spelled it before."""
    passages: list[Pair]
    """What to train on, in a random order. The held-out passages are not among them."""
    kept: list[Pair]
    """Text on which the model must stay as it is."""
    tokens: int
    """How many tokens to train on."""
    seed: int
    checkpoint: Checkpoint
    show_progress: bool

    @property
    def device(self) -> torch.device:
        return next(iter(self.rows.tables.values())).device

    def run(self, examples: list[Example], values: Values) -> Outputs:
        """The model's outputs with these rows for the new tokens. Gradients flow back to the rows."""
        with self.rows.watching(values):
            return run(self.model, self.task.kind, examples)
