"""From a changed tokenizer to a working transformers model."""

from typing import TYPE_CHECKING

from lexigraft.plugin import hookimpl, lazy_names

if TYPE_CHECKING:
    from lexigraft_transformers.backend.shim import Backend  # noqa: F401  (pickles name it here)
    from lexigraft_transformers.backend.switching import use_lexigraft

LEXIGRAFT_HOOK_API = 1

__all__ = ["use_lexigraft"]
__getattr__ = lazy_names(__name__, {"Backend": "backend.shim", "use_lexigraft": "backend.switching"})


@hookimpl
def lexigraft_names() -> dict[str, str]:
    return {
        "embedding_map": "lexigraft_transformers.correspondence:embedding_map",
        "graft_embeddings": "lexigraft_transformers.embeddings:graft_embeddings",
    }
