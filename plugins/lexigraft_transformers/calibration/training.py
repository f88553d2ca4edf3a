"""Running a calibrator, and keeping its rows only if they are better."""

import hashlib
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from os import PathLike
from typing import Any, Final, NamedTuple

import attrs
import torch

from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import warn
from lexigraft_scale import digest, fingerprint
from lexigraft_transformers.calibration import answers, costs
from lexigraft_transformers.calibration.job import Calibration, OldModel, Pair
from lexigraft_transformers.calibration.own_text import own_text
from lexigraft_transformers.calibration.progress import Checkpoint
from lexigraft_transformers.calibration.rare_rows import RareRows
from lexigraft_transformers.calibration.report import CalibrationReport
from lexigraft_transformers.calibration.rows import NewRows
from lexigraft_transformers.calibration.running import Runner
from lexigraft_transformers.calibration.schedule import tokens_in
from lexigraft_transformers.calibration.screening import harmful_tokens
from lexigraft_transformers.calibration.selection import Origin, pairs_of, sample_for, select, taking_over
from lexigraft_transformers.calibration.tasks import LANGUAGE_MODELS, MEASURES, Task
from lexigraft_transformers.correspondence import Correspondence, embedding_map

_CHECKPOINT_VERSION: Final = 3
_LONGEST: Final = 400
"""The most tokens of a passage to train on, which bounds the memory for gradients."""
_KEPT: Final = 64


class Settings(NamedTuple):
    """The options of `calibrate`, and those that only `adapt` gives."""

    tokens: int | None
    method: str | Callable[..., Any]
    seed: int
    checkpoint: str | PathLike[str] | None
    show_progress: bool
    teacher: Any = None
    """The model as it was before the graft. Without it, the grafted model is its own teacher."""
    tuned: Sequence[torch.Tensor] = ()
    origin: Origin = "texts"


class Trained(NamedTuple):
    report: CalibrationReport
    harmful_ids: Sequence[int] = ()
    """The new tokens that a task model would be better without."""
    kept_ids: Sequence[int] = ()
    """The kept tokens whose rows were tuned."""
    discard_checkpoint: Callable[[], None] = lambda: None


def train_rows(
    runner: Runner, old: Tokenizer, new: Tokenizer, texts: Iterable[str], keep: Iterable[str], settings: Settings
) -> Trained:
    """Calibrate a grafted model. The caller discards the checkpoint once the result is safe."""
    correspondence = Correspondence(old, new)
    parts = correspondence.parts
    try:
        all_rows = NewRows(runner.model, new, sorted(parts))
    except InvalidValueError as error:
        raise InvalidValueError(f"{error}; calibrate takes the model after graft_model(model, old, new)") from None
    if not parts or settings.tokens == 0:
        return Trained(CalibrationReport(rows=len(parts)))
    task = Task(runner.model, runner.kind, new)
    task.longest = min(task.longest, _LONGEST)
    teacher = _old_model(runner, all_rows, correspondence, settings.teacher)
    size, on_gpu = costs.ModelSize.of(runner.model), runner.device.type != "cpu"
    doubled = bool(settings.tuned) or task.kind not in LANGUAGE_MODELS
    budget = settings.tokens or costs.default_tokens(size, on_gpu=on_gpu, doubled=doubled)
    tasks, seed = [task, teacher.task], settings.seed
    training, held_out, counts, frequent, rare = select(texts, tasks, parts, budget, seed, settings.origin)
    kept_ids = taking_over(training, correspondence.kept) if settings.tuned else []
    all_rows = NewRows(runner.model, new, [*parts, *kept_ids])
    kept = pairs_of(sample_for(task, keep, _KEPT, seed), tasks)
    tokens = settings.tokens or min(budget, costs.MOST_PASSES * tokens_in(training, "new"))
    rows = NewRows(runner.model, new, frequent + kept_ids) if rare else all_rows
    name = settings.method if isinstance(settings.method, str) else getattr(settings.method, "__qualname__", "")
    text = [pair.new.inputs for pair in (*training, *held_out, *kept)]
    facts = (fingerprint(old), fingerprint(new), text, tokens, name, seed, _digest_of(runner, all_rows))
    job = Calibration(
        runner=runner,
        task=task,
        rows=rows,
        old=teacher,
        parts=[teacher.task.model_ids(parts[at]) for at in frequent] + [[correspondence.kept[at]] for at in kept_ids],
        kept_rows=len(kept_ids),
        passages=training,
        counts=counts,
        kept=kept,
        tokens=tokens,
        seed=settings.seed,
        checkpoint=Checkpoint(settings.checkpoint, digest([_CHECKPOINT_VERSION, *facts])),
        show_progress=settings.show_progress,
        tuned=list(settings.tuned),
        mistakes=torch.full((len(training),), torch.nan),
    )
    if job.checkpoint.is_afresh and job.show_progress:
        print(
            f"{settings.checkpoint}: it was saved for other inputs, or by another version; starting afresh",
            file=sys.stderr,
        )

    def train() -> None:
        nonlocal job
        if task.kind == "causal":
            written = job.checkpoint.once("own-text", partial(own_text, job))
            job = attrs.evolve(job, kept=kept + pairs_of(written, tasks))
        rare_parts = [teacher.task.model_ids(parts[token_id]) for token_id in rare]
        others = RareRows(job.of_new_tokens(), NewRows(runner.model, new, rare), rare_parts) if rare else None
        if others:
            others.quieten()
        method = settings.method
        torch.manual_seed(job.seed)
        rows.write((new.registry.get("calibrator", method) if isinstance(method, str) else method)(job))
        if others:
            others.extrapolate()

    with runner.frozen(), teacher.runner.frozen(), torch.inference_mode(False), torch.enable_grad():
        before, after = _keep_if_better(train, _judge(job, held_out), job, all_rows)
    if rows.has_had_gradient is False:
        job.skipped.append("The input rows learned nothing, as the model passes no gradient back to its inputs.")
    report = CalibrationReport(
        rows=len(parts),
        tokens=tokens,
        measure=MEASURES[task.kind],
        before=before,
        after=after,
        skipped=tuple(job.skipped),
    )
    if not after < before:
        warn(str(report))
    return Trained(report, harmful_tokens(job), kept_ids, job.checkpoint.discard)


