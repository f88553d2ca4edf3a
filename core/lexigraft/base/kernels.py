"""The switch between the native path and the Python one."""

import importlib
import os
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from lexigraft.base.errors import warn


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
            "lexigraft was installed without its compiled kernels, so it will be slow. Install GCC or Clang and "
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
