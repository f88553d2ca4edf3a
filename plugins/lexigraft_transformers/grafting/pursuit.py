"""Orthogonal matching pursuit: writing each of some vectors as a weighted sum of a few others.

At each step it takes the anchor that best explains what is left of the vector, and then fits the weights of all that
it has taken anew. Only the anchors that are most like the vector are tried, so a vector costs one product with all
anchors and a few with these candidates.
"""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

TERMS: Final = 32
_CANDIDATES: Final = 256
_BATCH: Final = 64
_RIDGE: Final = 1e-4  # keeps the weights small where anchors are nearly the same


def sparse_sums(targets: NDArray[Any], anchors: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """For each target, the numbers of some anchors and their weights, and by what share of its length the sum is off.

    >>> chosen, weights, missed = sparse_sums(np.array([[0.0, 4.0, 3.0]]), np.array([[1.0, 0, 0], [0, 2.0, 0]]))
    >>> int(chosen[0, 0]), round(float(weights[0, 0]), 2), round(float(missed[0]), 2)
    (1, 2.0, 0.6)
    """
    lengths = np.maximum(np.linalg.norm(anchors, axis=1), 1e-30)
    directions, count = anchors / lengths[:, None], min(_CANDIDATES, len(anchors))
    all_chosen, all_weights, errors = [], [], []
    for start in range(0, len(targets), _BATCH):
        likeness = targets[start : start + _BATCH] @ directions.T
        candidates = np.argpartition(-np.abs(likeness), count - 1, axis=1)[:, :count]
        near = directions[candidates]
        gram = near @ near.transpose(0, 2, 1) + _RIDGE * np.eye(count, dtype=near.dtype)
        taken, weights = _pursue(gram, np.take_along_axis(likeness, candidates, 1), min(TERMS, *anchors.shape))
        all_chosen.append(chosen := np.take_along_axis(candidates, taken, 1))
        all_weights.append(weights / lengths[chosen])
        sums = (weights[:, None] @ directions[chosen])[:, 0]
        errors.append(np.linalg.norm(targets[start : start + _BATCH] - sums, axis=1))
    missed = np.concatenate(errors) / np.maximum(np.linalg.norm(targets, axis=1), 1e-30)
    return np.concatenate(all_chosen), np.concatenate(all_weights), missed


def _pursue(gram: NDArray[Any], likeness: NDArray[Any], terms: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """It needs only inner products: those of each target's candidates with each other, and with the target."""
    each = np.arange(len(gram))
    left, taken = likeness.astype(np.float64), np.zeros((len(gram), terms), np.int64)
    basis = np.zeros((len(gram), terms, gram.shape[1]))  # the candidates, in an orthonormal basis of those taken
    for step in range(terms):
        scores = np.abs(left)
        scores[each[:, None], taken[:, :step]] = -1
        best = taken[:, step] = scores.argmax(1)
        fresh = gram[each, best] - (basis[each, :step, best][:, None] @ basis[:, :step])[:, 0]
        length = np.sqrt(np.maximum(fresh[each, best], _RIDGE))
        basis[:, step] = fresh / length[:, None]
        left -= basis[:, step] * (left[each, best] / length)[:, None]
    among_taken = gram[each[:, None, None], taken[:, :, None], taken[:, None, :]].astype(np.float64)
    return taken, np.linalg.solve(among_taken, np.take_along_axis(likeness, taken, 1)[..., None])[..., 0]
