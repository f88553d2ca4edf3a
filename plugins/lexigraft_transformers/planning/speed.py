"""How long this machine's CPU takes for a model's arithmetic."""

import time
from typing import Final

import numpy as np

_SIDE: Final = 384
_TRIAL_SECONDS: Final = 0.3
_SHARE_OF_PEAK: Final = 0.6
"""A model also spends time between its matrix products, and on products that are too small to run at full speed."""
_STARTING_SECONDS: Final = 30
"""For importing torch, and for loading, proving and saving a small model."""


def seconds_for(operations: float) -> float:
    """From the fastest of a few matrix products, which is the one that other programs disturbed least."""
    matrix, fastest = np.ones((_SIDE, _SIDE), np.float32), float("inf")
    end = time.perf_counter() + _TRIAL_SECONDS
    while (start := time.perf_counter()) < end or fastest == float("inf"):
        np.matmul(matrix, matrix)
        fastest = min(fastest, time.perf_counter() - start)
    return _STARTING_SECONDS + operations * fastest / (2 * _SIDE**3 * _SHARE_OF_PEAK)
