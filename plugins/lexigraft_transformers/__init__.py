"""From a changed tokenizer to a working transformers model."""

from typing import TYPE_CHECKING

import lazy_loader

from lexigraft.plugin import hookimpl

if TYPE_CHECKING:
    from lexigraft_transformers.adaptation.command import adapt
    from lexigraft_transformers.adaptation.report import AdaptationReport
    from lexigraft_transformers.backend.switching import use_lexigraft
    from lexigraft_transformers.calibration.calibrating import calibrate
    from lexigraft_transformers.calibration.report import CalibrationReport
    from lexigraft_transformers.grafting.checkpoints import graft_checkpoint
    from lexigraft_transformers.grafting.command import graft
    from lexigraft_transformers.grafting.models import fit_tokenizer, graft_model
    from lexigraft_transformers.grafting.report import GraftReport
    from lexigraft_transformers.planning.command import plan
    from lexigraft_transformers.planning.report import PlanReport
    from lexigraft_transformers.untrained import untrained_tokens
else:
    __getattr__, __dir__, _ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "adaptation.command": ["adapt"],
            "adaptation.report": ["AdaptationReport", "Change", "Figures", "Sample"],
            "backend.shim": ["Backend"],
            "backend.switching": ["use_lexigraft"],
            "calibration.calibrating": ["calibrate"],
            "calibration.report": ["CalibrationReport"],
            "calibration.job": ["Calibration"],
            "grafting.checkpoints": ["graft_checkpoint"],
            "grafting.command": ["graft"],
            "grafting.models": ["fit_tokenizer", "graft_model"],
            "grafting.report": ["GraftReport"],
            "planning.command": ["plan"],
            "planning.report": ["Forecast", "PlanReport", "TermSaving"],
            "untrained": ["untrained_tokens"],
        },
    )

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = (
    "lexigraft_editing",
    "lexigraft_formats",
    "lexigraft_readers",
    "lexigraft_reports",
    "lexigraft_scale",
)

__all__ = [
    "AdaptationReport",
    "CalibrationReport",
    "GraftReport",
    "PlanReport",
    "adapt",
    "calibrate",
    "fit_tokenizer",
    "graft",
    "graft_checkpoint",
    "graft_model",
    "plan",
    "untrained_tokens",
    "use_lexigraft",
]


@hookimpl
def lexigraft_operations() -> dict[str, str]:
    return {
        "adapt": "lexigraft_transformers.adaptation.command:ADAPT",
        "graft": "lexigraft_transformers.grafting.command:GRAFT",
        "plan": "lexigraft_transformers.planning.command:plan",
    }


@hookimpl
def lexigraft_initializers() -> dict[str, str]:
    names = ("mean", "first", "position", "length")
    return {name: f"lexigraft_transformers.grafting.initializers:{name}" for name in names}


@hookimpl
def lexigraft_calibrators() -> dict[str, str]:
    return {"distill": "lexigraft_transformers.calibration.calibrating:distill"}
