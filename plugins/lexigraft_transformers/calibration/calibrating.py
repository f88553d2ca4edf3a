"""The function `calibrate`. Importing it imports no torch."""

from collections.abc import Callable, Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any

from lexigraft import InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import check_count, checked
from lexigraft_transformers.calibration.report import CalibrationReport

if TYPE_CHECKING:
    from lexigraft_transformers.calibration.job import Calibration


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

    The model runs on its own devices and in its own precision. It may be compiled, a PEFT model or a
    SentenceTransformer. If the trained rows are no better on held-out passages, or if the run is interrupted, the model
    keeps the rows that it had.

    Args:
        texts: Documents or chats of the kind that the new tokens were learned from. They are read once.
        tokens: How many tokens to train on. The default depends on the model's size and device, and is never more than
            three passes over the texts.
        keep: Text on which the model must stay as good as it is. A causal model also writes some itself.
        method: The name of a calibrator, or a function that takes a `Calibration` and returns the rows.
        checkpoint: A folder for the progress. The same call goes on from there, and clears it at the end.
    """
    from lexigraft_transformers.calibration.running import Runner
    from lexigraft_transformers.calibration.training import Settings, train_rows

    settings = Settings(tokens, method, seed, checkpoint, show_progress)
    check_options(method, tokens, seed, new.registry)
    trained = train_rows(Runner(model), old, new, texts, () if keep is None else keep, settings)
    trained.discard_checkpoint()
    return trained.report


def distill(job: "Calibration") -> Any:
    """The default calibrator. It imports torch only when it runs, so that it can be listed without."""
    from lexigraft_transformers.calibration import distillation

    return distillation.distill(job)


def check_options(method: str | Callable[..., Any], tokens: int | None, seed: int, registry: Registry) -> None:
    check_count("seed", seed)
    if tokens is not None:
        check_count("tokens", tokens)
    if seed >= 2**63:
        raise InvalidValueError(f"seed must be less than 2**63, not {seed}")
    if isinstance(method, str):
        registry.get("calibrator", method)
