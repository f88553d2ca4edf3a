"""The default calibrator: the new rows learn from what the model computed with the old tokens.

It has four stages.
1. The model reads the passages as the old tokenizer cut them, and its last states are stored.
2. Output rows are fitted on those states. With them the old model is a teacher that knows the new tokens.
3. Input rows learn to give their parts' states in the first layers, which is cheap.
4. The whole model runs on the new tokenization, and the input rows learn from the teacher and from the text.
A tied row serves as both, so in the last two stages it is also pulled toward the teacher's predictions.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from random import Random
from typing import Final

import torch
from torch.nn import functional

from lexigraft_transformers.calibration import early_layers
from lexigraft_transformers.calibration.descent import Descent, Geometry, gradients_of, spread, summed, traits_of
from lexigraft_transformers.calibration.job import Calibration, Pair
from lexigraft_transformers.calibration.output_rows import OutputRows
from lexigraft_transformers.calibration.progress import progress
from lexigraft_transformers.calibration.rows import Values
from lexigraft_transformers.calibration.running import BATCH_TOKENS, Outputs, cosine_distance, in_batches, run
from lexigraft_transformers.calibration.teacher import Lesson, States, Teacher

# Learning rates are in units of a table's spread, so that they carry over from one model to another.
_EARLY_RATE: Final = 0.2
_RATE: Final = 0.06
_TRUST_IN_TEACHER: Final = 0.5
_PULL: Final = 2.0
_EARLY_WEIGHT: Final = 0.3
_EARLY_STEPS: Final = 100
_EARLY_STRINGS: Final = 20
_STORED_BATCHES: Final = 400
"""The lessons of any later batches are computed when they are needed, so memory does not grow with the budget."""


def distill(job: Calibration) -> Values:
    """Train the new rows to make the model compute what it did with the old tokens."""
    return _Distillation(job).rows()


class _Distillation:
    def __init__(self, job: Calibration) -> None:
        self.job, self.teacher, self.traits = job, Teacher(job), traits_of(job)
        self.early = early_layers.EarlyLayers(job)
        self.batches, self.order = _schedule(job)
        self.lessons: list[Lesson] = []
        self.outputs: OutputRows | None = None
        self.is_tied = False

    def rows(self) -> Values:
        job, head, values = self.job, self.teacher.head, self.job.rows.read()
        kept, stored = _grouped(job.kept, BATCH_TOKENS), self.batches[:_STORED_BATCHES]
        early_steps = min(_EARLY_STEPS, math.ceil(job.tokens / 200)) if self.early.strings else 0
        # Work is counted in tokens that pass through the model once.
        early_work = 2.5 * early_layers.DEPTH * 22 * _EARLY_STRINGS
        step_work = [
            2.6 * _tokens(batch) + 20 + (at >= len(stored)) * _tokens(batch, 1) for at, batch in enumerate(self.batches)
        ]
        total = sum(_tokens(batch, 1) for batch in kept + stored) + early_steps * early_work
        with progress("calibrating", total + sum(step_work[at] for at in self.order), job.show_progress) as advance:
            lessons = self._lessons(kept + stored, advance)
            self.lessons = lessons[len(kept) :]
            geometries = {name: Geometry(spread(job.rows.tables[name])) for name in job.rows.inputs}
            if head is not None and sum(len(lesson["labels"]) for lesson in self.lessons):
                kept_states = States.of(lessons[: len(kept)]) if kept else None
                self.outputs = OutputRows(job, head, States.of(self.lessons), kept_states)
                self.outputs.fit(self.traits, lambda step: None)
                values |= self.outputs.rows
                self.is_tied = head.weight in geometries
                if self.is_tied:
                    geometries[head.weight] = self.outputs.geometry._replace(unit=geometries[head.weight].unit)
                    geometries |= {head.bias: Geometry(1.0)} if head.bias else {}
            elif job.task.kind != "encoder":
                geometries |= {
                    name: Geometry(spread(job.rows.tables[name])) for name in values if name not in geometries
                }
            early = Descent(job, values, geometries, self.traits, _EARLY_RATE)
            values = early.run("early-layers", early_steps, self._early_gradients, lambda step: advance(early_work))
            del early
            whole = Descent(job, values, geometries, self.traits, _RATE)
            return whole.run(
                "whole-model", len(self.order), self._gradients, lambda step: advance(step_work[self.order[step]])
            )

    def _lessons(self, batches: Sequence[Sequence[Pair]], advance: Callable[[float], None]) -> list[Lesson]:
        def learn(group: Sequence[Sequence[Pair]]) -> list[Lesson]:
            lessons = []
            for batch in group:
                lessons.append(self.teacher.lesson(batch))
                advance(_tokens(batch, 1))
            return lessons

        lessons = []
        for at in range(0, len(batches), 16):
            lessons += self.job.checkpoint.once(f"lessons-{at}", lambda: learn(batches[at : at + 16]), self.job.device)  # noqa: B023
        return lessons

    def _pull(self, step: int, values: Values) -> tuple[float, Values]:
        return _PULL, self.outputs.pull(step, values) if self.outputs and self.is_tied else {}

    def _early_gradients(self, step: int, values: Values) -> Values:
        return summed(
            (self.early.weights, self.early.gradients(step, _EARLY_STRINGS, values)), self._pull(step, values)
        )

    def _gradients(self, step: int, values: Values) -> Values:
        job, at = self.job, self.order[step]
        batch = self.batches[at]
        lesson = self.lessons[at] if at < len(self.lessons) else self.teacher.lesson(batch)
        with job.rows.watching(values, train_head=self.outputs is None):
            outputs = run(job.model, job.task.kind, [pair.new for pair in batch])
        found = gradients_of(
            self._loss(outputs, lesson), values, clip=self.outputs is not None or not len(outputs.labels)
        )
        early = self.early.gradients(step, _EARLY_STRINGS // 4, values)
        return summed(
            (1.0, found), (_EARLY_WEIGHT * self.early.weights, early), self._pull(_EARLY_STEPS + step, values)
        )

    def _loss(self, outputs: Outputs, lesson: Lesson) -> torch.Tensor:
        loss = torch.zeros(())
        if outputs.states:
            loss = loss + cosine_distance(torch.cat(outputs.states), lesson["encoded"])
            pooled = torch.stack([states.mean(0) for states in outputs.states])
            loss = loss + 4 * cosine_distance(pooled, lesson["pooled"])
        if not len(outputs.labels):
            return loss
        found = outputs.logits.log_softmax(1)
        labelled = functional.nll_loss(found, outputs.labels)
        if self.outputs is None or self.teacher.head is None or not len(lesson["labels"]):
            return loss + labelled
        head, rows = self.teacher.head, self.job.rows
        wanted = head.logits(lesson["states"], rows.tables)
        wanted[:, rows.ids] = head.logits(lesson["states"], self.outputs.rows)
        taught = -(wanted.softmax(1) * found[lesson["known"]].clamp(min=-1e4)).sum(1).mean()
        return loss + torch.lerp(labelled, taught, _TRUST_IN_TEACHER)


def _schedule(job: Calibration) -> tuple[list[list[Pair]], list[int]]:
    """The batches, and the order in which they spend the budget. Passages that are rich in new tokens are preferred."""
    rng, new_ids = Random(job.seed), set(job.rows.ids.tolist())
    counts = Counter(token_id for pair in job.passages for token_id in pair.new.inputs if token_id in new_ids)

    def rank(pair: Pair) -> float:
        worth = sum(counts[token_id] ** -0.25 for token_id in pair.new.inputs if token_id in new_ids)
        return rng.expovariate(1) / (worth / len(pair.new.inputs) + 1e-4) ** 2

    chosen, tokens = [], 0
    for pair in sorted(job.passages, key=rank):
        if tokens < job.tokens:
            chosen.append(pair)
            tokens += pair.new.length
    # A small budget is spent in smaller batches, since the number of steps matters more than their quality.
    batches = _grouped(chosen, min(BATCH_TOKENS, job.tokens // 100))
    rng.shuffle(batches)
    steps, order = math.ceil(len(batches) * max(1, job.tokens / tokens)), []
    while len(order) < steps:
        order += rng.sample(range(len(batches)), len(batches))
    return batches, order[:steps]


def _grouped(pairs: Sequence[Pair], tokens: int) -> list[list[Pair]]:
    return [[pairs[at] for at in group] for group in in_batches([pair.new.length for pair in pairs], tokens)]


def _tokens(batch: Sequence[Pair], side: int = 0) -> int:
    return sum(pair[side].length for pair in batch)
