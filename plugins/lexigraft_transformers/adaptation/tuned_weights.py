"""Saving the weights that tuning changed."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch

from lexigraft import InvalidValueError
from lexigraft.plugin import quoted
from lexigraft_transformers.grafting.rows import narrowed, widened
from lexigraft_transformers.grafting.safetensors import Replacement, TensorFile


def stored_names(model: Any, names: Iterable[str], folder: Path) -> dict[str, str]:
    """The model's name for each of the checkpoint's tensors that is among `names`. transformers renames some."""
    shapes = {name: tuple(entry.shape) for file in _files(folder) for name, entry in file.entries.items()}
    found = {}
    for name in names:
        shape, layers = tuple(model.get_parameter(name).shape), re.findall(r"\.\d+\.", name)
        alike = [key for key in shapes if shapes[key] == shape and re.findall(r"\.\d+\.", key) == layers]
        alike = [key for key in alike if key.split(".")[-2:] == name.split(".")[-2:]]
        if best := max(
            alike, key=lambda key: len(set(key.split(".")) & set(name.split("."))) - key.count(".") / 10, default=None
        ):
            if best in found:
                raise InvalidValueError(
                    f"tune cannot tell where the checkpoint stores {quoted(name)}; adapt without it"
                )
            found[best] = name
        elif layers:  # outside the layers it is a part that the checkpoint lacks, such as a pooler
            raise InvalidValueError(f"tune cannot tell where the checkpoint stores {quoted(name)}; adapt without it")
    return found


def add_changes(changes: Mapping[str, Callable[[], torch.Tensor]], folder: Path) -> None:
    """Add to tensors, by their stored names, in a folder that is not yet published.

    The model in memory may be in a lower precision than the files, so its merged weights are not what is saved.
    """

    def blocks(file: TensorFile, name: str) -> list[Any]:
        stored = file.read(name)
        return [narrowed(widened(stored) + changes[name]().detach().float().cpu().numpy(), stored)]

    for file in _files(folder):
        names = changes.keys() & file.entries.keys()
        replaced = {name: Replacement(tuple(file.entries[name].shape), partial(blocks, file, name)) for name in names}
        file.copy(written := file.path.with_suffix(".tuned"), replaced)
        written.replace(file.path)


def _files(folder: Path) -> list[TensorFile]:
    single = folder / "model.safetensors"
    return list(map(TensorFile, [single] if single.is_file() else sorted(folder.glob("model*.safetensors"))))
