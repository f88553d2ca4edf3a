"""From a changed tokenizer to a working transformers model."""

from typing import TYPE_CHECKING

from lexigraft.plugin import hookimpl, lazy_names

if TYPE_CHECKING:
    from lexigraft_transformers.backend.switching import use_lexigraft
    from lexigraft_transformers.grafting.checkpoints import graft_checkpoint
    from lexigraft_transformers.grafting.command import graft
    from lexigraft_transformers.grafting.models import fit_tokenizer, graft_model
    from lexigraft_transformers.grafting.report import GraftReport

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = ("lexigraft_workflows",)

__all__ = ["GraftReport", "fit_tokenizer", "graft", "graft_checkpoint", "graft_model", "use_lexigraft"]
__getattr__ = lazy_names(
    __name__,
    {
        "Backend": "backend.shim",  # pickles name it here
        "GraftReport": "grafting.report",
        "fit_tokenizer": "grafting.models",
        "graft": "grafting.command",
        "graft_checkpoint": "grafting.checkpoints",
        "graft_model": "grafting.models",
        "use_lexigraft": "backend.switching",
    },
)


@hookimpl
def lexigraft_names() -> dict[str, str]:
    return {
        "embedding_map": "lexigraft_transformers.correspondence:embedding_map",
        "graft_checkpoint": "lexigraft_transformers:graft_checkpoint",
        "graft_embeddings": "lexigraft_transformers.embeddings:graft_embeddings",
        "graft_model": "lexigraft_transformers:graft_model",
    }


@hookimpl
def lexigraft_steps() -> dict[str, str]:
    return {"graft": "lexigraft_transformers.grafting.command:Graft"}


@hookimpl
def lexigraft_commands() -> dict[str, str]:
    return {"graft": "lexigraft_transformers.grafting.command:GraftCommand"}


@hookimpl
def lexigraft_initializers() -> dict[str, str]:
    names = ("mean", "first", "position", "length")
    return {name: f"lexigraft_transformers.grafting.initializers:{name}" for name in names}
