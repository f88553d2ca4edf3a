"""What a model must do to take part in an edit. It needs no base class, only the method."""

from collections.abc import Collection, Sequence
from typing import Any, Protocol, Self, runtime_checkable

from lexigraft import InvalidTypeError, InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import Extension, Pruning


@runtime_checkable
class Removing(Protocol):
    """A model that can give up the tokens that it is told to. One that can only `prune` is asked to do that."""

    def without(self, tokens: Collection[str], job: Pruning) -> Self:
        """This model without the tokens, and without any that it cannot make once they are gone.

        Those in `job.reserved` stay, and so do those that some text needs in order to be spelt. No id changes.
        """


@runtime_checkable
class Borrowing(Protocol):
    """A model that can choose among another's tokens. One that can only `fold` is given whole words."""

    def borrow(self, tokens: Sequence[str], words: WordCounts, job: Extension) -> Self:
        """This model and up to `len(job.ids)` new tokens: some of `tokens`, and any that it needs to make those.

        The tokens are spelt in this model's manner, and it has none of them. Those that shorten the words most come
        first, and then the others in their order. There may be no words. No existing entry changes.
        """


def model_that_can(verb: str, tokenizer: Tokenizer) -> Any:
    """The tokenizer's model, if it has the method `verb`."""
    if not isinstance(tokenizer, Tokenizer):
        raise InvalidTypeError(f"{verb} takes a lexigraft.Tokenizer, not {tokenizer!r:.80}")
    if not hasattr(tokenizer.model, verb):
        raise InvalidValueError(f"cannot {verb} a {type(tokenizer.model).__name__} model: its plugin has no `{verb}`")
    return tokenizer.model
