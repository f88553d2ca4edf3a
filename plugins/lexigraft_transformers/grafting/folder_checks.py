"""Checking a grafted folder with transformers, where that is installed."""

from pathlib import Path
from typing import Any

from lexigraft import FileError, InvalidValueError
from lexigraft.plugin import counted
from lexigraft_transformers.grafting import folders
from lexigraft_transformers.grafting.architecture import check_fit, quietly, skeleton
from lexigraft_transformers.grafting.loaders import reason_of
from lexigraft_transformers.grafting.model_classes import class_and_config
from lexigraft_transformers.grafting.plan import GraftPlan
from lexigraft_transformers.grafting.report import GraftReport
from lexigraft_transformers.grafting.sample_texts import is_kept, kept_texts
from lexigraft_transformers.grafting.tables import Shapes
from lexigraft_transformers.grafting.verification import Probe

__all__ = ["check_architecture", "check_outputs", "check_sentence_model", "class_and_config", "require_torch"]


def _has_torch() -> bool:
    try:
        import torch  # noqa: F401
        import transformers  # noqa: F401
    except ImportError:
        return False
    return True


def require_torch() -> None:
    if not _has_torch():
        raise InvalidValueError("verifying runs the model; install what that needs: pip install torch transformers")


def check_architecture(source: Path, grafted: Path, before: Shapes, after: Shapes, report: GraftReport) -> None:
    """Confirm that the tensors fit the model that the new config describes. No weights are loaded."""
    subject = "that the tensors fit the architecture"
    if not _has_torch():
        report.not_checked.append(f"{subject}, which needs torch and transformers")
        return
    try:
        old_model = skeleton(*class_and_config(source), {})
    except Exception as error:  # each architecture has its own errors
        report.not_checked.append(f"{subject}, which this transformers cannot build ({type(error).__name__})")
        return
    try:
        new_model = skeleton(*class_and_config(grafted), {})
    except Exception as error:
        raise FileError(f"{source}: transformers would refuse the grafted config: {error}") from error
    try:
        check_fit(before, after, old_model, new_model)
    except InvalidValueError as error:
        raise FileError(f"{source}: {error}") from None
    changed = sum(before[tensor] != shape for tensor, shape in after.items())
    report.checked.append(f"the tensors fit {type(new_model).__name__}, with {counted(changed, 'table')} resized")


def check_outputs(source: Path, grafted: Path, plan: GraftPlan, report: GraftReport) -> None:
    """Load the old model and then the new one, and compare them on kept tokens."""
    probe = Probe(_load(source, f"{source}: the model cannot be verified, because it does not load"), plan)
    if not probe.ran:
        raise FileError(f"{source}: the model cannot be verified, because it does not run on token ids alone")
    report.checked.append(probe.compare(_load(grafted, f"{source}: the grafted model would not load")))


def check_sentence_model(source: Path, grafted: Path, plan: GraftPlan, report: GraftReport) -> None:
    """Give the same texts to both folders in sentence-transformers, with their pooling and their prompts."""
    if not (source / "modules.json").is_file() or not (texts := kept_texts(plan.tokens)):
        return
    kind = folders.read_json(source / "config_sentence_transformers.json").get("model_type", "SentenceTransformer")
    try:
        before, *_ = _embedded(kind, source, texts)
    except Exception as error:  # it may be missing, and each module has its own errors
        report.not_checked.append(f"sentence-transformers, which does not run the old folder ({reason_of(error)})")
        return
    try:
        after, prompt, dimension = _embedded(kind, grafted, texts)
    except Exception as error:
        raise FileError(f"{source}: sentence-transformers would not run the new folder: {error}") from error
    if dimension not in (None, after.shape[-1]):
        raise FileError(f"{source}: {kind} would give {after.shape[-1]} dimensions, and say that it has {dimension}")
    if prompt and not is_kept(plan.tokens, f"{prompt}{texts[0]}"):
        report.not_checked.append("sentence-transformers, whose default prompt has other tokens now")
        return
    if kind == "SparseEncoder" and before.shape[-1] in plan.sizes.values():
        kept = {old_id: at for old_id, at in plan.unchanged.items() if old_id < before.shape[-1]}
        before, after = before[:, list(kept)], after[:, list(kept.values())]
    if not (difference := float((after - before).abs().max())) <= 0.01 * float(before.abs().max()):
        raise FileError(f"{source}: on text whose tokens were kept, {kind} would differ by {difference:.3g}")
    subject = f"{counted(len(texts), 'text')} of kept tokens"
    report.checked.append(f"{kind} gives the same results for {subject} (largest difference {difference:.1g})")


def _embedded(kind: str, folder: Path, texts: list[str]) -> tuple[Any, str | None, int | None]:
    """The results for some texts, the prompt that came before them, and the dimension that the model states."""
    import sentence_transformers

    with quietly():
        model = getattr(sentence_transformers, kind)(str(folder), device="cpu", local_files_only=True)
        options = {"convert_to_tensor": True, "show_progress_bar": False}
        if kind == "CrossEncoder":
            return model.predict([(text, text) for text in texts], **options).float(), None, None
        stated = getattr(model, "get_embedding_dimension", None) or model.get_sentence_embedding_dimension
        dimension = stated()
        vectors = model.encode(texts, **options).to_dense().float()
        return vectors, model.prompts.get(model.default_prompt_name), dimension


def _load(folder: Path, failure: str) -> Any:
    try:
        model_class, config = class_and_config(folder)
        import torch

        with quietly(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # for a part that the checkpoint lacks, such as a pooler
            return model_class.from_pretrained(folder, config=config, dtype="auto")
    except Exception as error:
        raise FileError(f"{failure}: {error}") from error
