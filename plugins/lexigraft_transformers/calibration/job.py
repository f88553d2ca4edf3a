"""What a method of calibration is given."""

from collections import Counter
from typing import Any, NamedTuple

import attrs
import torch

from lexigraft_transformers.calibration.progress import Checkpoint
from lexigraft_transformers.calibration.rows import NewRows, Values
from lexigraft_transformers.calibration.running import Outputs, Runner
from lexigraft_transformers.calibration.tasks import Example, Task


class Pair(NamedTuple):
    """One passage, as the new tokenizer and as the old one cuts it."""

    new: Example
    old: Example
    """In the ids of the teacher."""


class OldModel(NamedTuple):
    """The teacher. It is the grafted model itself, unless that has lost rows of old tokens or is being tuned."""

    runner: Runner
    task: Task
    rows: NewRows
    """Its tables, and the rows in them that the old model did not have."""
    successors: torch.Tensor
    """For each of its ids, the first id that stands for that token in the grafted model, or -1."""


@attrs.frozen(kw_only=True, repr=False)
class Calibration:
    """The job of a calibrator, which is a function from this to the trained rows, in the form of `rows.read()`."""

    runner: Runner
    task: Task
    rows: NewRows
    old: OldModel
    parts: list[list[int]]
    """For each row's token, the ids that spelled it before."""
    kept_rows: int
    """How many of the last rows are those of kept tokens. Only tuning trains any."""
    passages: list[Pair]
    """What to train on, in a random order. The held-out passages are not among them."""
    counts: Counter[int]
    """How often each id stands in those passages that come from the corpus."""
    kept: list[Pair]
    """Text on which the model must stay as it is."""
    tokens: int
    """How many tokens to train on."""
    seed: int
    checkpoint: Checkpoint
    show_progress: bool
    tuned: list[torch.Tensor]
    """The parameters of a low-rank change to the other weights, if one is to be trained too, in place."""
    mistakes: torch.Tensor
    """For each passage, how far a task model's answer was from the old one when it was last met, or NaN."""
    skipped: list[str] = attrs.field(factory=list)
    """A calibrator adds a sentence for the report about each part of its method that could not run."""

    @property
    def model(self) -> Any:
        """The grafted model, in evaluation mode and with every parameter frozen."""
        return self.runner.model

    @property
    def device(self) -> torch.device:
        return self.runner.device

    def of_new_tokens(self) -> "Calibration":
        """The same job, without the rows of kept tokens."""
        if not self.kept_rows:
            return self
        count = len(self.parts) - self.kept_rows
        rows = NewRows(self.model, self.task.tokenizer, self.rows.ids[:count].tolist())
        return attrs.evolve(self, rows=rows, parts=self.parts[:count], kept_rows=0)

    def run(self, examples: list[Example], values: Values) -> Outputs:
        """The model's outputs with these rows for the new tokens. Gradients flow back to the rows."""
        with self.rows.watching(values):
            return self.runner.run(examples)
