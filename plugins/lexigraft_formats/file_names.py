"""What a file's name says about its format."""

import os
import re
from os import PathLike
from typing import ClassVar

import attrs

from lexigraft import FileError, InvalidValueError, Registry, Tokenizer

_OUR_ENDINGS = (".json", ".txt", ".tiktoken", ".gguf", "vocab.bpe")
_OTHER_ENDINGS = {
    "a model's weights": ".safetensors .pt .pth .ckpt .bin .h5 .keras .npy .npz .onnx .ort .pb .tflite .ggml",
    "a pickle": ".pkl .pickle .joblib",
    "a compressed file": ".gz .bz2 .xz .zst .zip .tar .tgz .7z",
    "a table": ".csv .tsv .jsonl .ndjson .parquet .arrow .xlsx",
    "a document in another language than JSON": ".yaml .yml .toml .xml .html .proto .msgpack",
    "another tool's vocabulary": ".vocab .bpe .codes .kit",
    "a part of a pretrained model's folder": "tokenizer_config.json special_tokens_map.json added_tokens.json",
}


def is_model_name(path: str) -> bool:
    """Whether a name is one that SentencePiece models have. Mistral's end with a version, as in tokenizer.model.v3."""
    return bool(re.search(r"\.(model|spm)(\.v\d\w*)?\Z", path.lower()))


def says_nothing(path: str) -> bool:
    """Whether a name leaves the format open, so that the content of the file decides."""
    return not path.lower().endswith(_OUR_ENDINGS) and not is_model_name(path)


def first_bytes(path: str | PathLike[str]) -> bytes:
    """Read the start of a regular file. Anything else gives no bytes, since reading a pipe would use it up."""
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as file:
            return file.read(300)
    except OSError:
        return b""


@attrs.frozen
class Unsupported:
    """Claims the names that promise a format which no plugin offers, so that none of them is filled with JSON."""

    last_resort: ClassVar[bool] = True

    @staticmethod
    def recognizes(path: str) -> bool:
        return _promise(path) is not None and not os.path.isdir(path)

    def read(self, source: str | PathLike[str], registry: Registry) -> Tokenizer:
        """Read the file as a tokenizer.json, which `Tokenizer.save` writes under any name."""
        try:
            return Tokenizer.from_file(source, registry=registry)
        except FileError as error:
            if not os.path.isfile(source):
                raise
            raise FileError(f"{error}; its name suggests {_promise(source)}, which cannot be loaded") from error

    def write(self, tokenizer: Tokenizer, target: str | PathLike[str]) -> None:
        names = ", ".join(name for name in tokenizer.registry.names("format") if name != "unsupported")
        raise InvalidValueError(
            f"{target}: this name promises {_promise(target)}, which lexigraft cannot write; "
            f"choose another name, or one of these formats: {names}"
        )


def _promise(path: str | PathLike[str]) -> str | None:
    name = os.fspath(path).lower()
    return next((kind for kind, endings in _OTHER_ENDINGS.items() if name.endswith(tuple(endings.split()))), None)
