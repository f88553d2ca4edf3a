"""Changing a vocabulary: training, extending, folding, pruning, renaming, removing and borrowing."""

from typing import TYPE_CHECKING

from lexigraft.plugin import hookimpl, lazy_names

if TYPE_CHECKING:
    from lexigraft_editing.protocols import Borrowing, Removing
    from lexigraft_editing.removal import RemovalReport
    from lexigraft_editing.terms import TermsReport, add_terms
    from lexigraft_text import rank_by_relevance

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = ("lexigraft_bpe", "lexigraft_text")

__all__ = ["Borrowing", "RemovalReport", "Removing", "TermsReport", "add_terms", "rank_by_relevance"]
__getattr__ = lazy_names(
    __name__,
    {"Borrowing": "protocols", "RemovalReport": "removal", "Removing": "protocols", "rank_by_relevance": "relevance"}
    | dict.fromkeys(("TermsReport", "add_terms"), "terms"),
)

_OPERATIONS = {"borrow": f"{__name__}.borrowing:borrow", "remove": f"{__name__}.removal:remove"}


@hookimpl
def lexigraft_names() -> dict[str, str]:
    modules = {
        "FoldReport": "folding",
        "extend": "extension",
        "fold": "folding",
        "prune": "pruning",
        "rename": "renaming",
        "retrain": "training",
        "train": "training",
    }
    return _OPERATIONS | {name: f"{__name__}.{module}:{name}" for name, module in modules.items()}


@hookimpl
def lexigraft_moved(module: str) -> str | None:
    return f"{__name__}.folding" if module == "lexigraft.surgery.folding" else None


@hookimpl
def lexigraft_operations() -> dict[str, str]:
    modules = {"adding": ("add", "roles"), "operations": ("extend", "fold", "prune", "rename", "train")}
    checked = {name: f"{__name__}.{file}:{name.upper()}" for file in modules for name in modules[file]}
    return _OPERATIONS | checked | {"count": f"{__name__}.operations:count"}
