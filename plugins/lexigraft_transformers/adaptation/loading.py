"""Loading a model to adapt: on the right devices, in the right precision, and only if it will fit."""

import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Final, NamedTuple

import torch
import transformers
from transformers.utils import logging

from lexigraft import FileError, InvalidValueError
from lexigraft.plugin import quoted
from lexigraft_transformers.calibration import costs
from lexigraft_transformers.grafting.architecture import quietly, skeleton
from lexigraft_transformers.grafting.folder_checks import class_and_config

_BYTES_IN_4_BITS: Final = 0.57
"""With the scale of each block of weights."""


class Placement(NamedTuple):
    """The options that say where and how a model runs."""

    device: str | None = None
    dtype: str = "auto"
    load_in_4bit: bool = False


def load(folder: Path, name: str, placement: Placement, new_tokens: int) -> tuple[Any, torch.dtype]:
    """The model, and the precision in which it is stored."""
    try:
        model_class, config = class_and_config(folder)
        size = costs.ModelSize.of(skeleton(model_class, config, {}))
    except Exception as error:  # each architecture has its own errors
        raise FileError(
            f"{name}: transformers cannot build this model from its own classes: {error}\n"
            "load it yourself, and use graft_model and calibrate"
        ) from error
    is_spread, stored = placement.device == "auto", getattr(config, "dtype", None) or torch.float32
    device = _device_named(None if is_spread else placement.device)
    is_quantized = placement.load_in_4bit or getattr(config, "quantization_config", None) is not None
    dtype = precision(name, size, stored, device, placement._replace(load_in_4bit=is_quantized), new_tokens)
    options: dict[str, Any] = {"device_map": "auto" if is_spread else device} if is_spread or is_quantized else {}
    for package in ["accelerate"] * bool(options) + ["bitsandbytes"] * placement.load_in_4bit:
        if not find_spec(package):
            raise InvalidValueError(f"loading the model in this way needs a package: pip install {package}")
    if is_spread:
        options["max_memory"] = _room_for_weights(costs.memory(size, new_tokens, 0, dtype.itemsize))
    if placement.load_in_4bit:
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
        )
    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        with quietly(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # for a part that the checkpoint lacks, such as a pooler
            model = model_class.from_pretrained(folder, config=config, dtype=dtype, **options)
            return model if options else model.to(device), stored
    except Exception as error:
        raise FileError(f"{name}: the model does not load: {error}") from error
    finally:
        if had_bars:
            logging.enable_progress_bar()


def precision(
    name: str, size: costs.ModelSize, stored: torch.dtype, device: torch.device, placement: Placement, new_tokens: int
) -> torch.dtype:
    """The first precision that suits the device and fits in its memory.

    Most CPUs are many times slower in half precision, and gradients underflow in float16.
    """
    full = stored if stored.itemsize >= 4 else torch.float32
    choices = [full]
    if placement.dtype != "auto":
        choices = [getattr(torch, placement.dtype)]
    elif device.type == "cuda" and torch.cuda.is_bf16_supported():
        choices = [torch.bfloat16] if stored.itemsize < 4 else [full, torch.bfloat16]

    def needed(dtype: torch.dtype, in_4_bits: bool) -> int:
        return costs.memory(size, new_tokens, _BYTES_IN_4_BITS if in_4_bits else dtype.itemsize, dtype.itemsize)

    free = free_memory(device)
    for dtype in choices:
        if free is None or needed(dtype, placement.load_in_4bit) <= free:
            return dtype
    if placement.device == "auto":
        return choices[-1]
    remedies = {
        "--dtype bfloat16": needed(torch.bfloat16, placement.load_in_4bit),
        "--load-in-4bit": needed(choices[-1], True),
    }
    advice = [
        f"{option} needs {amount / 2**30:.1f} GiB" for option, amount in remedies.items() if amount <= (free or 0)
    ]
    advice += ["--device auto spreads it over every GPU and the CPU"] * (device.type == "cuda")
    raise InvalidValueError(
        f"{name}: adapting it needs about {needed(choices[-1], placement.load_in_4bit) / 2**30:.1f} GiB on {device}, "
        f"which has {(free or 0) / 2**30:.1f} GiB for it; {'; '.join(advice) or 'use a machine with more memory'}"
    )


def free_memory(device: torch.device) -> int | None:
    """None if that is not known. Other programs may give up a CPU's memory, so all of it counts."""
    if device.type == "cuda":
        return int(torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device))
    with suppress(AttributeError, ValueError):  # Windows has no sysconf
        if device.type == "cpu":
            return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return None


def _room_for_weights(working_bytes: int) -> dict[int | str, int]:
    """Left to itself, transformers fills each GPU with weights, and leaves no room to train."""
    from accelerate.utils import get_max_memory

    return {place: max(0, free - working_bytes * (place != "cpu")) for place, free in get_max_memory().items()}


def _device_named(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.zeros(1, device=name).item()
    except Exception as error:  # each backend has its own error for being absent
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise InvalidValueError(f"the device {quoted(name)} cannot be used: {reason}") from None
    return torch.device(name)
