"""The switch between the native path and the Python one."""

import importlib
import os
from typing import Any

from lexigraft.errors import InvalidValueError


def native_module(package: str) -> Any:
    """The compiled module `package._native`, or None if it was not built or `LEXIGRAFT_PURE=1` is set.

    A plugin's kernels work through the core's, so they count as missing when those are.
    """
    if os.environ.get("LEXIGRAFT_PURE") == "1":
        return None
    try:
        importlib.import_module("lexigraft._native")
        return importlib.import_module(f"{package}._native")
    except ModuleNotFoundError as error:
        if not (error.name or "").endswith("._native"):
            raise
        return None


def kernel_of(step: object) -> object | None:
    """The capsule that a component offers, if the native path is on and the capsule is of our version."""
    driver = native_module("lexigraft")
    if driver is None or not hasattr(step, "kernel"):
        return None
    capsule: object = step.kernel()
    return capsule if driver.is_kernel(capsule) else None


def thread_count() -> int:
    """How many threads native work may use: `LEXIGRAFT_THREADS`, or the cores that this process may run on."""
    if setting := os.environ.get("LEXIGRAFT_THREADS"):
        if not (setting.isascii() and setting.isdigit() and 0 < int(setting) <= 1024):
            raise InvalidValueError(f"LEXIGRAFT_THREADS is {setting!r}; set it to a whole number from 1 to 1024")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
