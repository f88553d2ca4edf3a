"""Changing a vocabulary: training, extending, folding, pruning, renaming, removing and borrowing."""

from typing import TYPE_CHECKING

import lazy_loader

from lexigraft.plugin import hookimpl

if TYPE_CHECKING:
    from lexigraft_editing.chat_templates import render_chat
    from lexigraft_editing.protection import protected_texts
    from lexigraft_editing.protocols import Borrowing, Removing
    from lexigraft_editing.removal import RemovalReport
    from lexigraft_editing.terms import TermsReport, add_terms
    from lexigraft_text import rank_by_relevance
else:
    __getattr__, __dir__, _ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "chat_templates": ["render_chat"],
            "protection": ["protected_texts"],
            "protocols": ["Borrowing", "Removing"],
            "relevance": ["rank_by_relevance"],
            "removal": ["RemovalReport"],
            "terms": ["TermsReport", "add_terms"],
        },
    )

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = ("lexigraft_bpe", "lexigraft_text")

__all__ = [
    "Borrowing",
    "RemovalReport",
    "Removing",
    "TermsReport",
    "add_terms",
    "protected_texts",
    "rank_by_relevance",
    "render_chat",
]

_OPERATIONS = {"borrow": f"{__name__}.borrowing:borrow", "remove": f"{__name__}.removal:remove"}


@hookimpl
def lexigraft_operations() -> dict[str, str]:
    modules = {"adding": ("add", "roles"), "operations": ("extend", "fold", "prune", "rename", "train")}
    checked = {name: f"{__name__}.{file}:{name.upper()}" for file in modules for name in modules[file]}
    return _OPERATIONS | checked | {"count": f"{__name__}.operations:count"}
