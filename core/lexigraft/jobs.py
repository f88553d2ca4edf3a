"""What the core tells a trainer or a model about the work that it asks for."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from attrs import field, frozen

from lexigraft.errors import InvalidValueError
from lexigraft.progress import Advance, progress_bar
from lexigraft.protocols import Model, Respelling
from lexigraft.registry import Registry, default_registry

if TYPE_CHECKING:
    from lexigraft.word_counts import WordCounts


@frozen(kw_only=True)
class Job:
    reserved: frozenset[str] = frozenset()
    """The added tokens. No learned token may equal one, and none may be removed."""
    respelling: Respelling | None = None
    """The step that wrote the words in its own alphabet, if there is one."""
    registry: Registry = field(factory=default_registry)
    show_progress: bool = False

    def progress(self, label: str, total: int | None = None) -> AbstractContextManager[Advance]:
        """A progress bar, if one is wanted. It gives a function that takes the amount done so far."""
        return progress_bar(label, total, enabled=self.show_progress)


@frozen(kw_only=True)
class Training(Job):
    model: Model | None = None
    """The model that is being replaced. A trainer of its kind keeps the options that it declares."""

    def room(self, vocab_size: int, required: Collection[str]) -> int:
        """How many tokens fit beside the added and the `required` ones; an error if not even those do."""
        least = len(self.reserved.union(required))
        if vocab_size < least:
            raise InvalidValueError(
                f"vocab_size is {vocab_size}, but the alphabet and the added tokens alone need {least}; "
                f"ask for at least {least}"
            )
        return vocab_size - least


@frozen(kw_only=True)
class Extension(Job):
    ids: Sequence[int]
    """The ids for the new tokens, ascending."""
    keep: "WordCounts | None" = None
    """Words whose tokens must stay as they are."""
    min_frequency: int = 1
    max_token_length: int | None = None
    """In characters of the vocabulary. None follows the model's habit."""


@frozen(kw_only=True)
class Folding(Job):
    first_id: int
    """New tokens take this id and those after it."""


@frozen(kw_only=True)
class Pruning(Job):
    remove: int

    def require(self, removable: int) -> None:
        """Refuse the job if the model can spare only `removable` tokens and that is too few."""
        if self.remove > removable:
            raise InvalidValueError(
                f"cannot remove {self.remove} tokens: at most {removable} can go, "
                "because the alphabet, the bytes and the added tokens must stay"
            )
