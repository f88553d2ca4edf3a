"""Reading ids from lists, arrays and tensors, with a clear error for a bad one."""

import operator
import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any

from lexigraft.base.errors import InvalidValueError


def iterate(values: Any, name: str, expected: str) -> Iterable[Any]:
    """An iterator over something that has an order and is not text."""
    if not isinstance(values, str | Mapping | Set):
        try:
            return iter(values)  # type: ignore[no-any-return]
        except TypeError:
            pass
    raise InvalidValueError(f"{name} must be a sequence of {expected}, not {values!r:.60}")


def as_row(ids: Any, name: str) -> Any:
    """`ids` as a list, a tuple, or a numpy vector of integers. The items of a list or tuple are still unchecked."""
    if type(ids) is list or type(ids) is tuple:
        return ids
    # Whoever holds a tensor or an array has imported its library already.
    if (torch := sys.modules.get("torch")) and isinstance(ids, torch.Tensor):
        ids = ids.tolist() if ids.is_floating_point() else ids.numpy(force=True)
    if (numpy := sys.modules.get("numpy")) and isinstance(ids, numpy.ndarray):
        if type(ids) is numpy.ndarray and ids.ndim == 1 and ids.dtype.kind in "iu":
            return ids
        ids = ids.tolist()
    return list(iterate(ids, name, "token ids"))


def as_id(value: Any, position: int, name: str) -> int:
    """A Python, numpy or torch integer as an int. Booleans are refused: they are a mask passed by mistake."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if not isinstance(value, bool) and hasattr(value, "__index__"):
        return operator.index(value)
    hint = "; decode_batch takes rows of ids" if isinstance(value, list | tuple) and name == "ids" else ""
    raise InvalidValueError(f"{value!r:.60} at position {position} of {name} is not an integer id{hint}")


def unknown_id(token_id: int, position: int, name: str) -> InvalidValueError:
    # Python refuses to print an integer of thousands of digits.
    shown = token_id if token_id.bit_length() <= 256 else f"of {token_id.bit_length()} bits"
    return InvalidValueError(
        f"the id {shown} at position {position} of {name} is not in the vocabulary; "
        "pass skip_unknown_ids=True to drop such ids"
    )