def _old_model(runner: Runner, rows: NewRows, tokens: Correspondence, twin: Any) -> OldModel:
    old, new = tokens.old.tokenizer, tokens.new.tokenizer
    if twin is None:
        return OldModel(runner, Task(runner.model, runner.kind, new, old), rows, torch.arange(rows.outputs))
    rows = NewRows(twin, old, [])
    successors = torch.full((rows.outputs,), -1)
    firsts = [tokens.moved.get(at, (ids or [-1])[0]) for at, ids in enumerate(embedding_map(new, old)[: rows.outputs])]
    successors[: len(firsts)] = torch.tensor(firsts)
    return OldModel(Runner(twin, runner.pooling), Task(twin, runner.kind, old), rows, successors)


def _judge(job: Calibration, held: Sequence[Pair]) -> Callable[[], float]:
    """Gives the model's figure on held-out passages."""
    examples, kind = [pair.new for pair in held], job.task.kind
    if kind in LANGUAGE_MODELS:
        size = max(1, sum(example.size for example in examples))
        return lambda: sum(float(nats.sum()) for nats, _ in job.runner.score(examples)) / math.log(2) / size
    wanted = job.old.runner.answer([pair.old for pair in held])
    return lambda: (
        sum(map(float, map(partial(answers.distance, kind), job.runner.answer(examples), wanted))) / len(held)
    )


def _keep_if_better(
    train: Callable[[], None], judge: Callable[[], float], job: Calibration, rows: NewRows
) -> tuple[float, float]:
    """The held-out figure before and after. Unless training ends and makes it better, all is put back as it was."""
    first, tuned = rows.read(), [each.detach().clone() for each in job.tuned]
    before, after = job.checkpoint.once("before", judge), math.nan
    try:
        train()
        after = judge()
    finally:
        if not after < before:
            rows.write(first)
            for parameter, value in zip(job.tuned, tuned, strict=True):
                parameter.detach().copy_(value)
    return before, after if after < before else before


def _digest_of(runner: Runner, rows: NewRows) -> str:
    """Of the configs, the new rows and a sample of every other weight, which tells two fine-tuned models apart."""
    model = runner.model
    configs = [each.to_dict() for each in (model.config, getattr(model, "generation_config", None)) if each is not None]
    total = hashlib.sha256(ascii([model.dtype, [each | {"_name_or_path": ""} for each in configs]]).encode())
    samples = [each.detach().flatten()[:: each.numel() // 256 + 1] for each in model.parameters() if not each.is_meta]
    if runner.pooling is not None:
        width = model.get_input_embeddings().weight.shape[1]
        width = getattr(model.config.get_text_config(), "hidden_size", width)
        samples.append(runner.pooling(torch.arange(3.0 * width, device=runner.device).sin().reshape(3, width)).detach())
    for tensor in (*rows.read().values(), *samples):
        total.update(tensor.float().cpu().numpy().tobytes())
    return total.hexdigest()
