"""Editing a vocabulary: removing tokens, borrowing them from another tokenizer, and judging which a corpus needs."""

from typing import TYPE_CHECKING

from lexigraft.plugin import hookimpl, lazy_names

if TYPE_CHECKING:
    from lexigraft_editing.protocols import Borrowing, Removing
    from lexigraft_editing.relevance import rank_by_relevance
    from lexigraft_editing.removal import RemovalReport

LEXIGRAFT_HOOK_API = 1

__all__ = ["Borrowing", "RemovalReport", "Removing", "rank_by_relevance"]
__getattr__ = lazy_names(
    __name__,
    {"Borrowing": "protocols", "RemovalReport": "removal", "Removing": "protocols", "rank_by_relevance": "relevance"},
)

_OPERATIONS = {"borrow": f"{__name__}.borrowing:borrow", "remove": f"{__name__}.removal:remove"}


@hookimpl
def lexigraft_names() -> dict[str, str]:
    return _OPERATIONS


@hookimpl
def lexigraft_operations() -> dict[str, str]:
    return _OPERATIONS
