"""The standard normalizers, pre-tokenizers, post-processors and decoders, the word-level model, and the presets.

Each kind has its own subpackage, as in `lexigraft_text.normalizers.Lowercase`.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

import lazy_loader

from lexigraft.plugin import hookimpl
from lexigraft_text.catalog import DECODERS, NORMALIZERS, POST_PROCESSORS, PRE_TOKENIZERS, UNTYPED, offers

if TYPE_CHECKING:
    from lexigraft_text.patterns import Regex
    from lexigraft_text.relevance import rank_by_relevance
else:
    __getattr__, __dir__, _ = lazy_loader.attach(
        __name__, submod_attrs={"patterns": ["Regex"], "relevance": ["rank_by_relevance"]}
    )

LEXIGRAFT_HOOK_API = 1


__all__ = ["Regex", "rank_by_relevance"]


@hookimpl
def lexigraft_normalizers() -> dict[str, str]:
    standard = offers("normalizers", NORMALIZERS)
    return standard | {"Bert": standard["BertNormalizer"]}  # as some files name it


@hookimpl
def lexigraft_pre_tokenizers() -> dict[str, str]:
    return offers("pre_tokenizers", PRE_TOKENIZERS)


@hookimpl
def lexigraft_post_processors() -> dict[str, str]:
    return offers("post_processors", POST_PROCESSORS)


@hookimpl
def lexigraft_decoders() -> dict[str, str]:
    return offers("decoders", DECODERS)


@hookimpl
def lexigraft_models() -> dict[str, str]:
    return {"WordLevel": "lexigraft_text.word_level:WordLevel"}


@hookimpl
def lexigraft_trainers() -> dict[str, str]:
    return {"WordLevel": "lexigraft_text.word_level:WordLevelTrainer"}


@hookimpl(trylast=True)
def lexigraft_infer_type(kind: str, keys: Collection[str]) -> str | None:
    return next((name for name, needed in UNTYPED.get(kind, {}).items() if needed.issubset(keys)), None)
