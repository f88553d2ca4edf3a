"""Carrying the rows of an embedding matrix over to a changed vocabulary."""

import sys
from collections import defaultdict
from typing import Any, TypeVar

import numpy as np

from lexigraft import InvalidValueError, Tokenizer
from lexigraft_transformers.correspondence import embedding_map

Matrix = TypeVar("Matrix")

_BLOCK_ROWS = 4096  # how many rows are widened to single precision at a time


def graft_embeddings(
    matrix: Matrix, old: Tokenizer, new: Tokenizer, *, pad_to_multiple_of: int | None = None
) -> Matrix:
    """A new matrix with a row for each id of `new`: kept rows copied, new rows the mean of their parts.

    `matrix` is a numpy array or a torch tensor whose first axis runs over the ids of `old`, so a bias will do too.
    The result has its dtype and its device. A row that has no parts gets the mean of all the old tokens' rows.

    A matrix that is padded beyond the vocabulary keeps its size and its spare rows if the new tokens fit in them.

    >>> import lexigraft
    >>> old = lexigraft.retrain(lexigraft.Tokenizer.preset("bert"), ["a b"])  # five special tokens, then "a" and "b"
    >>> graft_embeddings(np.arange(7.0), old, old.with_tokens(["b a"]))[5:].tolist()
    [5.0, 6.0, 5.5]
    """
    if pad_to_multiple_of is not None and (type(pad_to_multiple_of) is not int or pad_to_multiple_of < 1):
        raise InvalidValueError(f"pad_to_multiple_of must be a positive whole number, not {pad_to_multiple_of!r}")
    parts, rows = embedding_map(old, new), _checked(matrix, old)
    if old.id_limit <= len(parts) <= len(rows):
        parts += [[spare] for spare in range(len(parts), len(rows))]
    parts += [[]] * (-len(parts) % (pad_to_multiple_of or 1))

    result = rows[np.array([ids[0] if ids else 0 for ids in parts], dtype=np.int64)]
    by_count: defaultdict[int, list[int]] = defaultdict(list)
    for token_id, ids in enumerate(parts):
        by_count[len(ids)].append(token_id)
    by_count.pop(1, None)
    if orphans := by_count.pop(0, None):
        known = np.array(sorted(set(old.get_vocab().values())))
        total = sum(_sum(rows[known[at : at + _BLOCK_ROWS]], 0) for at in range(0, len(known), _BLOCK_ROWS))
        result[orphans] = _like(total / len(known), rows)
    for count, members in by_count.items():
        step = max(1, _BLOCK_ROWS // count)
        for at in range(0, len(members), step):
            block = members[at : at + step]
            result[block] = _like(_sum(rows[np.array([parts[token_id] for token_id in block])], 1) / count, rows)
    grafted: Matrix = result
    return grafted


def _checked(matrix: Any, old: Tokenizer) -> Any:
    torch = sys.modules.get("torch")  # if nobody has imported it, this is no tensor
    if torch is not None and isinstance(matrix, torch.Tensor):
        matrix, is_float = matrix.detach(), matrix.is_floating_point()
    elif isinstance(matrix, np.ndarray):
        is_float = "float" in matrix.dtype.name
    else:
        raise InvalidValueError(f"the matrix must be a numpy array or a torch tensor, not a {type(matrix).__name__}")
    if not is_float:
        raise InvalidValueError(f"the matrix holds {matrix.dtype}, which cannot be averaged; convert it to floats")
    if old.id_limit == 0:
        raise InvalidValueError("the old tokenizer has no tokens, so there are no rows to carry over")
    if matrix.ndim == 0 or len(matrix) < old.id_limit:
        raise InvalidValueError(
            f"the matrix has the shape {tuple(matrix.shape)}, and needs a row for each of the {old.id_limit} ids of "
            "the old tokenizer; the arguments are the matrix, the old tokenizer and the new one"
        )
    return matrix


def _sum(rows: Any, axis: int) -> Any:
    """In at least single precision: half precision overflows, and drops small terms."""
    if rows.dtype.itemsize < 4:
        rows = rows.astype(np.float32) if isinstance(rows, np.ndarray) else rows.float()
    return rows.sum(axis)


def _like(values: Any, rows: Any) -> Any:
    return values.astype(rows.dtype) if isinstance(rows, np.ndarray) else values.to(rows.dtype)
