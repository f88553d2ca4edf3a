"""Calibrating an encoder: the new rows learn to give the states, and above all their mean, that the old tokens gave."""

from typing import Final

import torch

from lexigraft_transformers.calibration.descent import Geometry, descended, gradients_of, spread, traits_of
from lexigraft_transformers.calibration.job import Calibration
from lexigraft_transformers.calibration.progress import progress
from lexigraft_transformers.calibration.rows import Values
from lexigraft_transformers.calibration.running import Outputs, cosine_distance
from lexigraft_transformers.calibration.schedule import schedule, tokens_in
from lexigraft_transformers.calibration.teacher import Lesson, Teacher

_RATE: Final = 0.05
_SHARED_RATE: Final = 0.005
_POOLED_WEIGHT: Final = 4
_TOKEN_WEIGHT: Final = 0.1
"""Low, since a word counts in the mean once and no longer for each part, and other states must make up for that."""


def match_embeddings(job: Calibration) -> Values:
    """Train the new rows of a model that has no language head."""
    teacher, (batches, order) = Teacher(job), schedule(job)

    def gradients(step: int, values: Values) -> Values:
        batch = batches[order[step]]
        lesson = teacher.lesson(batch)
        outputs = job.run([pair.new for pair in batch], values)
        return gradients_of(distance_of_states(outputs, lesson, _TOKEN_WEIGHT), values, clip=True)

    geometries = {name: Geometry(spread(table), shared_rate=_SHARED_RATE) for name, table in job.rows.tables.items()}
    work = [tokens_in(batches[at], "new") for at in order]
    with progress("calibrating", sum(work), job.show_progress) as advance:
        return descended(job, geometries, traits_of(job), advance, "encoder", job.rows.read(), _RATE, gradients, work)


def distance_of_states(outputs: Outputs, lesson: Lesson, token_weight: float = 1) -> torch.Tensor:
    """How far an encoder's last states are from the teacher's, one by one and in the mean of each example."""
    pooled = torch.stack([states.mean(0) for states in outputs.states])
    by_token = cosine_distance(torch.cat(outputs.states), lesson["encoded"])
    return token_weight * by_token + _POOLED_WEIGHT * cosine_distance(pooled, lesson["pooled"])
