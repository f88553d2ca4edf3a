"""WordPiece, the model of BERT: each word is cut into the longest pieces that the vocabulary has, left to right."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import lazy_loader

from lexigraft.plugin import hookimpl

if TYPE_CHECKING:
    from lexigraft_wordpiece.model import WordPiece
    from lexigraft_wordpiece.trainer import WordPieceTrainer
else:
    __getattr__, __dir__, _ = lazy_loader.attach(
        __name__, submod_attrs={"model": ["WordPiece"], "trainer": ["WordPieceTrainer"]}
    )

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = ("lexigraft_bpe", "lexigraft_text")

__all__ = ["WordPiece", "WordPieceTrainer"]


@hookimpl
def lexigraft_models() -> dict[str, str]:
    return {"WordPiece": "lexigraft_wordpiece:WordPiece"}


@hookimpl
def lexigraft_presets() -> dict[str, str]:
    return {"bert": "lexigraft_text.presets:bert"}


@hookimpl
def lexigraft_trainers() -> dict[str, str]:
    return {"WordPiece": "lexigraft_wordpiece:WordPieceTrainer"}


@hookimpl
def lexigraft_infer_type(kind: str, keys: Collection[str]) -> str | None:
    needed = {"vocab", "unk_token", "continuing_subword_prefix", "max_input_chars_per_word"}
    return "WordPiece" if kind == "model" and needed.issubset(keys) and "merges" not in keys else None
