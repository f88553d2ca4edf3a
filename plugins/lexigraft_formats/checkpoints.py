"""Fitting a saved model to a changed vocabulary, with neither torch nor the model's code."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lexigraft import FileError, Tokenizer, graft_embeddings
from lexigraft.plugin import MissingFileError, StrPath, file_error
from lexigraft_formats.config_ids import ConfigIds
from lexigraft_formats.documents import Json
from lexigraft_formats.pretrained.config import read_object
from lexigraft_formats.safetensors import TensorFile

# A layer's width, or the number of positions, may equal the size of a small vocabulary by chance.
_NOT_OVER_TOKENS = re.compile(r"(^|\.)(h|layers?|blocks?)\.\d+\.|position|(^|\.)wpe\.")
_COPIED = ("preprocessor_config.json", "processor_config.json", "*.py")


def graft_checkpoint(
    source: StrPath, old: Tokenizer, new: Tokenizer, target: StrPath, *, pad_to_multiple_of: int | None = None
) -> None:
    """Do to the model in the folder `source` what `graft_model` would, and save it with `new` as the folder `target`.

    The weights must be safetensors. Only the embeddings are read into memory. `target` must be new or empty, and
    appears only when it is whole.
    """
    folder, ids = Path(source), ConfigIds(old, new)
    config, index = read_object(folder / "config.json"), read_object(folder / "model.safetensors.index.json")
    text_config = config["text_config"] if isinstance(config.get("text_config"), dict) else config
    try:
        files = [TensorFile(folder / name) for name in _weight_files(folder, index)]
    except OSError as error:
        raise file_error(error.filename or source, error) from error
    rows = _vocab_size(text_config, folder)
    axes = [_token_axes(file, rows) for file in files]
    if not any(axes):
        raise FileError(f"{source}: no tensor has the {rows} rows that config.json gives as its vocab_size")

    with _new_folder(target) as staged:
        total = 0
        for file, tensors in zip(files, axes, strict=True):
            grafted = {}
            for name, axis in tensors.items():
                values = np.moveaxis(file.floats(name), axis, 0)
                values = graft_embeddings(values, old, new, pad_to_multiple_of=pad_to_multiple_of)
                grafted[name], text_config["vocab_size"] = np.moveaxis(values, 0, axis), len(values)
            total += file.copy(staged / file.path.name, grafted)
        generation = read_object(folder / "generation_config.json")
        for part in (config, generation) if text_config is config else (config, text_config, generation):
            part |= ids.changes(part)
        if index:
            index["metadata"] = {"total_size": total}
        documents = {"config": config, "generation_config": generation, "model.safetensors.index": index}
        for name, document in documents.items():
            if document:
                (staged / f"{name}.json").write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
        for pattern in _COPIED:
            for path in folder.glob(pattern):
                shutil.copyfile(path, staged / path.name)
        new.save_pretrained(staged)


def _weight_files(folder: Path, index: Json) -> list[str]:
    if (folder / "model.safetensors").is_file():
        index.clear()  # transformers prefers the single file too
        return ["model.safetensors"]
    shards = index.get("weight_map")
    if not isinstance(shards, dict):
        raise MissingFileError(f"{folder}: it has no model.safetensors, and no index of shards")
    return sorted({os.path.basename(str(name)) for name in shards.values()})


def _vocab_size(config: Json, folder: Path) -> int:
    rows = config.get("vocab_size")
    if type(rows) is not int:
        raise FileError(f"{folder / 'config.json'}: it gives no vocab_size; load the model and use graft_model")
    for key in ("hidden_size", "d_model", "n_embd", "dim", "embedding_size", "decoder_vocab_size"):
        if config.get(key) == rows:
            raise FileError(f"{folder / 'config.json'}: {key} equals vocab_size; load the model and use graft_model")
    return rows


def _token_axes(file: TensorFile, rows: int) -> dict[str, int]:
    """The tensors that run over the vocabulary, each with the axis that does."""
    shapes = {name: entry.shape for name, entry in file.entries.items() if not _NOT_OVER_TOKENS.search(name)}
    return {name: shape.index(rows) for name, shape in shapes.items() if rows in shape}


@contextmanager
def _new_folder(target: StrPath) -> Iterator[Path]:
    place = Path(os.path.realpath(target))
    staged = place.with_name(f".{place.name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        if place.exists() and (not place.is_dir() or any(place.iterdir())):
            raise FileError(f"{target}: it exists already; the grafted model needs a new or an empty folder")
        staged.mkdir(parents=True)
        yield staged
        os.replace(staged, place)
    except FileError:
        raise
    except OSError as error:
        raise file_error(target, error, "write") from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)
