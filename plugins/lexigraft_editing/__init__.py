"""Editing a vocabulary: removing tokens, borrowing them from another tokenizer, and taking in a list of terms."""

from typing import TYPE_CHECKING

from lexigraft.plugin import lazy_names

if TYPE_CHECKING:
    from lexigraft_editing.relevance import rank_by_relevance

LEXIGRAFT_HOOK_API = 1

__all__ = ["rank_by_relevance"]
__getattr__ = lazy_names(__name__, {"rank_by_relevance": "relevance"})
