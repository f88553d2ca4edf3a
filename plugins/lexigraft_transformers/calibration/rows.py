"""Running a model so that gradients reach the rows of its new tokens, and no other weight."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from lexigraft import Tokenizer
from lexigraft_transformers.grafting.architecture import tensors_of
from lexigraft_transformers.grafting.models import find_tables

Values = dict[str, torch.Tensor]
"""The rows of the new tokens in each table, by the table's name, in single precision or better."""


class HeadCall(NamedTuple):
    """One use of the output embeddings."""

    weight: str
    bias: str | None
    states: torch.Tensor
    logits: torch.Tensor


class NewRows:
    """The rows of some tokens in every table of a model. A tied table is there once, under its first name."""

    def __init__(self, model: Any, tokenizer: Tokenizer, ids: Sequence[int]) -> None:
        self.ids = torch.tensor(ids)
        self.tables: dict[str, torch.Tensor] = {}
        """Whole tables, with the ids along the first axis. They share their memory with the model."""
        self.inputs: list[str] = []
        """The names of the tables that are input embeddings."""
        self._names: dict[int, str] = {}
        tensors = tensors_of(model)
        for table in find_tables(model, tokenizer):
            tensor = tensors[table.name]
            if tensor.is_floating_point():
                name = self._names.setdefault(tensor.data_ptr(), table.name)
                self.tables.setdefault(name, tensor.detach().movedim(table.axis, 0))
                if table.side == "input" and name not in self.inputs:
                    self.inputs.append(name)
        self._slots = torch.full((max(map(len, self.tables.values())),), -1)
        self._slots[self.ids] = torch.arange(len(ids))

    def slots(self, ids: torch.Tensor) -> torch.Tensor:
        """The place of each id among the new rows; -1 for a token that was kept."""
        return self._slots.to(ids.device)[ids]

    def read(self) -> Values:
        return {name: widened(table[self.ids]) for name, table in self.tables.items()}

    def write(self, values: Mapping[str, torch.Tensor]) -> None:
        for name, rows in values.items():
            self.tables[name][self.ids] = rows.detach().to(self.tables[name])

    @contextmanager
    def watching(self, values: Mapping[str, torch.Tensor], *, train_head: bool = True) -> Iterator[list[HeadCall]]:
        """While the block runs, the model has these rows and passes gradients to them. Gives the head's calls.

        Without `train_head`, a row gets a gradient only from its use as an input.
        """
        self.write(values)
        with _Watcher(self, values, train_head) as watcher:
            yield watcher.calls

    def name_of(self, tensor: object) -> str | None:
        return self._names.get(tensor.data_ptr()) if isinstance(tensor, torch.Tensor) else None


def widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


class _Watcher(TorchFunctionMode):  # type: ignore[misc]
    """Adds `rows - rows.detach()`, which is zero but has a gradient, wherever a table is used.

    So no gradient is ever made for a whole table, and whatever a model does around its tables, such as scaling them,
    stays as it is.
    """

    def __init__(self, rows: NewRows, values: Mapping[str, torch.Tensor], train_head: bool) -> None:
        super().__init__()
        self.calls: list[HeadCall] = []
        self._rows, self._train_head = rows, train_head
        self._zeros = {name: value - value.detach() for name, value in values.items() if value.requires_grad}

    def __torch_function__(
        self, function: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        if function is not functional.embedding and function is not functional.linear:
            return result
        given = dict(zip(("input", "weight", "bias"), args, strict=False)) | (kwargs or {})
        if (name := self._rows.name_of(given["weight"])) is None:
            return result
        zeros = self._zeros.get(name)
        if function is functional.embedding:
            if zeros is None:
                return result
            slots = self._rows.slots(given["input"])
            return result + (functional.embedding(slots.clamp(min=0), zeros) * (slots >= 0)[..., None]).to(result)
        bias = self._rows.name_of(given.get("bias"))
        self.calls.append(HeadCall(name, bias, given["input"], result))
        if zeros is None or not self._train_head:
            return result
        change = functional.linear(given["input"].detach().to(zeros), zeros, self._zeros.get(bias or ""))
        return result.index_add(-1, self._rows.ids.to(result.device), change.to(result))
