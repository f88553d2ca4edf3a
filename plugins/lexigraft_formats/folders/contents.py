"""What each file in the folder of a model or a tokenizer is, by its name."""

import os
import re
from os import PathLike
from pathlib import Path
from typing import Final

from lexigraft import FileError
from lexigraft_formats.file_names import first_bytes

VOCABULARY: Final = re.compile(
    r"(tokenizer|tekken)\.json|vocab\.(json|txt)|merges\.txt|bpe\.codes|.*\.(model(\.v\d\w*)?|spm|tiktoken)"
)
TOKENIZER_SETTINGS: Final = re.compile(r"(tokenizer_config|added_tokens|special_tokens_map)\.json|chat_template\.jinja")
MODEL_SETTINGS: Final = re.compile(
    r"((generation|processor|(video_)?preprocessor|feature_extractor|audio_tokenizer|router|sentence_[a-z-]+"
    r"|(hf_)?quant(ize|ization)?)_)?config\.json|config_(sentence_transformers|setfit)\.json"
    r"|(chat_template|modules|normalizer|entity_vocab)\.json"
)
WEIGHTS: Final = re.compile(
    r"[^.].*\.(safetensors|onnx)|.*\.(safetensors|bin)\.index\.json"
    r"|(((pytorch|tf|flax|adapter|openvino)_)?model|consolidated)([-.].*)?\.(bin|h5|msgpack|pt|pth)"
)
"""Those that are used with the tokenizer beside them. A GGUF file has its own."""
LICENCE: Final = re.compile(
    r"((model|code|weights?|data|third.party|apache|mit)[-_ ])?(licen[cs]es?|copying|copyright|notices?|use_policy)"
    r"([-_.](apache|mit|bsd|[al]?gpl|cc|model|code|weights?|llama|gemma|qwen)[\w.-]*)?(\.(txt|md|rst|pdf))?",
    re.IGNORECASE,
)
CARD: Final = "README.md"
_ADAPTER_CONFIG: Final = re.compile(r"adapter_config\.json")
_TOKENIZER_START: Final = re.compile(
    r'\{"(version":"\d\.0"|model":\{|(truncation|padding|added_tokens|normalizer|pre_tokenizer|post_processor|decoder)")'
)
_LOADED: Final = (VOCABULARY, TOKENIZER_SETTINGS, MODEL_SETTINGS, WEIGHTS, _ADAPTER_CONFIG)


def names_in(folder: str | PathLike[str], *patterns: re.Pattern[str]) -> list[str]:
    """List the names in a folder that match one of the patterns. A folder that is not there has none."""
    with FileError.on_os_error(folder):
        names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return [name for name in names if any(pattern.fullmatch(name) for pattern in patterns)]


def has_weights(folder: str | PathLike[str]) -> bool:
    """Whether a folder holds a model, whose rows belong to the ids of the tokenizer there."""
    is_configured = any(os.path.isfile(os.path.join(folder, name)) for name in ("config.json", "adapter_config.json"))
    return any(is_configured or "model" in name for name in names_in(folder, WEIGHTS))


def is_vocabulary(path: str | PathLike[str]) -> bool:
    """Whether a loader would take the file at this path for the vocabulary of its folder."""
    name = os.path.basename(path)
    is_usual = re.match(r"(tokenizer|tekken|vocab|merges|spiece|sentencepiece|spm|tiktoken|source|target)\.", name)
    return bool(VOCABULARY.fullmatch(name) and (is_usual or os.path.exists(path)))


def files_of_tokenizer(path: str | PathLike[str]) -> list[str | PathLike[str]]:
    """List the files that make up the tokenizer at a path, and in a folder also those of its model."""
    if os.path.isdir(path):
        return [os.path.join(path, name) for name in names_in(path, *_LOADED)]
    for own, partner in (("vocab.json", "merges.txt"), ("merges.txt", "vocab.json"), ("encoder.json", "vocab.bpe")):
        if os.fspath(path).endswith(own):
            return [path, os.fspath(path).removesuffix(own) + partner]
    return [path]


def check_not_a_models(path: str | PathLike[str], *, is_tokenizer: bool = False) -> None:
    """Refuse an output file that would take the place of a part of a model, or that its loader would take for one.

    A tokenizer may take the place of a vocabulary. Whether it then fits the weights is checked when it is saved.
    """
    if (start := first_bytes(path)).startswith(b"GGUF") and any(start[8:16]):  # the number of tensors
        raise FileError(
            f"{path}: it holds a model's weights, which the output would replace; "
            "choose another name, or convert a whole model with lexigraft to-gguf"
        )
    for place in (Path(os.path.abspath(path)), Path(os.path.realpath(path))):
        name, folder = place.name, place.parent
        if folder.name == "additional_chat_templates" and name.endswith(".jinja"):
            name, folder = "chat_template.jinja", folder.parent
        if is_vocabulary(place):
            is_part = not is_tokenizer
        elif any(pattern.fullmatch(name) for pattern in (TOKENIZER_SETTINGS, MODEL_SETTINGS, _ADAPTER_CONFIG)):
            is_part = True
        else:
            is_named = WEIGHTS.fullmatch(name) or LICENCE.fullmatch(name) or name == CARD or name.endswith(".py")
            is_part = bool(is_named) and place.is_file()
        if is_part and ((folder / "tokenizer_config.json").is_file() or has_weights(folder)):
            raise FileError(
                f"{path}: this name belongs to the model or the tokenizer in that folder, which the output would "
                "break; choose another name"
            )


def check_not_another_document(path: str | PathLike[str]) -> None:
    """Refuse to put a tokenizer.json in the place of other JSON, or of any other file that lies beside a model."""
    start = re.sub(r"[^!-~]", "", first_bytes(path).decode("latin-1"))  # no spaces, and the same in any encoding
    is_precious = re.match(r'[\[{]+["\d]', start) or (start and has_weights(os.path.dirname(os.path.realpath(path))))
    if is_precious and not _TOKENIZER_START.match(start) and os.path.basename(path) != "tokenizer.json":
        raise FileError(f"{path}: it is not a tokenizer, and would be overwritten; choose another name, or delete it")
