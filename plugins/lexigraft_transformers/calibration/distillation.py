"""The default calibrator: the new rows learn from what the model computed with the old tokens.

For a model that predicts tokens, it has four stages.
1. The model reads the passages as the old tokenizer cut them, and its last states are stored.
2. Output rows are fitted on those states. With them the old model is a teacher that knows the new tokens.
3. Input rows learn to give their parts' states in the first few layers, and then further up, which is cheap.
4. The whole model runs on the new tokenization, and the input rows learn from the teacher and from the text.
A tied row serves as both, so in the last two stages it is also pulled toward the teacher's predictions.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

import torch
from torch.nn import functional

from lexigraft_transformers.calibration.descent import Geometry, descended, gradients_of, spread, summed, traits_of
from lexigraft_transformers.calibration.early_layers import EarlyLayers
from lexigraft_transformers.calibration.encoders import distance_of_states, match_embeddings
from lexigraft_transformers.calibration.job import Calibration, Pair
from lexigraft_transformers.calibration.output_rows import OutputRows
from lexigraft_transformers.calibration.progress import progress
from lexigraft_transformers.calibration.rows import Values
from lexigraft_transformers.calibration.running import BATCH_TOKENS, Outputs, run
from lexigraft_transformers.calibration.schedule import grouped, schedule, tokens_in
from lexigraft_transformers.calibration.teacher import Lesson, States, Teacher

# Learning rates are in units of a table's spread, so that they carry over from one model to another.
_EARLY_STAGES: Final = ((1 / 7, 0.5, 0.2), (0.4, 1.25, 0.12))
"""The share of the layers that run, the tokens to spend for each one of the budget, and the learning rate."""
_RATE: Final = 0.04
_TRUST_IN_TEACHER: Final = 0.5
_EARLY_SHARE: Final = 0.25
_EARLY_WEIGHT: Final = 0.3
_STORED_BATCHES: Final = 400
"""The lessons of any later batches are computed when they are needed, so memory does not grow with the budget."""
_BATCHES_IN_A_FILE: Final = 16


def distill(job: Calibration) -> Values:
    """Train the new rows to make the model compute what it did with the old tokens."""
    return match_embeddings(job) if job.task.kind == "encoder" else _Distillation(job).rows()


class _Distillation:
    def __init__(self, job: Calibration) -> None:
        self.job, self.teacher, self.traits = job, Teacher(job), traits_of(job)
        self.early = [EarlyLayers(job, depth, share * job.tokens) for depth, share, _ in _EARLY_STAGES]
        self.batches, self.order = schedule(job)
        self.lessons: list[Lesson] = []
        self.outputs: OutputRows | None = None

    def rows(self) -> Values:
        job, values = self.job, self.job.rows.read()
        kept, stored = grouped(job.kept, BATCH_TOKENS), self.batches[:_STORED_BATCHES]
        # Work is counted in tokens that pass through the model once.
        work = [
            2.8 * tokens_in(self.batches[at], "new")
            + tokens_in(self.batches[at], "old") * (at >= len(stored))
            + _EARLY_SHARE * self.early[-1].step_work
            for at in self.order
        ]
        reading = sum(tokens_in(batch, "old") for batch in kept + stored)
        total = reading + sum(work) + sum(stage.steps * stage.step_work for stage in self.early)
        with progress("calibrating", total, job.show_progress) as advance:
            self.lessons = self._lessons("lessons", stored, advance)
            if self.teacher.head is not None and any(len(lesson["labels"]) for lesson in self.lessons):
                kept_states = States.of(self._lessons("kept", kept, advance)) if kept else None
                self.outputs = OutputRows(job, self.teacher.head, States.of(self.lessons), kept_states)
                self.outputs.fit(self.traits)
                values |= self.outputs.rows
            descend = partial(descended, job, self._geometries(), self.traits, advance)
            for stage, (depth, _, rate) in zip(self.early, _EARLY_STAGES, strict=True):
                gradients = partial(self._early_gradients, stage)
                values = descend(f"depth-{depth:.2f}", values, rate, gradients, [stage.step_work] * stage.steps)
            return descend("whole-model", values, _RATE, self._gradients, work)

    def _lessons(self, name: str, batches: Sequence[Sequence[Pair]], advance: Callable[[float], None]) -> list[Lesson]:
        def learn(group: Sequence[Sequence[Pair]]) -> list[Lesson]:
            lessons = []
            for batch in group:
                lessons.append(self.teacher.lesson(batch))
                advance(tokens_in(batch, "old"))
            return lessons

        lessons = []
        for at in range(0, len(batches), _BATCHES_IN_A_FILE):
            group = batches[at : at + _BATCHES_IN_A_FILE]
            if self.job.checkpoint.has(f"{name}-{at}"):
                advance(-sum(tokens_in(batch, "old") for batch in group))
            lessons += self.job.checkpoint.once(f"{name}-{at}", partial(learn, group), self.job.device)
        return lessons

    def _geometries(self) -> dict[str, Geometry]:
        """The tables that learn from runs of the model. An untied head is done once it is fitted."""
        rows, head = self.job.rows, self.teacher.head
        if self.outputs is None or head is None:
            return {name: Geometry(spread(table)) for name, table in rows.tables.items()}
        geometries = {name: Geometry(spread(rows.tables[name])) for name in rows.inputs}
        if head.weight in geometries:
            geometries[head.weight] = self.outputs.geometry._replace(unit=geometries[head.weight].unit)
            geometries |= {head.bias: Geometry(1.0)} if head.bias else {}
        return geometries

    def _pull(self, step: int, values: Values) -> Values:
        return {} if self.outputs is None else self.outputs.pull(step, values)

    def _early_gradients(self, stage: EarlyLayers, step: int, values: Values) -> Values:
        return summed((stage.weights, stage.gradients(step, values)), (1.0, self._pull(step, values)))

    def _gradients(self, step: int, values: Values) -> Values:
        job, at, early = self.job, self.order[step], self.early[-1]
        lesson = self.lessons[at] if at < len(self.lessons) else self.teacher.lesson(self.batches[at])
        trains_head = self.outputs is None
        with job.rows.watching(values, train_head=trains_head):
            outputs = run(job.model, job.task.kind, [pair.new for pair in self.batches[at]])
        found = gradients_of(self._loss(outputs, lesson), values, clip=not trains_head)
        # Rows that are not in the batch go on learning, and do not drift with the terms that all rows share.
        steadying = _EARLY_WEIGHT * early.weights, early.gradients(step, values, _EARLY_SHARE)
        return summed((1.0, found), steadying, (1.0, self._pull(step, values)))

    def _loss(self, outputs: Outputs, lesson: Lesson) -> torch.Tensor:
        loss = distance_of_states(outputs, lesson) if outputs.states else torch.zeros(())
        if not len(outputs.labels):
            return loss
        found = outputs.logits.log_softmax(1)
        labelled = functional.nll_loss(found, outputs.labels)
        if self.outputs is None or not len(lesson["labels"]):
            return loss + labelled
        wanted = self.outputs.predictions(States.of([lesson]))
        taught = -(wanted * found[lesson["known"]].clamp(min=-1e4)).sum(1).mean()
        return loss + torch.lerp(labelled, taught, _TRUST_IN_TEACHER)
