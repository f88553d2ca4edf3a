"""`calibrate`: choosing the text, running a calibrator, and keeping its rows only if they are better."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING, Any, Final

import attrs

from lexigraft import InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import check_count, checked, warn
from lexigraft_scale import digest, fingerprint
from lexigraft_transformers.calibration import passages
from lexigraft_transformers.calibration.tasks import MEASURES, Task, fitted
from lexigraft_transformers.correspondence import Correspondence
from lexigraft_transformers.grafting.models import find_tables

if TYPE_CHECKING:
    from lexigraft_transformers.calibration.job import Calibration, Pair

_DEFAULT_WORK: Final = 6.5e12
"""Tokens times the weights that each one meets. It is about half an hour of one processor core."""
_FEWEST_TOKENS: Final = 48_000
_MOST_TOKENS: Final = 500_000
_MOST_PASSES: Final = 3
_HELD_OUT: Final = 24
_KEPT: Final = 64
_ENCODER_BYTES: Final = 80
_LEAST_POOL: Final = 10_000


@attrs.frozen(kw_only=True)
class CalibrationReport:
    """What `calibrate` did. The figures are of passages that it held out, and lower is better."""

    rows: int
    """How many tokens are new."""
    tokens: int = 0
    """How many tokens it trained on."""
    measure: str | None = None
    before: float | None = None
    """With the rows that it began with; None if there was nothing to train."""
    after: float | None = None
    """With the rows that the model has now."""

    def __str__(self) -> str:
        if self.before is None or self.after is None:
            return "no rows were trained"
        if not self.after < self.before:
            return "calibration did not improve the new rows on held-out text, so they are as they were"
        return (
            f"calibrated {self.rows:,} new rows on {self.tokens:,} tokens; "
            f"{self.measure} on held-out text went from {self.before:.4g} to {self.after:.4g}"
        )


@checked
def calibrate(
    model: object,
    old: Tokenizer,
    new: Tokenizer,
    texts: Iterable[str],
    *,
    tokens: int | None = None,
    keep: Iterable[str] | None = None,
    method: str | Callable[..., Any] = "distill",
    seed: int = 0,
    checkpoint: str | PathLike[str] | None = None,
    show_progress: bool = True,
) -> CalibrationReport:
    """Train the rows that `graft_model(model, old, new)` added, in place. Every other weight stays equal, bit for bit.

    The model runs on its own device and in its own precision. If the trained rows are no better on held-out passages,
    or if the run is interrupted, the model keeps the rows that it had.

    Args:
        texts: Documents of the kind that the new tokens were learned from. They are read once.
        tokens: How many tokens to train on. The default is 48,000, and up to 500,000 for a small model, which runs
            faster. It is never more than three passes over the texts.
        keep: Text on which the model must stay as good as it is. By default a causal model writes some itself.
        method: The name of a calibrator, or a function that takes a `Calibration` and returns the rows.
        checkpoint: A folder for the progress. The same call goes on from there, and clears it at the end.
    """
    options: dict[str, Any] = {"tokens": tokens, "keep": keep, "method": method, "seed": seed}
    with calibration(model, old, new, texts, **options, checkpoint=checkpoint, show_progress=show_progress) as report:
        return report


def distill(job: "Calibration") -> Any:
    """The default calibrator. It imports torch only when it runs, so that it can be listed without."""
    from lexigraft_transformers.calibration import distillation

    return distillation.distill(job)


@contextmanager
def calibration(
    model: Any,
    old: Tokenizer,
    new: Tokenizer,
    texts: Iterable[str],
    *,
    tokens: int | None,
    keep: Iterable[str] | None,
    method: str | Callable[..., Any],
    seed: int,
    checkpoint: str | PathLike[str] | None,
    show_progress: bool,
    needs_examples: bool = True,
) -> Iterator[CalibrationReport]:
    """Calibrate, and clear the checkpoint only once the block, which may save the result, has ended without error."""
    calibrator = checked_options(method, tokens, seed, new.registry)
    _check_is_grafted(model, new)
    parts = Correspondence(old, new).parts
    if not parts or tokens == 0:
        yield CalibrationReport(rows=len(parts))
        return
    tasks = [Task(model, new), Task(model, new, old)]

    import torch

    from lexigraft_transformers.calibration.job import Calibration, Pair
    from lexigraft_transformers.calibration.progress import Checkpoint
    from lexigraft_transformers.calibration.rows import NewRows
    from lexigraft_transformers.calibration.running import frozen

    budget = default_tokens(model) if tokens is None else tokens
    sample = passages.sample(texts, max(_LEAST_POOL, budget // 30), seed)
    usable = list(fitted(sample, tasks))
    pool = [Pair(*examples) for _, examples in usable]
    kept = [
        Pair(*examples) for _, examples in fitted(passages.sample(() if keep is None else keep, _KEPT, seed), tasks)
    ]
    useful = [at for at, pair in enumerate(pool) if not parts.keys().isdisjoint(pair.new.inputs + pair.new.labels)]
    if len(useful) < 2 and not needs_examples:
        warn(f"new tokens occur in {len(useful)} of the {len(pool)} passages, so their rows are not trained")
        yield CalibrationReport(rows=len(parts))
        return
    if len(useful) < 2:
        raise InvalidValueError(
            f"new tokens occur in {len(useful)} of the {len(pool)} passages of the texts, and calibration needs one "
            "to train on and one to judge by; give more of the text that the tokens were learned from"
        )
    held = useful[: max(1, min(_HELD_OUT, len(useful) // 10))]
    training = [pair for at, pair in enumerate(pool) if at not in held]
    if tasks[0].kind == "encoder":
        # A passage has one embedding to learn from, so short ones teach more for each token.
        pieces = [piece for at in useful[len(held) :] for piece in passages.cut(usable[at][0], _ENCODER_BYTES)]
        training = [Pair(*examples) for _, examples in fitted(pieces, tasks)]
    if tokens is None:
        tokens = min(budget, _MOST_PASSES * sum(pair.new.length for pair in training))

    rows = NewRows(model, new, sorted(parts))
    name = method if isinstance(method, str) else getattr(method, "__qualname__", "")
    facts = (fingerprint(old), fingerprint(new), digest([sample, kept]), tokens, name, seed, _digest_of(model, rows))
    job = Calibration(
        model=model,
        task=tasks[0],
        rows=rows,
        parts=[tasks[1].model_ids(parts[token_id]) for token_id in sorted(parts)],
        passages=training,
        kept=kept,
        tokens=tokens,
        seed=seed,
        checkpoint=Checkpoint(checkpoint, digest(facts)),
        show_progress=show_progress,
    )
    with frozen(model), torch.inference_mode(False), torch.enable_grad():
        before, after = _train_and_judge(job, calibrator, [pool[at] for at in held], tasks)
    report = CalibrationReport(
        rows=len(parts), tokens=tokens, measure=MEASURES[job.task.kind], before=before, after=after
    )
    if not after < before:
        warn(str(report))
    yield report
    job.checkpoint.discard()


def default_tokens(model: Any) -> int:
    """A small model gets more tokens, since each costs less."""
    head = model.get_output_embeddings()
    weights: int = model.num_parameters(exclude_embeddings=True)
    if head is not None and head.weight is model.get_input_embeddings().weight:
        weights += head.weight.numel()
    return min(max(_FEWEST_TOKENS, int(_DEFAULT_WORK / max(1, weights))), _MOST_TOKENS)


def checked_options(
    method: str | Callable[..., Any], tokens: int | None, seed: int, registry: Registry
) -> Callable[..., Any]:
    """Refuse a bad option. Returns the calibrator."""
    check_count("seed", seed)
    if tokens is not None:
        check_count("tokens", tokens)
    if seed >= 2**63:
        raise InvalidValueError(f"seed must be less than 2**63, not {seed}")
    calibrator: Callable[..., Any] = registry.get("calibrator", method) if isinstance(method, str) else method
    return calibrator


def _check_is_grafted(model: Any, new: Tokenizer) -> None:
    try:
        find_tables(model, new)
    except InvalidValueError as error:
        raise InvalidValueError(f"{error}; calibrate takes the model after graft_model(model, old, new)") from None


def _train_and_judge(
    job: "Calibration", calibrator: Callable[..., Any], held: Sequence["Pair"], tasks: Sequence[Task]
) -> tuple[float, float]:
    """The held-out figure before and after. Unless the trained rows are better, the first ones are put back."""
    import torch

    from lexigraft_transformers.calibration.own_text import own_text
    from lexigraft_transformers.calibration.running import bits_per_byte, cosine_distance, embeddings

    model, kind, best = job.model, job.task.kind, job.rows.read()
    wanted = embeddings(model, [pair.old for pair in held]) if kind == "encoder" else None

    def judge() -> float:
        examples = [pair.new for pair in held]
        if wanted is None:
            return bits_per_byte(model, kind, examples)
        return float(cosine_distance(embeddings(model, examples), wanted))

    before = job.checkpoint.once("before", judge)
    if not job.kept and kind == "causal":
        job = attrs.evolve(job, kept=own_text(job, tasks))
    try:
        torch.manual_seed(job.seed)
        job.rows.write(calibrator(job))
        if not (after := judge()) < before:
            return before, before
        best = job.rows.read()
        return before, after
    finally:
        job.rows.write(best)


def _digest_of(model: Any, rows: Any) -> str:
    """Of the new rows and of a sample of every other weight, which tells two fine-tuned models apart."""
    total = hashlib.sha256(str(model.dtype).encode())
    samples = [each.detach().flatten()[:: each.numel() // 256 + 1] for each in model.parameters() if not each.is_meta]
    for tensor in (*rows.read().values(), *samples):
        total.update(tensor.float().cpu().numpy().tobytes())
    return total.hexdigest()
