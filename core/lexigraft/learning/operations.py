"""What an operation tells a model about the tokenizer around it."""

from typing import Any, TypeVar

from lexigraft.protocols.jobs import Job
from lexigraft.tokenizer import Tokenizer

J = TypeVar("J", bound=Job)


def job_for(kind: type[J], tokenizer: Tokenizer, **options: Any) -> J:
    """A job such as `Pruning`, which tells the model of this tokenizer's reserved tokens, alphabet and registry."""
    reserved = frozenset([*tokenizer.added_vocabulary.ids, *tokenizer._referenced()])
    return kind(reserved=reserved, respelling=tokenizer.respelling, registry=tokenizer.registry, **options)
