"""Finding the new tokens that a task model could not learn, from its mistakes late in training."""

from typing import Final

import torch

from lexigraft_transformers.calibration.job import Calibration

_ROUNDS: Final = 20
_TOO_HARMFUL: Final = 1.5
"""The most harm that a token may do for each token that it saves, as a multiple of the average of those that stay."""
_SAVINGS_LOST: Final = (0.25, 0.4)
"""The share of the savings that may always be given up, and the share that may if enough is left."""
_ENOUGH: Final = 0.06
"""As a share of the corpus's tokens."""


def harmful_tokens(job: Calibration) -> list[int]:
    """The ids of the tokens that change the answers most for the little that they save, the worst first.

    A passage's mistake is shared out among its new tokens in proportion to their harm, and a token's harm is the mean
    of its shares. Repeating both steps is expectation maximization. Each token starts with one average share.
    """
    met = job.mistakes.isfinite().nonzero()[:, 0].tolist()
    slots = [job.rows.slots(torch.tensor(job.passages[at].new.inputs)) for at in met]
    slots = [each[each >= 0] for each in slots]
    if not any(map(len, slots)):
        return []
    tokens, count = torch.cat(slots), len(job.rows.ids)
    passages = torch.arange(len(met)).repeat_interleave(torch.tensor(list(map(len, slots))))
    mistakes = job.mistakes[met].clamp(min=0)
    average = mistakes.sum() / len(tokens) + 1e-12
    harm = average.repeat(count)
    for _ in range(_ROUNDS):
        shares = harm[tokens] / torch.zeros(len(met)).index_add_(0, passages, harm[tokens])[passages]
        harm = torch.zeros(count).index_add_(0, tokens, mistakes[passages] * shares)
        harm = (harm + average) / (tokens.bincount(minlength=count) + 1)

    counts = torch.tensor([float(job.counts[token_id]) for token_id in job.rows.ids.tolist()])
    saved = torch.tensor([max(0.1, len(parts) - 1.0) for parts in job.parts])
    ratios, order = (harm / saved).sort(descending=True, stable=True)
    savings = (counts * saved)[order]
    harm_left, savings_left = (each.flip(0).cumsum(0).flip(0) for each in (ratios * savings, savings))
    total = float(savings.sum())
    least, most = (share * total for share in _SAVINGS_LOST)
    allowed = min(max(least, total - _ENOUGH * (job.counts.total() + total)), most)
    goes = (ratios * savings_left > _TOO_HARMFUL * harm_left) & (savings.cumsum(0) <= allowed)
    ids: list[int] = job.rows.ids[order[goes]].tolist()
    return ids
