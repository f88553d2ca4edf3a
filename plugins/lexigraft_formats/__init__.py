"""Tokenizers in other formats, and the folders of pretrained models.

The formats are reached through `lexigraft.load` and `lexigraft.export`.
"""

from typing import TYPE_CHECKING, Any

from lexigraft.plugin import hookimpl, offered_names

if TYPE_CHECKING:
    from lexigraft.plugin import DocumentV2

LEXIGRAFT_HOOK_API = 1

__all__ = ["graft_checkpoint", "graft_model"]
# Another plugin defines these two. They can still be imported from here, where they once were.
__getattr__ = offered_names(__name__, {}, __all__)


@hookimpl
def lexigraft_tokenizer_formats() -> dict[str, str]:
    return {
        "transformers": "lexigraft_formats.pretrained.folder:TransformersFolder",
        "tiktoken": "lexigraft_formats.tiktoken:Tiktoken",
        "sentencepiece": "lexigraft_formats.sentencepiece.format:SentencePiece",
        "vocab.txt": "lexigraft_formats.vocab_txt:VocabTxt",
        "vocab.json": "lexigraft_formats.vocab_json:VocabJson",
        "gguf": "lexigraft_formats.gguf.format:Gguf",
        "unsupported": "lexigraft_formats.file_names:Unsupported",
    }


@hookimpl
def lexigraft_operations() -> dict[str, str]:
    return {"to-gguf": "lexigraft_formats.gguf.conversion:to_gguf"}


@hookimpl(trylast=True)
def lexigraft_folder_format() -> str:
    return "transformers"


@hookimpl(trylast=True)
def lexigraft_migrate(document: "DocumentV2", source: str) -> dict[str, Any]:
    from lexigraft_formats.version_two import components

    return components(document, source)
