"""The method of calibration: the old model teaches the new rows. This is knowledge distillation, with no labels.

Given the old tokenization, the model computes what it did before. So it is a teacher for itself as it reads the new
one, and gradient descent changes only the rows of the new tokens until the two agree.

A language model takes three stages:
1. Output rows are fitted on the teacher's stored states. With them the teacher can predict the new tokens.
2. Input rows learn to give the states that their parts gave in the early layers, which is cheap.
3. The whole model reads passages and learns the teacher's predictions, and it repeats passages and learns to copy.

A task model takes one: the whole model learns to give the teacher's answers, through its own head and pooling.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

import torch
from torch.nn import functional

from lexigraft_transformers.calibration import answers
from lexigraft_transformers.calibration.descent import Descent, Geometry, spread
from lexigraft_transformers.calibration.early_layers import EarlyLayers
from lexigraft_transformers.calibration.job import Calibration, Pair
from lexigraft_transformers.calibration.output_rows import OutputRows
from lexigraft_transformers.calibration.progress import progress
from lexigraft_transformers.calibration.repeats import Repeats
from lexigraft_transformers.calibration.rows import Values
from lexigraft_transformers.calibration.running import BATCH_TOKENS, Outputs
from lexigraft_transformers.calibration.schedule import first_of, grouped, schedule, tokens_in
from lexigraft_transformers.calibration.tasks import LANGUAGE_MODELS
from lexigraft_transformers.calibration.teacher import Lesson, States, Teacher

# Learning rates are in units of a table's spread, so that they carry over from one model to another.
_EARLY_STAGES: Final = ((1 / 7, 0.25, 0.2), (0.4, 0.3, 0.12))
"""The share of the layers that run, the tokens to spend for each one of the budget, and the learning rate."""
_RATE: Final = 0.04
_SHARED_RATE: Final = 0.03
_TASK_RATE: Final = 0.05
_TRUST_IN_TEACHER: Final = 0.5
"""The weight of the teacher's predictions, beside that of the token that really comes next."""
_SHARE_OF_PASSAGES: Final = 2 / 3
"""The rest of a causal model's budget goes to copying."""
_STORED_BATCHES: Final = 560
"""The lessons of any later batches are computed when they are needed, so memory does not grow with the budget."""
_ANSWER_WEIGHTS: Final = {"encoder": 40.0, "reranker": 0.5, "tagger": 0.3}
"""Beside a weight of 1 for the last states. The losses on answers differ in scale."""


def distill(job: Calibration) -> Values:
    """Train the new rows to make the model compute what it did with the old tokens."""
    return _teach_language(job) if job.task.kind in LANGUAGE_MODELS else _teach_answers(job)


