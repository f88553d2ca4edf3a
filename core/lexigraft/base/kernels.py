"""The switch between the native path and the Python one."""

import importlib
import os
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from lexigraft.base.errors import InvalidValueError, warn


def native_module(package: str) -> Any:
    """The compiled module `package._native`, or None if it was not built or `LEXIGRAFT_PURE=1` is set.

    A plugin's kernels work through the core's, so they count as missing when those are.
    """
    if os.environ.get("LEXIGRAFT_PURE") == "1" or _compiled("lexigraft") is None:
        return None
    return _compiled(package)


def has_kernels() -> bool:
    """Whether the core's compiled module is there and is not turned off. Unlike `native_module`, it never warns."""
    return os.environ.get("LEXIGRAFT_PURE") != "1" and find_spec("lexigraft._native") is not None


@cache
def _compiled(package: str) -> ModuleType | None:
    try:
        return importlib.import_module(f"{package}._native")
    except ModuleNotFoundError as error:
        if error.name != f"{package}._native":
            raise
    if package == "lexigraft":
        warn(
            "lexigraft was installed without its compiled kernels, so it will be slow. Install a C++17 compiler and "
            "reinstall it, or set LEXIGRAFT_PURE=1 to silence this"
        )
    return None


def kernel_of(step: object) -> object | None:
    """The capsule that a component offers, if the native path is on and the capsule is of our version."""
    if not native_module("lexigraft") or not hasattr(step, "kernel"):  # the ability Compiled, from a layer above
        return None
    from lexigraft import _native

    capsule: object = step.kernel()
    return capsule if _native.is_kernel(capsule) else None


def thread_count() -> int:
    """How many threads native work may use: `LEXIGRAFT_THREADS`, or the cores that this process may run on."""
    if setting := os.environ.get("LEXIGRAFT_THREADS"):
        if not (setting.isascii() and setting.isdigit() and 0 < int(setting) <= 1024):
            raise InvalidValueError(f"LEXIGRAFT_THREADS is {setting!r}; set it to a whole number from 1 to 1024")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
