"""Checking a grafted folder with transformers, where that is installed."""

from pathlib import Path
from typing import Any

from lexigraft import FileError, InvalidValueError
from lexigraft.plugin import counted
from lexigraft_transformers.grafting.architecture import check_fit, quietly, skeleton
from lexigraft_transformers.grafting.plan import GraftPlan
from lexigraft_transformers.grafting.report import GraftReport
from lexigraft_transformers.grafting.tables import Shapes
from lexigraft_transformers.grafting.verification import Probe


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


def class_and_config(folder: Path) -> tuple[Any, Any]:
    """Only classes of transformers itself: a graft never runs code that came with a model."""
    import transformers

    with quietly():
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        named = getattr(transformers, (config.architectures or [""])[0], None)
        found = named or transformers.MODEL_MAPPING[type(config)]
    return found[0] if isinstance(found, tuple) else found, config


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


def _load(folder: Path, failure: str) -> Any:
    try:
        model_class, config = class_and_config(folder)
        import torch

        with quietly(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # for a part that the checkpoint lacks, such as a pooler
            return model_class.from_pretrained(folder, config=config, dtype="auto")
    except Exception as error:
        raise FileError(f"{failure}: {error}") from error
