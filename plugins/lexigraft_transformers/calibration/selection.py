"""Choosing the passages to train on and to judge by, and the tokens whose rows are trained one by one."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from random import Random
from typing import Final, Literal, NamedTuple

from lexigraft import InvalidValueError
from lexigraft_transformers.calibration import costs, passages
from lexigraft_transformers.calibration.job import Pair
from lexigraft_transformers.calibration.tasks import IGNORED, LANGUAGE_MODELS, Task, fitted

Origin = Literal["texts", "terms", "tokenizer"]
"""Where the new tokens come from. Those of a list of terms or of another tokenizer need not stand in the texts."""

_HELD_OUT: Final = 16
_POOL: Final = (10_000, 80_000)
"""The fewest and the most passages to choose from, if the texts have them."""
_FEW: Final = 4
_CARRIER_BYTES: Final = 100
_NOTICEABLE_GAIN: Final = 0.1
_TASK_BYTES: Final = 80
"""A task model gives one answer for a passage, so short ones teach more for each token."""


class Selection(NamedTuple):
    training: list[Pair]
    held_out: list[Pair]
    counts: Counter[int]
    frequent: list[int]
    rare: list[int]


def sample_for(task: Task, texts: Iterable[str], count: int, seed: int) -> list[str]:
    """Passages of the size that suits the kind of model."""
    size = passages.PASSAGE_BYTES if task.kind in LANGUAGE_MODELS else _TASK_BYTES
    cutter = passages.for_causal_model(task.tokenizer) if task.kind == "causal" else partial(passages.cut, size=size)
    return passages.sample(texts, count, seed, cutter)


def pairs_of(texts: Sequence[str], tasks: Sequence[Task]) -> list[Pair]:
    """`tasks` are those of the student and of the teacher."""
    return [Pair(*examples) for _, examples in fitted(texts, tasks, vary_start=True)]


def select(
    texts: Iterable[str], tasks: Sequence[Task], new_ids: Collection[int], budget: int, seed: int, origin: Origin
) -> Selection:
    are_learned, most = origin == "texts", costs.MOST_TRAINED_ROWS
    count = budget // (20 if tasks[0].kind in LANGUAGE_MODELS else 5)
    sample = sample_for(tasks[0], texts, min(max(_POOL[0], count), _POOL[1]), seed)
    pool = pairs_of(sample, tasks)
    counts = Counter(token_id for pair in pool for token_id in pair.new.inputs)
    by_count = sorted(new_ids, key=lambda token_id: (-counts[token_id], token_id))
    if origin == "tokenizer" and len(new_ids) > most:  # most are of other scripts and fields, and not worth a step
        most = min(most, max(most // 8, sum(counts[token_id] >= _FEW for token_id in new_ids)))
    frequent, rare = sorted(by_count[:most]), sorted(by_count[most:])
    if pool and not are_learned:
        pool += _planted([each for each in frequent if counts[each] < _FEW], sample, tasks, seed, budget // 5)
    new = set(new_ids)
    useful = [at for at, pair in enumerate(pool) if not new.isdisjoint(pair.new.inputs + pair.new.labels)]
    if len(useful) < 2 and (are_learned or len(pool) < 2):
        raise InvalidValueError(
            f"new tokens occur in {len(useful)} of the {len(pool)} passages of the texts, and calibration needs one "
            "to train on and one to judge by; give more of the text that the tokens were learned from"
        )
    useful = useful if len(useful) > 1 else list(range(len(pool)))
    held = useful[: max(1, min(_HELD_OUT, len(useful) // 10))]
    training = [pair for at, pair in enumerate(pool) if at not in held]
    return Selection(training, [pool[at] for at in held], counts, frequent, rare)


def taking_over(pairs: Sequence[Pair], kept: Mapping[int, int]) -> list[int]:
    """The kept tokens that now also stand where a lost token did, as a line break does for one with its indentation.

    `kept` has the old id of each, and the teacher reads in those ids.
    """
    before = Counter(token_id for pair in pairs for token_id in pair.old.inputs)
    after = Counter(token_id for pair in pairs for token_id in pair.new.inputs)
    gains = Counter({new: after[new] - before[old] for new, old in kept.items()})
    most = gains.most_common(costs.MOST_TRAINED_ROWS // 2)
    return sorted(at for at, gain in most if gain >= max(_FEW, _NOTICEABLE_GAIN * before[kept[at]]))


def _planted(ids: Sequence[int], sample: Sequence[str], tasks: Sequence[Task], seed: int, budget: int) -> list[Pair]:
    """Passages into which the text of a token is put, for tokens that the corpus seldom has.

    They teach the model to read the token. It is not to expect it there, so the token is not a label.
    """
    rng, pairs = Random(seed), []
    for token_id in [*ids] * max(_FEW, budget // (_CARRIER_BYTES * max(1, len(ids)))):
        words = next(passages.cut(rng.choice(sample), _CARRIER_BYTES)).split(" ")
        words.insert(rng.randint(1, max(1, len(words) // 2)), tasks[0].tokenizer.decode([token_id]).strip())
        for _, (new, old) in fitted([" ".join(words)], tasks) if budget > 0 else ():
            labels = [IGNORED if label == token_id else label for label in new.labels]
            if token_id in new.inputs and tasks[0].can_use(new := new._replace(labels=labels)):
                pairs.append(Pair(new, old))
                budget -= new.length
    return pairs
