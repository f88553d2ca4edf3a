"""The weights of a saved model, read without torch."""

import os
from pathlib import Path
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from lexigraft import FileError, InvalidValueError, MissingFileError
from lexigraft_transformers.correspondence import Vocabulary
from lexigraft_transformers.grafting import configs, folders
from lexigraft_transformers.grafting.plan import vocabulary_sizes
from lexigraft_transformers.grafting.safetensors import TensorFile
from lexigraft_transformers.grafting.tables import Table, embedding_rows, tables_by_shape

INDEX: Final = "model.safetensors.index.json"


class StoredWeights:
    """The config and the tensors in a folder. A tensor stays on disk until it is read."""

    def __init__(self, folder: Path, name: object) -> None:
        self.name, self.root = name, folders.transformer_folder(folder)
        if not (self.root / "config.json").is_file():
            raise MissingFileError(f"{name}: it has no config.json, so it is not a transformers model")
        self.config = config = folders.read_json(self.root / "config.json")
        self.index, self.files = _weight_files(self.root)
        self._file_of = {tensor: file for file in self.files for tensor in file.entries}
        self.entries = {tensor: file.entries[tensor] for tensor, file in self._file_of.items()}
        self.shapes = {tensor: tuple(entry.shape) for tensor, entry in self.entries.items()}
        if not configs.text_sizes(config) and (rows := embedding_rows(self.shapes)):
            (config["text_config"] if isinstance(config.get("text_config"), dict) else config)["vocab_size"] = rows

    def read(self, name: str) -> NDArray[Any]:
        return self._file_of[name].read(name)

    def rows(self, table: Table) -> NDArray[Any]:
        """A table, with the ids on its first axis."""
        return np.moveaxis(self.read(table.name), table.axis, 0)

    def tables(self, vocabulary: Vocabulary) -> list[Table]:
        """The tensors that run over a vocabulary."""
        try:
            return tables_by_shape(self.shapes, self.config, vocabulary_sizes(vocabulary, self.config))
        except InvalidValueError as error:
            raise FileError(f"{self.name}: {error}") from None


def _weight_files(folder: Path) -> tuple[configs.Json, list[TensorFile]]:
    """The index of shards, if there is one, and the files. Like transformers, prefer the single file."""
    index = {} if (folder / "model.safetensors").is_file() else folders.read_json(folder / INDEX)
    shards = index.get("weight_map")
    if not (folder / "model.safetensors").is_file() and not isinstance(shards, dict):
        raise MissingFileError(
            f"{folder}: it has no model.safetensors, and no index of shards; "
            "for weights in another format, load the model and use graft_model"
        )
    names = sorted({os.path.basename(str(name)) for name in shards.values()}) if shards else ["model.safetensors"]
    try:
        return index, [TensorFile(folder / name) for name in names]
    except OSError as error:
        raise FileError.from_os_error(error.filename or folder, error) from error
