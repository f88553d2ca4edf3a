"""What the core tells a trainer or a model about the work that it asks for."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

from attrs import field, frozen

from lexigraft.base.errors import InvalidValueError
from lexigraft.base.progress import Advance, progress_bar
from lexigraft.protocols.stages import Model, Respelling
from lexigraft.protocols.word_counts import WordCounts


class Catalog(Protocol):
    """The part of a registry that a job needs: it finds the classes that other plugins offer."""

    def get(self, kind: str, name: str) -> Any: ...

    def names(self, kind: str) -> list[str]: ...


@frozen(kw_only=True)
class Job:
    _default_registry: ClassVar[Callable[[], Catalog]]
    """The registry layer sets this, since it comes after the protocols."""

    reserved: frozenset[str] = frozenset()
    """The added tokens. No learned token may equal one, and none may be removed."""
    respelling: Respelling | None = None
    """The step that wrote the words in its own alphabet, if there is one."""
    registry: Catalog = field(factory=lambda: Job._default_registry())
    show_progress: bool = False

    def progress(self, label: str, total: int | None = None) -> AbstractContextManager[Advance]:
        """A progress bar, if one is wanted. It gives a function that takes the amount done so far."""
        return progress_bar(label, total, enabled=self.show_progress)


@frozen(kw_only=True)
class Training(Job):
    """What a trainer is told, beside the word counts."""

    model: Model | None = None
    """The model that is being replaced. A trainer of its kind keeps the options that it declares."""

    def room(self, vocab_size: int, required: Collection[str]) -> int:
        """How many tokens are left to learn, after the added and the `required` ones. It raises if those do not fit."""
        least = len(self.reserved.union(required))
        if vocab_size < least:
            raise InvalidValueError(
                f"vocab_size is {vocab_size}, but the alphabet and the added tokens alone need {least}; "
                f"ask for at least {least}"
            )
        return vocab_size - least


@frozen(kw_only=True)
class Extension(Job):
    """What a model is told when it is to learn more tokens."""

    ids: Sequence[int]
    """The ids for the new tokens, ascending."""
    keep: WordCounts | None = None
    """Words whose tokens must stay as they are."""
    min_frequency: int = 1
    max_token_length: int | None = None
    """In characters of the vocabulary. With None, the model chooses a limit that suits its vocabulary."""
    places: memoryview | None = None
    """Where each word of `words.packed` stands, as `WordCounter.places_of` says. Only a model whose `heeds_places` is
    true is given them, and it makes no token that stands in one place. For any other, the caller sees to that."""
    place_words: Callable[[], tuple[WordCounts, memoryview]] | None = None
    """Gives the words of the places themselves, and where each stands. Unlike those of the texts, none spans lines."""


@frozen(kw_only=True)
class Folding(Job):
    """What a model is told when it is to make tokens of given words."""

    first_id: int
    """New tokens take this id and those after it."""
    inner: frozenset[str] = frozenset()
    """The characters of the words that the pipeline may also leave inside a longer word. None may stay unknown."""


@frozen(kw_only=True)
class Pruning(Job):
    """What a model is told when it is to give up tokens."""

    remove: int
    up_to: bool = False
    """Whether `remove` is only a limit, so that a model which can spare fewer tokens gives up all of those."""

    def require(self, removable: int) -> None:
        """Refuse the job if the model can spare only `removable` tokens and that is too few."""
        if self.remove > removable and not self.up_to:
            raise InvalidValueError(
                f"cannot remove {self.remove} tokens: at most {removable} can go, "
                "because the alphabet, the bytes, the added tokens and those to keep must stay"
            )


@runtime_checkable
class Extendable(Protocol):
    """A model that can go on training."""

    def extend(self, words: WordCounts, job: Extension) -> Self:
        """This model and up to `len(job.ids)` new tokens. No existing entry changes."""


@runtime_checkable
class Foldable(Protocol):
    """A model that can take given words into its vocabulary."""

    def fold(self, words: Sequence[str], job: Folding) -> Self:
        """A model that makes one token of each pre-tokenized word. No existing entry changes."""


@runtime_checkable
class Prunable(Protocol):
    """A model that can give up tokens."""

    def prune(self, words: WordCounts, job: Pruning) -> Self:
        """This model without its `job.remove` least useful tokens. The others keep their ids."""


@runtime_checkable
class Trainer(Protocol):
    """Learns a model from word counts.

    Optional members: `special_tokens`, which are added at the front before any text is read, and `show_progress`.
    """

    def train(self, words: WordCounts, job: Training) -> Model:
        """The new model. Its ids only give an order: the added vocabulary assigns the final ones."""
