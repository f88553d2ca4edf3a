"""What extending, folding and pruning share."""

from typing import Any, TypeVar

from lexigraft.base.errors import InvalidTypeError, InvalidValueError
from lexigraft.protocols.jobs import Job
from lexigraft.tokenizer import Tokenizer

J = TypeVar("J", bound=Job)


def model_that_can(verb: str, tokenizer: Tokenizer) -> Any:
    """The tokenizer's model, if its plugin implements `verb`."""
    if not isinstance(tokenizer, Tokenizer):
        raise InvalidTypeError(f"{verb} takes a lexigraft.Tokenizer, not {tokenizer!r:.80}")
    if not hasattr(tokenizer.model, verb):
        raise InvalidValueError(f"cannot {verb} a {type(tokenizer.model).__name__} model: its plugin has no `{verb}`")
    return tokenizer.model


def job_for(kind: type[J], tokenizer: Tokenizer, **options: Any) -> J:
    """A job such as `Pruning`, which tells the model of this tokenizer's reserved tokens, alphabet and registry."""
    reserved = frozenset([*tokenizer.added_vocabulary.ids, *tokenizer._referenced()])
    return kind(reserved=reserved, respelling=tokenizer.respelling, registry=tokenizer.registry, **options)
