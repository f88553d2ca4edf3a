"""Tokenizers in other formats, and the folders of pretrained models.

The formats are reached through `lexigraft.load` and `lexigraft.export`.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import lazy_loader

from lexigraft.plugin import hookimpl

if TYPE_CHECKING:
    from lexigraft_formats import folders
    from lexigraft_formats.pretrained.hub import ModelFolder, model_folder, tokenizer_folder
else:
    __getattr__, __dir__, _ = lazy_loader.attach(
        __name__, ["folders"], submod_attrs={"pretrained.hub": ["ModelFolder", "model_folder", "tokenizer_folder"]}
    )

__all__ = ["ModelFolder", "folders", "model_folder", "tokenizer_folder"]

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = ("lexigraft_bpe", "lexigraft_text", "lexigraft_unigram", "lexigraft_wordpiece")


@hookimpl
def lexigraft_tokenizer_formats() -> dict[str, str]:
    return {
        "transformers": "lexigraft_formats.pretrained.folder:TransformersFolder",
        "folder": "lexigraft_formats.pretrained.folder:TransformersFolder",
        "tiktoken": "lexigraft_formats.tiktoken:Tiktoken",
        "tekken": "lexigraft_formats.tekken:Tekken",
        "sentencepiece": "lexigraft_formats.sentencepiece.format:SentencePiece",
        "vocab.txt": "lexigraft_formats.vocab_txt:VocabTxt",
        "vocab.json": "lexigraft_formats.vocab_json:VocabJson",
        "gguf": "lexigraft_formats.gguf.format:Gguf",
        "unsupported": "lexigraft_formats.file_names:Unsupported",
    }


@hookimpl
def lexigraft_tokenizer_classes() -> dict[str, str]:
    return {f"{name}Tokenizer": f"lexigraft_formats.pretrained.translation:{name}" for name in ("M2M100", "Marian")}


@hookimpl
def lexigraft_operations() -> dict[str, str]:
    return {"to-gguf": "lexigraft_formats.gguf.conversion:to_gguf"}


@hookimpl(trylast=True)
def lexigraft_migrate(document: Mapping[str, Any], source: str) -> dict[str, Any]:
    from lexigraft_formats.version_two import components

    return components(document, source)
