"""Loading a model to adapt, on the right device and in the right precision."""

from pathlib import Path
from typing import Any

import torch
from transformers.utils import logging

from lexigraft import FileError, InvalidValueError
from lexigraft.plugin import quoted
from lexigraft_transformers.grafting.architecture import quietly, skeleton
from lexigraft_transformers.grafting.folder_checks import class_and_config


def device_named(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.zeros(1, device=name).item()
    except Exception as error:  # each backend has its own error for being absent
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise InvalidValueError(f"the device {quoted(name)} cannot be used: {reason}") from None
    return torch.device(name)


def outline(folder: Path, name: str) -> Any:
    """The model without its weights."""
    try:
        return skeleton(*class_and_config(folder), {})
    except Exception as error:  # each architecture has its own errors
        raise FileError(
            f"{name}: transformers cannot build this model from its own classes: {error}\n"
            "load it yourself, and use graft_model and calibrate"
        ) from error


def load(folder: Path, name: str, device: str | None, dtype: str) -> tuple[Any, torch.dtype]:
    """The model, and the precision in which it is stored.

    Most processors are many times slower in half precision, and gradients underflow in float16.
    """
    model_class, config = class_and_config(folder)
    place, stored = device_named(device), getattr(config, "dtype", None) or torch.float32
    automatic = torch.float32 if stored == torch.float16 or (place.type == "cpu" and stored.itemsize < 4) else stored
    wanted = automatic if dtype == "auto" else getattr(torch, dtype)
    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        with quietly(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # for a part that the checkpoint lacks, such as a pooler
            return model_class.from_pretrained(folder, config=config, dtype=wanted).to(place), stored
    except Exception as error:
        raise FileError(f"{name}: the model does not load: {error}") from error
    finally:
        if had_bars:
            logging.enable_progress_bar()
