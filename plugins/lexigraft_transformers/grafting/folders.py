"""The files of a model's folder beside its weights: which are carried over, rewritten or left out."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, Final

from lexigraft import FileError, Tokenizer
from lexigraft.plugin import read_text
from lexigraft_formats import ModelFolder, folders
from lexigraft_transformers.grafting import configs

check_is_free: Final = folders.check_is_free
_HUB_ID: Final = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_CARD: Final = "README.md"
_UNREMARKABLE: Final = (".git", ".gitattributes", ".cache", "__pycache__", ".DS_Store")
"""Nobody would miss these, so they are not named."""


def module_folders(folder: Path) -> dict[str, str]:
    """The parts of a sentence-transformers model: the class of each, by its subfolder."""
    modules = read_json(folder / "modules.json", list)
    return {str(entry.get("path")): str(entry.get("type")) for entry in modules if isinstance(entry, dict)}


def transformer_folder(folder: Path) -> Path:
    """Where the config and the weights are. Early sentence-transformers models keep them in a subfolder."""
    inner = [path for path, kind in module_folders(folder).items() if kind.endswith(".Transformer")]
    return folder / os.path.basename(inner[0]) if inner else folder


def sort_files(
    folder: Path, root: Path, weights: Collection[Path], sizes: Collection[int]
) -> tuple[list[Path], list[Path]]:
    """The files to copy, and all other files and folders apart from the `weights`.

    `root` is the folder with those, and `sizes` are the old sizes of the vocabulary.
    """
    carried = [path for path in folders.needed_files(folder, root) if path != folder / _CARD]
    if tables := [path for path in carried if _has_table(path, sizes)]:
        raise FileError(f"{tables[0]}: this module has weights for each token, which a graft cannot follow")
    places = {folder, root, *(parent for path in carried for parent in path.parents if parent.is_relative_to(folder))}
    others = {path for place in places for path in place.iterdir() if path.name not in _UNREMARKABLE}
    return carried, sorted(others - {*places, *carried, *weights})


def _has_table(path: Path, sizes: Collection[int]) -> bool:
    if path.suffix != ".safetensors":
        return False
    from lexigraft_transformers.grafting.safetensors import TensorFile

    with suppress(FileError):
        return any(length in sizes for entry in TensorFile(path).entries.values() for length in entry.shape)
    return False


def write_vocabulary_files(tokenizer: Tokenizer, source: Path, target: Path) -> None:
    """Write those older forms of the tokenizer that the source has. The report names the others as left out."""
    for name, data in folders.older_forms(tokenizer, source, with_pipeline=True).items():
        (target / name).write_bytes(data)


def read_json(path: Path, kind: type = dict) -> Any:
    """An empty one if there is no such file. It is Python's dialect, which transformers writes, with Infinity."""
    if not path.is_file():
        return kind()
    try:
        value = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise FileError(f"{path}: invalid JSON: {error}") from None
    if not isinstance(value, kind):
        raise FileError(f"{path}: it must hold a JSON {'object' if kind is dict else 'array'}")
    return value


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


@contextmanager
def new_model(target: str | PathLike[str], base: ModelFolder) -> Iterator[Path]:
    """A folder for a model that is made from `base`. It becomes `target`, fit to be published, when the block ends."""
    from lexigraft_transformers.grafting import card

    with folders.new_folder(target, like=base.path) as staged:
        if base.path / _CARD in folders.needed_files(base.path, base.path):
            card.inherit(base.path / _CARD, staged / _CARD)
        yield staged
        card.update(staged / _CARD, base)
        for path in staged.rglob("*config*.json"):
            with suppress(FileError):
                _drop_local_paths(path)


def _drop_local_paths(path: Path) -> None:
    """transformers notes where it loaded a config from. Some models load a part by that name, so a hub id stays."""
    document = read_json(path)
    found = [
        (configs.value_at(document, at), key)
        for at, section in configs.sections(document)
        for key in ("_name_or_path", "name_or_path")
        if section.get(key) and not (at and _HUB_ID.fullmatch(str(section[key])))
    ]
    for section, key in found:
        del section[key]
    if found:
        write_json(path, document)
