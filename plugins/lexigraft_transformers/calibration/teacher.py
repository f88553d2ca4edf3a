"""What the model computed before its graft, carried over to the positions of the new tokenization."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Final, NamedTuple

import attrs
import torch
from torch.nn import functional

from lexigraft_transformers.calibration.job import Calibration, Pair
from lexigraft_transformers.calibration.rows import Values, widened
from lexigraft_transformers.calibration.running import run
from lexigraft_transformers.calibration.tasks import IGNORED, Example

Lesson = dict[str, torch.Tensor]
"""What the teacher computed for a batch.

With a head: `known`, which of the batch's labels start where an old token started; and for each of those, `states`
that went into the head, `old_total`, the logsumexp of the old tokens' logits, and `labels`.
With an encoder: `encoded`, a state for each input, and `pooled`, the mean state of each example.
"""

_TOLERANCE: Final = 0.05


@attrs.frozen
class Head:
    """A model's last step, from states to logits, so that it can be repeated on stored states."""

    weight: str
    bias: str | None
    scale: float
    cap: float | None
    """Some models squash their logits to lie within this."""

    def logits(self, states: torch.Tensor, tables: Values) -> torch.Tensor:
        weight, bias = tables[self.weight], None if self.bias is None else tables[self.bias]
        logits = widened(functional.linear(states.to(weight), weight, bias)) * self.scale
        return logits if self.cap is None else torch.tanh(logits / self.cap) * self.cap


def find_head(job: Calibration) -> Head | None:
    """None if the model has no head, or if its logits are not what a `Head` would give."""
    if job.task.kind == "encoder":
        return None
    with torch.no_grad(), job.rows.watching({}) as calls:
        outputs = run(job.model, job.task.kind, [job.passages[0].old])
    if len(calls) != 1 or calls[0].states.shape[:-1] != outputs.scored.shape:
        return None
    call, wanted = calls[0], outputs.logits
    states = call.states[outputs.scored]
    raw = Head(call.weight, call.bias, 1.0, None).logits(states, job.rows.tables)
    if raw.shape != wanted.shape:
        return None
    cap = getattr(job.model.config.get_text_config(), "final_logit_softcapping", None)
    scale = 1.0 if cap else float((wanted / raw).nanmedian())
    head = Head(call.weight, call.bias, scale, cap)
    error = (head.logits(states, job.rows.tables).softmax(-1) - wanted.softmax(-1)).abs().sum(-1).mean()
    return head if scale > 0 and error < _TOLERANCE else None


class Teacher:
    """The grafted model on the old tokenization. The new tokens' logits are left out, so it is the old model."""

    def __init__(self, job: Calibration) -> None:
        self._job, self._first_rows = job, job.rows.read()
        self.head = find_head(job)

    def lesson(self, pairs: Sequence[Pair]) -> Lesson:
        job, lesson = self._job, {}
        with torch.no_grad(), job.rows.watching(self._first_rows) as calls:
            outputs = run(job.model, job.task.kind, [pair.old for pair in pairs])
        if outputs.states:
            shares = [_overlaps(pair.new.spans, pair.old.spans).to(outputs.states[0]) for pair in pairs]
            lesson["encoded"] = torch.cat(
                [share @ states for share, states in zip(shares, outputs.states, strict=True)]
            )
            lesson["pooled"] = torch.stack([states.mean(0) for states in outputs.states])
        if self.head is not None:
            places = torch.tensor(list(_places(pairs)), device=outputs.logits.device)
            known = places >= 0
            labels = [label for pair in pairs for label in pair.new.labels if label != IGNORED]
            old_logits = outputs.logits.index_fill(1, job.rows.ids.to(places), -torch.inf)
            lesson["known"], lesson["labels"] = known, torch.tensor(labels).to(places)[known]
            lesson["states"] = calls[0].states[outputs.scored][places[known]]
            lesson["old_total"] = old_logits.logsumexp(1)[places[known]]
        return lesson


class States(NamedTuple):
    """Stored inputs of the head, with all else that a loss on the new output rows needs."""

    states: torch.Tensor
    old_total: torch.Tensor
    labels: torch.Tensor

    @classmethod
    def of(cls, lessons: Sequence[Lesson]) -> "States":
        return cls(*(torch.cat([lesson[name] for lesson in lessons]) for name in cls._fields))

    def sample(self, count: int, generator: torch.Generator) -> "States":
        at = torch.randint(len(self.labels), (count,), generator=generator)
        return States(widened(self.states[at]), self.old_total[at], self.labels[at])

    def log_shares(self, head: Head, values: Values) -> torch.Tensor:
        """Log probabilities: first that of all the old tokens together, then that of each new token."""
        return torch.cat([self.old_total[:, None], head.logits(self.states, values)], 1).log_softmax(1)


def _places(pairs: Sequence[Pair]) -> Iterator[int]:
    """For each new label of a batch, the number of the old label that starts at the same character, or -1."""
    before = 0
    for pair in pairs:
        old = {key: before + at for at, key in enumerate(_numbered(_starts(pair.old)))}
        yield from (old.get(key, -1) for key in _numbered(_starts(pair.new)))
        before += len(old)


def _starts(example: Example) -> list[int]:
    return [start for start, label in zip(example.starts, example.labels, strict=True) if label != IGNORED]


def _numbered(places: Iterable[object]) -> Iterator[tuple[object, int]]:
    """The bytes of one character have one place, and so have all special tokens. Their turn tells them apart."""
    seen: Counter[object] = Counter()
    for place in places:
        seen[place] += 1
        yield place, seen[place]


def _overlaps(new: Sequence[tuple[int, int]], old: Sequence[tuple[int, int]]) -> torch.Tensor:
    """A row for each new token: 1 for the same old token if there is one, or else for those that it overlaps."""
    a, b = torch.tensor(new)[:, None], torch.tensor(old)[None]
    shares = (torch.minimum(a[..., 1], b[..., 1]) > torch.maximum(a[..., 0], b[..., 0])).float()
    places = {key: at for at, key in enumerate(_numbered(old))}
    for at, key in enumerate(_numbered(new)):
        if key in places:
            shares[at] = 0
            shares[at, places[key]] = 1
    return shares
