"""Text that a causal model writes itself. It stands for what the model knew, when no text to keep is given."""

from collections.abc import Sequence
from random import Random
from typing import Any, Final

import torch

from lexigraft_transformers.calibration.job import Calibration, Pair
from lexigraft_transformers.calibration.tasks import Task, fitted
from lexigraft_transformers.grafting.architecture import quietly

_MOST_PASSAGES: Final = 64
_LENGTH: Final = 48
_BUDGET_FOR_A_PASSAGE: Final = 500


def own_text(job: Calibration, tasks: Sequence[Task]) -> list[Pair]:
    """Passages that each start from a random old token, so that they differ even for a model that was tuned to chat."""
    tokenizer, new_ids = job.task.tokenizer, job.rows.ids.tolist()
    words = sorted(set(tokenizer.get_vocab().values()) - {*new_ids, *tokenizer.added_tokens})
    count = min(_MOST_PASSAGES, job.tokens // _BUDGET_FOR_A_PASSAGE + 1)
    if not words:
        return []

    def write() -> list[str]:
        # The first half of a vocabulary holds its more frequent tokens.
        prompts = [[*job.task.start, word] for word in Random(job.seed).choices(words[: len(words) // 2 + 1], k=count)]
        torch.manual_seed(job.seed)
        options = {"do_sample": True, "top_k": 0, "top_p": 1.0, "temperature": 1.0, "suppress_tokens": new_ids}
        rows = generate(job.model, prompts, min(_LENGTH, job.task.longest - 2), **options)
        return tokenizer.decode_batch(rows, skip_unknown_ids=True)

    return [Pair(*examples) for _, examples in fitted(job.checkpoint.once("own-text", write), tasks)]


def generate(model: Any, prompts: list[list[int]], length: int, **options: object) -> list[list[int]]:
    """What the model writes for prompts of equal length. A causal model's rows start with the prompts."""
    ids = torch.tensor(prompts, device=model.device)
    plain = {"num_beams": 1, "num_return_sequences": 1, "repetition_penalty": 1.0, "return_dict_in_generate": False}
    with quietly(), torch.no_grad():
        rows = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=length, **plain | options)
    written: list[list[int]] = rows.tolist()
    return written
