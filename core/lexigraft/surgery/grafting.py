"""What extending, folding and pruning share."""

from typing import Any

from lexigraft.errors import InvalidTypeError, InvalidValueError
from lexigraft.protocols import Model
from lexigraft.tokenizer import Tokenizer


def model_that_can(verb: str, tokenizer: Tokenizer) -> Any:
    """The tokenizer's model, if its plugin implements `verb`."""
    if not isinstance(tokenizer, Tokenizer):
        raise InvalidTypeError(f"{verb} takes a lexigraft.Tokenizer, not {tokenizer!r:.80}")
    if not hasattr(tokenizer.model, verb):
        raise InvalidValueError(f"cannot {verb} a {type(tokenizer.model).__name__} model: its plugin has no `{verb}`")
    return tokenizer.model


def job_context(tokenizer: Tokenizer) -> dict[str, Any]:
    """The fields that every job has."""
    reserved = frozenset([*tokenizer.added_vocabulary.ids, *tokenizer._referenced()])
    return {"reserved": reserved, "respelling": tokenizer.respelling, "registry": tokenizer.registry}


def with_ids_kept(tokenizer: Tokenizer, model: Model) -> Tokenizer:
    """The tokenizer with a model that has grown or shrunk around the added tokens, so those at the end get pinned."""
    added = tokenizer.added_vocabulary
    at_end = [content for content in added.ids if added.place_of(content) == "end"]
    return tokenizer._evolve(_model=model, added_vocabulary=added.add(at_end, None, {}))
