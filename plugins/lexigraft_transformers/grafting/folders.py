"""The files of a model's folder beside its weights: which are carried over, rewritten or left out."""

import json
import os
import shutil
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from os import PathLike
from pathlib import Path
from typing import Any, Final

import lexigraft
from lexigraft import FileError, InvalidValueError, LexigraftWarning, Tokenizer
from lexigraft.plugin import read_text
from lexigraft_formats import model_folder as model_folder

_OTHER_WEIGHTS: Final = (
    *("*.onnx", "*.onnx_data", "*.onnx.data", "*.gguf", "*.ggml", "*.h5", "*.msgpack", "*.ot", "*.tflite", "*.nemo"),
    *("*.ckpt*", "*.mlmodel", "*.engine", "*.pte", "*.keras", "pytorch_model*", "model*.bin", "model*.pt", "*.pth"),
    *("optimizer.pt", "consolidated*", "adapter_model*", "openvino_*", "ggml*", "weights*.npz", "*.index.json"),
)
_TOKENIZER_FILES: Final = (
    *("tokenizer*.json", "tokenizer.model*", "*.model", "*.spm", "*.tiktoken", "tekken.json", "*vocab*.json"),
    *("vocab*.txt", "merges.txt", "bpe.codes", "dict*.txt", "added_tokens.json", "special_tokens_map.json"),
)
_EXPORTS: Final = {
    "vocab.txt": "vocab.txt",
    "vocab.json": "vocab.json",
    "tokenizer.model": "sentencepiece",
    "spiece.model": "sentencepiece",
}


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
    """The files that do not depend on the vocabulary, and the files and folders that do, apart from the `weights`.

    `root` is the folder with those, and `sizes` are the old sizes of the vocabulary.
    """
    modules = {folder / path for path in module_folders(folder)}
    carried: list[Path] = []
    dependent: list[Path] = []

    def visit(place: Path) -> None:
        for path in sorted(place.iterdir()):
            if path.name in (".git", ".cache", "__pycache__") or path in weights:
                continue
            if path == root:
                visit(path)
            elif path.is_dir():
                files = sorted(file for file in path.rglob("*") if not file.is_dir())
                tables = [file for file in files if _has_table(file, sizes)]
                if path in modules and tables:
                    raise FileError(f"{tables[0]}: this module has weights for each token, which a graft cannot follow")
                if path not in modules and (tables or any(_depends(file.name) for file in files)):
                    dependent.append(path)  # an export, or a checkpoint from training
                else:
                    carried.extend(files)
            else:
                (dependent if _depends(path.name) or _has_table(path, sizes) else carried).append(path)

    visit(folder)
    return carried, dependent


def _depends(name: str) -> bool:
    weights = (*_OTHER_WEIGHTS, "model*.safetensors", "adapter_config.json")
    if name.endswith((".py", ".md")) or name.startswith("entity_"):
        return False
    return any(fnmatch(name, pattern) for pattern in (*weights, *_TOKENIZER_FILES))


def _has_table(path: Path, sizes: Collection[int]) -> bool:
    if path.suffix != ".safetensors":
        return False
    from lexigraft_transformers.grafting.safetensors import TensorFile

    with suppress(FileError):
        return any(length in sizes for entry in TensorFile(path).entries.values() for length in entry.shape)
    return False


def write_vocabulary_files(tokenizer: Tokenizer, source: Path, target: Path) -> None:
    """Write those older forms of the tokenizer that the source has, if they can hold the new one without loss."""
    for name, format in _EXPORTS.items():
        if not (source / name).is_file():
            continue
        trial = target / ".export"
        try:
            with warnings.catch_warnings(action="error", category=LexigraftWarning):
                lexigraft.export(tokenizer, trial / name, format=format)
            for path in trial.iterdir():
                if (source / path.name).is_file() and not (target / path.name).exists():
                    path.rename(target / path.name)
        except (InvalidValueError, LexigraftWarning):
            pass  # the report names the file as left out
        finally:
            shutil.rmtree(trial, ignore_errors=True)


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


def check_is_free(target: str | PathLike[str]) -> None:
    place = Path(target)
    try:
        if place.exists() and (not place.is_dir() or any(place.iterdir())):
            raise FileError(f"{target}: it exists already; the grafted model needs a new or an empty folder")
    except OSError as error:
        raise FileError.from_os_error(target, error, "write") from error


@contextmanager
def new_folder(target: str | PathLike[str]) -> Iterator[Path]:
    """A folder that takes the name `target` only once the block has ended without an error."""
    check_is_free(target)
    place = Path(os.path.realpath(target))
    staged = place.with_name(f".{place.name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        staged.mkdir(parents=True)
        yield staged
        os.replace(staged, place)
    except FileError:
        raise
    except OSError as error:
        raise FileError.from_os_error(target, error, "write") from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)
