"""What the model computed before its graft, carried over to the positions of the new tokenization."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Final, NamedTuple

import attrs
import torch
from torch.nn import functional

from lexigraft_transformers.calibration.job import Calibration, Pair
from lexigraft_transformers.calibration.rows import Values, widened
from lexigraft_transformers.calibration.running import release_memory
from lexigraft_transformers.calibration.schedule import tokens_in
from lexigraft_transformers.calibration.tasks import IGNORED, LANGUAGE_MODELS, Example

Lesson = dict[str, Any]
"""What the teacher computed for a batch.

With a head: `known`, which of the batch's labels start where an old token started; and for each of those, `states`
that went into the head, `old_total`, the logsumexp of the old tokens' logits, and `labels`.
With an encoder: `encoded`, a state for each input. With a task model: `answers`, one for each example.
"""

_TOLERANCE: Final = 0.05
_BATCHES_IN_A_FILE: Final = 16


@attrs.frozen
class Head:
    """A model's last step, from states to logits, so that it can be repeated on stored states."""

    weight: str
    biases: tuple[str, ...]
    scale: float
    cap: float | None
    """Some models squash their logits to lie within this."""

    def logits(self, states: torch.Tensor, tables: Values) -> torch.Tensor:
        logits = widened(functional.linear(states.to(tables[self.weight]), tables[self.weight]))
        for name in self.biases:
            logits = logits + tables[name].flatten().to(logits)
        logits = logits if self.scale == 1 else logits * self.scale
        return logits if self.cap is None else torch.tanh(logits / self.cap) * self.cap


def find_head(job: Calibration) -> Head | None:
    """None if the model has no head, or if its logits are not what a `Head` would give."""
    if job.task.kind not in LANGUAGE_MODELS:
        return None
    # A model may hold a bias that it does not use. With other values in each, the logits show which ones count.
    first = job.rows.read()
    marked = {name: first[name] + 2 + number for number, name in enumerate(job.rows.biases)}
    try:
        with torch.no_grad(), job.rows.watching(marked) as calls:
            outputs = job.runner.run([job.passages[0].new])
        if len(calls) != 1 or calls[0].states.shape[:-1] != outputs.scored.shape:
            return None
        states, wanted = calls[0].states[outputs.scored.to(calls[0].states.device)], outputs.logits
        cap = getattr(job.model.config.get_text_config(), "final_logit_softcapping", None)
        for biases in [tuple(marked), *((name,) for name in marked), ()]:
            raw = Head(calls[0].weight, biases, 1.0, None).logits(states, job.rows.tables).to(wanted)
            if raw.shape == wanted.shape:
                head = Head(calls[0].weight, biases, 1.0 if cap else float((wanted / raw).nanmedian()), cap)
                found = head.logits(states, job.rows.tables).to(wanted)
                error = (found.softmax(-1) - wanted.softmax(-1)).abs().sum(-1).mean()
                if head.scale > 0 and error < _TOLERANCE and (found - wanted)[:, job.rows.ids].mean().abs() < 0.5:
                    return head
        return None
    finally:
        job.rows.write(first)


class Teacher:
    """The old model, reading the old tokenization."""

    def __init__(self, job: Calibration) -> None:
        self._job, self._first_rows = job, job.old.rows.read()
        self.head = find_head(job)

    def lesson(self, pairs: Sequence[Pair]) -> Lesson:
        old = self._job.old
        with torch.no_grad(), old.rows.watching(self._first_rows) as calls:
            outputs = old.runner.run([pair.old for pair in pairs])
        lesson: Lesson = {"answers": list(outputs.answers)}
        if outputs.states:
            shares = [_overlaps(pair.new.spans, pair.old.spans).to(outputs.states[0]) for pair in pairs]
            lesson["encoded"] = torch.cat([share @ each for share, each in zip(shares, outputs.states, strict=True)])
        if self.head is not None:
            states = calls[0].states
            places = torch.tensor(list(_places(pairs)), device=states.device)
            known = places >= 0
            labels = [label for pair in pairs for label in pair.new.labels if label != IGNORED]
            old_logits = outputs.logits.to(states.device).index_fill_(1, old.rows.ids.to(places), -torch.inf)
            lesson["known"], lesson["labels"] = known, torch.tensor(labels).to(places)[known]
            lesson["states"] = states[outputs.scored.to(states.device)][places[known]]
            lesson["old_total"] = old_logits.logsumexp(1)[places[known]]
        return lesson

    def lessons(self, name: str, batches: Sequence[Sequence[Pair]], advance: Callable[[float], None]) -> list[Lesson]:
        """The lessons of many batches, which are kept in the checkpoint under a name."""

        def learn(group: Sequence[Sequence[Pair]]) -> list[Lesson]:
            lessons = [self.lesson(batch) for batch in group]
            advance(sum(tokens_in(batch, "old") for batch in group))
            release_memory()
            return lessons

        job, lessons = self._job, []
        device = job.old.rows.tables[self.head.weight].device if self.head else job.device
        for at in range(0, len(batches), _BATCHES_IN_A_FILE):
            group = batches[at : at + _BATCHES_IN_A_FILE]
            if job.checkpoint.has(f"{name}-{at}"):
                advance(-sum(tokens_in(batch, "old") for batch in group))
            lessons += job.checkpoint.once(f"{name}-{at}", partial(learn, group), device)
        return lessons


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
    """For each new label of a batch, the number of the old label that starts at the same byte, or -1.

    So two tokenizations of any kind are compared wherever both have read the same text.
    """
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
    same = [(at, places[key]) for at, key in enumerate(_numbered(new)) if key in places]
    rows, columns = [at for at, _ in same], [at for _, at in same]
    shares[rows] = 0
    shares[rows, columns] = 1
    return shares
