"""The way from a normalizer to its kernel."""

from collections.abc import Callable
from typing import Any

from lexigraft.plugin import native_module


def native_kernel(build: Callable[[Any], object]) -> object:
    """The capsule that `build` makes with the compiled module, or None on the Python path."""
    native = native_module("lexigraft_text.normalizers")
    return None if native is None else build(native)
