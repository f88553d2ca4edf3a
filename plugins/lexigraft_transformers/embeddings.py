"""Carrying the rows of an embedding matrix over to a changed vocabulary."""

import sys
from typing import Any, TypeVar

import numpy as np

from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import checked
from lexigraft_transformers.correspondence import Correspondence
from lexigraft_transformers.grafting.initializers import Initializer
from lexigraft_transformers.grafting.rows import RowMap, check_multiple, grafted_size

Matrix = TypeVar("Matrix")


@checked
def graft_embeddings(
    matrix: Matrix,
    old: Tokenizer,
    new: Tokenizer,
    *,
    pad_to_multiple_of: int | None = None,
    initializer: str | Initializer = "mean",
) -> Matrix:
    """A new matrix with a row for each id of `new`: kept rows are copied, and new rows are made of their parts' rows.

    `matrix` is a numpy array or a torch tensor whose first axis runs over the ids of `old`, so a bias will do too.
    The result has its dtype and its device. `initializer` weighs the parts, as for input embeddings. A row that has
    no parts gets the mean of all the old tokens' rows.

    A matrix that is padded beyond the vocabulary keeps its size and its spare rows if the new tokens fit in them.

    >>> import lexigraft
    >>> old = lexigraft.retrain(lexigraft.Tokenizer.preset("bert"), ["a b"])  # five special tokens, then "a" and "b"
    >>> graft_embeddings(np.arange(7.0), old, old.with_tokens(["b a"]))[5:].tolist()
    [5.0, 6.0, 5.5]
    """
    check_multiple(pad_to_multiple_of)
    tokens = Correspondence(old, new)
    rows = _checked(matrix, tokens)
    size = grafted_size(len(rows), old, new, pad_to_multiple_of)
    spare = range(new.id_limit, len(rows) if old.id_limit <= new.id_limit else 0)
    grafted: Matrix = RowMap(tokens, len(rows), size, dict(zip(spare, spare, strict=True)), initializer).apply(rows)
    return grafted


def _checked(matrix: Any, tokens: Correspondence) -> Any:
    old = tokens.old.tokenizer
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
    if matrix.ndim == 0 or not tokens.fits(len(matrix)):
        raise InvalidValueError(
            f"the matrix has the shape {tuple(matrix.shape)}, and needs a row for each of the {old.id_limit} ids of "
            "the old tokenizer; the arguments are the matrix, the old tokenizer and the new one"
        )
    return matrix
