"""The Unigram model of SentencePiece, with training, extension, folding and pruning."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import lazy_loader

from lexigraft.plugin import hookimpl

if TYPE_CHECKING:
    from lexigraft_unigram.model import Unigram
    from lexigraft_unigram.trainer import UnigramTrainer
else:
    # A pickled model holds a `Pieces`, and finds that class here.
    __getattr__, __dir__, _ = lazy_loader.attach(
        __name__, submod_attrs={"model": ["Unigram"], "pieces": ["Pieces"], "trainer": ["UnigramTrainer"]}
    )

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = ("lexigraft_text",)

__all__ = ["Unigram", "UnigramTrainer"]


@hookimpl
def lexigraft_models() -> dict[str, str]:
    return {"Unigram": "lexigraft_unigram:Unigram"}


@hookimpl
def lexigraft_presets() -> dict[str, str]:
    return {"sentencepiece": "lexigraft_text.presets:sentencepiece"}


@hookimpl
def lexigraft_trainers() -> dict[str, str]:
    return {"Unigram": "lexigraft_unigram:UnigramTrainer"}


@hookimpl
def lexigraft_infer_type(kind: str, keys: Collection[str]) -> str | None:
    is_ours = kind == "model" and "vocab" in keys and "merges" not in keys and "unk_token" not in keys
    return "Unigram" if is_ours else None
