"""Byte-pair encoding: the model, its trainer, and extending, folding and pruning it."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import lazy_loader

from lexigraft.plugin import hookimpl

if TYPE_CHECKING:
    from lexigraft_bpe.model import BPE
    from lexigraft_bpe.parity.operation import parity_bpe
    from lexigraft_bpe.superwords.plan import SuperwordPlan
    from lexigraft_bpe.trainer import BpeTrainer
else:
    # A pickled model holds a `Merges`, and finds that class here.
    __getattr__, __dir__, _ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "merges": ["Merges"],
            "model": ["BPE"],
            "parity.operation": ["parity_bpe"],
            "superwords.plan": ["SuperwordPlan"],
            "trainer": ["BpeTrainer"],
        },
    )

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = ("lexigraft_text",)

__all__ = ["BPE", "BpeTrainer", "SuperwordPlan", "parity_bpe"]


@hookimpl
def lexigraft_models() -> dict[str, str]:
    return {"BPE": "lexigraft_bpe:BPE"}


@hookimpl
def lexigraft_presets() -> dict[str, str]:
    return {"gpt2": "lexigraft_text.presets:gpt2", "llama3": "lexigraft_text.presets:llama3"}


@hookimpl
def lexigraft_trainers() -> dict[str, str]:
    return {"BPE": "lexigraft_bpe:BpeTrainer"}


@hookimpl(tryfirst=True)
def lexigraft_infer_type(kind: str, keys: Collection[str]) -> str | None:
    return "BPE" if kind == "model" and "merges" in keys else None


@hookimpl
def lexigraft_operations() -> dict[str, str]:
    return {"parity": "lexigraft_bpe:parity_bpe"}
