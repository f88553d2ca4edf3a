"""From a changed tokenizer to a working transformers model."""

from typing import TYPE_CHECKING

from lexigraft.plugin import hookimpl, lazy_names

if TYPE_CHECKING:
    from lexigraft_transformers.adaptation.command import adapt
    from lexigraft_transformers.adaptation.report import AdaptationReport
    from lexigraft_transformers.backend.switching import use_lexigraft
    from lexigraft_transformers.calibration.calibrating import CalibrationReport, calibrate
    from lexigraft_transformers.grafting.checkpoints import graft_checkpoint
    from lexigraft_transformers.grafting.command import graft
    from lexigraft_transformers.grafting.models import fit_tokenizer, graft_model
    from lexigraft_transformers.grafting.report import GraftReport

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = ("lexigraft_scale",)

__all__ = [
    "AdaptationReport",
    "CalibrationReport",
    "GraftReport",
    "adapt",
    "calibrate",
    "fit_tokenizer",
    "graft",
    "graft_checkpoint",
    "graft_model",
    "use_lexigraft",
]
__getattr__ = lazy_names(
    __name__,
    {
        "AdaptationReport": "adaptation.report",
        "Calibration": "calibration.job",  # it imports torch, so `import *` leaves it out
        "CalibrationReport": "calibration.calibrating",
        "adapt": "adaptation.command",
        "calibrate": "calibration.calibrating",
        "GraftReport": "grafting.report",
        "fit_tokenizer": "grafting.models",
        "graft": "grafting.command",
        "graft_checkpoint": "grafting.checkpoints",
        "graft_model": "grafting.models",
        "use_lexigraft": "backend.switching",
    }
    # Only pickles name these.
    | {"Backend": "backend.shim", **dict.fromkeys(("Change", "Figures", "Sample"), "adaptation.report")},
)


@hookimpl
def lexigraft_names() -> dict[str, str]:
    return {
        "embedding_map": "lexigraft_transformers.correspondence:embedding_map",
        "graft_checkpoint": "lexigraft_transformers:graft_checkpoint",
        "graft_embeddings": "lexigraft_transformers.embeddings:graft_embeddings",
        "graft_model": "lexigraft_transformers:graft_model",
    }


@hookimpl
def lexigraft_operations() -> dict[str, str]:
    return {
        "adapt": "lexigraft_transformers.adaptation.command:ADAPT",
        "graft": "lexigraft_transformers.grafting.command:GRAFT",
    }


@hookimpl
def lexigraft_initializers() -> dict[str, str]:
    names = ("mean", "first", "position", "length")
    return {name: f"lexigraft_transformers.grafting.initializers:{name}" for name in names}


@hookimpl
def lexigraft_calibrators() -> dict[str, str]:
    return {"distill": "lexigraft_transformers.calibration.calibrating:distill"}