def _teach_language(job: Calibration) -> Values:
    new = job.of_new_tokens()  # the job of the first two stages
    teacher, repeats = Teacher(new), Repeats(job)
    share = _SHARE_OF_PASSAGES if job.task.kind == "causal" else 1
    batches, order, spare = schedule(job, round(share * job.tokens), BATCH_TOKENS)
    # Reading is cheap, and frozen layers leave the most to the output rows. So the teacher reads more than the student.
    extra = [] if job.tuned else first_of(spare, job.tokens)
    stored = [*batches, *grouped(extra, BATCH_TOKENS)][:_STORED_BATCHES]
    kept = grouped(job.kept, BATCH_TOKENS)
    early = [EarlyLayers(new, depth, tokens * job.tokens) for depth, tokens, _ in _EARLY_STAGES]
    # Work is counted in tokens that pass through the model once.
    work = [2.4 / share * tokens_in(batches[at], "new") for at in order]
    total = sum(tokens_in(batch, "old") for batch in stored + kept) + sum(work) + sum(sum(each.work) for each in early)

    with progress("calibrating", total, job.show_progress) as advance:
        descent, values = Descent(new, advance), new.rows.read()
        last_descent = Descent(job, advance) if job.kept_rows else descent
        geometries = {name: Geometry(spread(table)) for name, table in job.rows.tables.items()}
        lessons, head = teacher.lessons("lessons", stored, advance), None
        if teacher.head is not None and any(len(lesson["labels"]) for lesson in lessons):
            kept_states = States.of(teacher.lessons("kept", kept, advance)) if kept else None
            head = OutputRows(new, teacher.head, States.of(lessons), kept_states)
            head.fit(descent)
            values |= head.rows
            geometries |= head.geometries(geometries)
        else:
            job.skipped.append("The output rows learned from the text alone, as the head is not a plain linear layer.")

        def with_pull(loss: Callable[[int, Values], torch.Tensor], step: int, values: Values) -> torch.Tensor:
            found = loss(step, values)
            return found + head.pull(step, values).to(found) if head else found

        for stage, (depth, _, rate) in zip(early, _EARLY_STAGES, strict=True):
            loss = partial(with_pull, stage.loss)
            values = descent.run(f"depth-{depth:.2f}", values, loss, stage.work, geometries, rate=rate, shared_rate=0.1)
        if not early[0].can_run:
            job.skipped.append("The stage in the early layers did not run, as they give no state for each token.")

        def whole_model(step: int, values: Values) -> torch.Tensor:
            at = order[step]
            lesson = lessons[at] if at < len(lessons) else teacher.lesson(batches[at])
            loss = _loss_on_passages(job.run([pair.new for pair in batches[at]], values), lesson, head)
            return loss + repeats.loss(step, values).to(loss)

        loss = partial(with_pull, whole_model)
        values = {name: torch.cat([values[name], rows[len(new.parts) :]]) for name, rows in job.rows.read().items()}
        return last_descent.run(
            "whole-model", values, loss, work, geometries, rate=_RATE, shared_rate=_SHARED_RATE, is_last=True
        )


def _loss_on_passages(outputs: Outputs, lesson: Lesson, head: OutputRows | None) -> torch.Tensor:
    """The cross-entropy with the text, which gives way in part to that with the teacher wherever both start a token."""
    found = outputs.logits.log_softmax(1)
    nats = functional.nll_loss(found, outputs.labels, reduction="none")
    loss = nats.sum()
    if head and len(lesson["labels"]):
        known = lesson["known"].to(found.device)
        wanted = head.predictions(States.of([lesson]), found.shape[1]).to(found)
        loss = loss + _TRUST_IN_TEACHER * (-(wanted * found[known].clamp(min=-1e4)).sum() - nats[known].sum())
        loss = loss + head.waste(found)
    return loss / len(nats) + (_distance_of_states(outputs, lesson).to(loss) if outputs.states else 0)


def _teach_answers(job: Calibration) -> Values:
    teacher, kind = Teacher(job), job.task.kind
    batches, order, _ = schedule(job, job.tokens, 2 * BATCH_TOKENS)
    places = {id(pair): at for at, pair in enumerate(job.passages)}

    def loss(step: int, values: Values) -> torch.Tensor:
        batch: Sequence[Pair] = batches[order[step]]
        lesson = teacher.lesson(batch)
        outputs = job.run([pair.new for pair in batch], values)
        distances = torch.stack(list(map(partial(answers.distance, kind), outputs.answers, lesson["answers"])))
        for pair, distance in zip(batch, distances.tolist(), strict=True):
            if 2 * step >= len(order) and id(pair) in places:
                job.mistakes[places[id(pair)]] = distance
        return _ANSWER_WEIGHTS.get(kind, 1.0) * distances.mean() + _distance_of_states(outputs, lesson).to(distances)

    geometries = {name: Geometry(spread(table)) for name, table in job.rows.tables.items()}
    work = [tokens_in(batches[at], "new") for at in order]
    with progress("calibrating", sum(work), job.show_progress) as advance:
        run = Descent(job, advance).run
        return run("answers", job.rows.read(), loss, work, geometries, rate=_TASK_RATE, shared_rate=0.005, is_last=True)


def _distance_of_states(outputs: Outputs, lesson: Lesson) -> torch.Tensor:
    """How far an encoder's last states are from the teacher's."""
    found = torch.cat(outputs.states)
    return 1 - functional.cosine_similarity(found, lesson["encoded"].to(found), dim=-1).mean()
