"""Running a model so that gradients reach the rows of its new tokens, and no other weight."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from lexigraft import Tokenizer
from lexigraft_transformers.grafting.architecture import tensors_of
from lexigraft_transformers.grafting.models import find_tables, unwrapped

Values = dict[str, torch.Tensor]
"""The rows of the new tokens in each table, by the table's name, in single precision or better."""


class HeadCall(NamedTuple):
    """One use of the output embeddings."""

    weight: str
    states: torch.Tensor


class NewRows:
    """The rows of some tokens in every table of a model. A tied table is there once, under its first name."""

    def __init__(self, model: Any, tokenizer: Tokenizer, ids: Sequence[int]) -> None:
        self.ids = torch.tensor(ids, dtype=torch.long)
        self.tables: dict[str, torch.Tensor] = {}
        """Whole tables, with the ids along the first axis. They share their memory with the model."""
        self.inputs: list[str] = []
        """The names of the tables that are input embeddings."""
        self.biases: list[str] = []
        self.has_had_gradient: bool | None = None
        """Whether the model has passed a gradient back to an input row; None before any run that should have."""
        self._names: dict[int, str] = {}
        model = unwrapped(model)
        with _without_adapters(model):
            found = find_tables(model, tokenizer)
            for table in found:
                _keep_in_memory(model, table.name)
            tensors = tensors_of(model)
        for table in found:
            tensor = tensors[table.name]
            if tensor.is_floating_point():
                name = self._names.setdefault(tensor.data_ptr(), table.name)
                self.tables.setdefault(name, tensor.detach().movedim(table.axis, 0))
                group = self.inputs if table.side == "input" else self.biases if table.is_bias else []
                group += [name] * (name not in group)
        heads = [table.rows for table in found if table.side == "output"]
        self.outputs: int = (heads or [len(self.tables[self.inputs[0]])])[0]
        """How many tokens the head predicts, or the input table has if there is no head."""
        self._slots = torch.full((max(map(len, self.tables.values())),), -1)
        self._slots[self.ids] = torch.arange(len(ids))

    def slots(self, ids: torch.Tensor) -> torch.Tensor:
        """The place of each id among the new rows; -1 for a token that was kept."""
        return self._slots.to(ids.device)[ids]

    def read(self) -> Values:
        return {name: widened(table[self.ids]) for name, table in self.tables.items()}

    def write(self, values: Mapping[str, torch.Tensor]) -> None:
        for name in values.keys() & self.tables.keys():
            table = self.tables[name]
            # Autograd refuses a table that was written since a run, so two runs with the same rows write once.
            if not table[self.ids].equal(rows := values[name].detach().to(table)):
                table[self.ids] = rows

    @contextmanager
    def watching(self, values: Mapping[str, torch.Tensor]) -> Iterator[list[HeadCall]]:
        """While the block runs, the model has these rows and passes gradients to them. Gives the head's calls."""
        self.write(values)
        with _Watcher(self, values) as watcher:
            yield watcher.calls

    def name_of(self, tensor: object) -> str | None:
        return self._names.get(tensor.data_ptr()) if type(tensor) in (torch.Tensor, torch.nn.Parameter) else None  # type: ignore[attr-defined]


def widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


@contextmanager
def _without_adapters(model: Any) -> Iterator[None]:
    """In place of each of PEFT's layers, put the plain layer whose weights it uses, under the model's own name."""
    with ExitStack() as stack:
        for parent in list(model.modules()):
            for name, child in list(parent._modules.items()):
                copies = getattr(child, "modules_to_save", None)
                if isinstance(copies, torch.nn.ModuleDict):
                    plain = next(
                        (copies[each] for each in child.active_adapters if each in copies), child.original_module
                    )
                else:
                    plain = getattr(getattr(child, "token_adapter", child), "base_layer", child)
                if plain is not child:
                    stack.callback(parent._modules.__setitem__, name, child)
                    parent._modules[name] = plain
        yield


def _keep_in_memory(model: Any, name: str) -> None:
    """Accelerate reloads an offloaded table for each run, which would undo a change. So it is loaded for good."""
    owner = model.get_submodule(name.rpartition(".")[0])
    hook = getattr(owner, "_hf_hook", None)
    for each in (each for each in getattr(hook, "hooks", [hook]) if getattr(each, "offload", False)):
        table = model.get_input_embeddings().weight
        for key, parameter in list(owner.named_parameters(recurse=False)):
            values = each.weights_map[key].to(each.execution_device, parameter.dtype)
            is_tied = table.device == values.device and table.shape == values.shape and table.equal(values)
            setattr(owner, key, table if is_tied else torch.nn.Parameter(values.clone(), parameter.requires_grad))
        each.offload = False


def _clipped(gradient: torch.Tensor) -> torch.Tensor:
    """No row's gradient is longer than four times the median.

    An untrained row now and then sets off the huge activations that a model keeps for its first token. The gradient
    is then so large that it would stall Adam for the rest of the run.
    """
    lengths = gradient.norm(dim=-1, keepdim=True)
    median = torch.where(lengths > 0, lengths, torch.nan).nanmedian().nan_to_num()
    return gradient * (4 * median / lengths.clamp(min=1e-30)).clamp(max=1)


class _Watcher(TorchFunctionMode):  # type: ignore[misc]
    """Adds `rows - rows.detach()`, which is zero but has a gradient, wherever a table is used.

    So no gradient is ever made for a whole table, and whatever a model does around its tables, such as scaling them,
    stays as it is.
    """

    def __init__(self, rows: NewRows, values: Mapping[str, torch.Tensor]) -> None:
        super().__init__()
        self.calls: list[HeadCall] = []
        self._rows = rows
        trained = {name: value for name, value in values.items() if value.requires_grad and torch.is_grad_enabled()}
        self._outputs = {name: value - value.detach() for name, value in trained.items()}
        self._inputs = {name: value - value.detach() for name, value in trained.items()}
        for zeros in self._inputs.values():
            zeros.register_hook(self._on_gradient)
            rows.has_had_gradient = bool(rows.has_had_gradient)

    def _on_gradient(self, gradient: torch.Tensor) -> torch.Tensor:
        self._rows.has_had_gradient = self._rows.has_had_gradient or bool(gradient.any())
        return _clipped(gradient)

    def __torch_function__(
        self, function: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        if function is not functional.embedding and function is not functional.linear:
            return result
        given = dict(zip(("input", "weight", "bias"), args, strict=False)) | (kwargs or {})
        if (name := self._rows.name_of(given["weight"])) is None:
            return result
        if function is functional.embedding:
            if (zeros := self._inputs.get(name)) is None:
                return result
            slots = self._rows.slots(given["input"]).to(zeros.device)
            return result + (functional.embedding(slots.clamp(min=0), zeros) * (slots >= 0)[..., None]).to(result)
        self.calls.append(HeadCall(name, given["input"]))
        if (zeros := self._outputs.get(name)) is None:
            return result
        change = functional.linear(given["input"].detach().to(zeros), zeros)
        for bias in self._outputs.keys() & self._rows.biases:
            change = change + self._outputs[bias].flatten().to(change)
        return result.index_add(-1, self._rows.ids.to(result.device), change.to(result))
