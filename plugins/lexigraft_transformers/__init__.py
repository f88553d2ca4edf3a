"""From a changed tokenizer to a working transformers model."""

from lexigraft.plugin import hookimpl

LEXIGRAFT_HOOK_API = 1

__all__: list[str] = []


@hookimpl
def lexigraft_names() -> dict[str, str]:
    return {
        "embedding_map": "lexigraft_transformers.correspondence:embedding_map",
        "graft_embeddings": "lexigraft_transformers.embeddings:graft_embeddings",
    }
