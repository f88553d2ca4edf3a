"""Turning the flat columns of a batch into the lists that transformers returns."""

import gc
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexigraft.plugin import native_module


def lists_of(values: NDArray[np.uint32], sizes: Sequence[int] | NDArray[np.int64]) -> list[list[Any]]:
    """A list for each size. Its items are numbers, or tuples if `values` has a start and an end for each."""
    if native := native_module("lexigraft_transformers.backend"):
        convert = native.int_lists if values.ndim == 1 else native.span_lists
        rows: list[list[Any]] = convert(np.ascontiguousarray(values, np.uint32), np.ascontiguousarray(sizes, np.int64))
        return rows
    items = iter(values.tolist()) if values.ndim == 1 else zip(*values.T.tolist(), strict=True)
    return [list(islice(items, size)) for size in sizes]


class WithoutCollection:
    """Lists of numbers hold no cycles, and the collector would walk all of them again and again as they are made."""

    def __enter__(self) -> None:
        self._was_enabled = gc.isenabled()
        gc.disable()

    def __exit__(self, *error: object) -> None:
        if self._was_enabled:
            gc.enable()
