"""What a component may do beyond its protocol. Each ability is optional, and needs only its members, no base class."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Protocol, Self, TypeAlias, TypeGuard, TypeVar

from lexigraft.base.sampling import Random
from lexigraft.protocols.stages import (
    AddedVocabulary,
    Composite,
    Edit,
    Lookup,
    Model,
    PreTokenizer,
    Respelling,
    Span,
    Token,
    flatten,
)
from lexigraft.protocols.vocab import Vocab

__all__ = [
    "Aligning",
    "Building",
    "Compiled",
    "Composite",
    "Explainable",
    "Fragment",
    "HasCaveats",
    "HasUnknownToken",
    "NamingRoles",
    "Random",
    "Rebinding",
    "Relabelling",
    "Renumbering",
    "Respelling",
    "Sampling",
    "SelfChecking",
    "Splitting",
    "StreamStage",
    "Streaming",
    "Trimming",
    "can",
    "flatten",
]

A = TypeVar("A")
Fragment: TypeAlias = tuple[str, bool]
"""Some text of one of the pieces that decoders pass on, and whether that piece ends with it."""


def can(component: object, ability: Callable[..., A]) -> TypeGuard[A]:
    """Whether a component has an ability. It looks only for the first member, so it is far faster than `isinstance`."""
    return hasattr(component, _first_member(ability))


@cache
def _first_member(ability: Callable[..., object]) -> str:
    return next(name for name in vars(ability) if not name.startswith("_"))


class Compiled(Protocol):
    def kernel(self) -> object | None:
        """A capsule that does a step's or a model's work in compiled code, as `kernel.h` describes."""


class Aligning(Protocol):
    def edits(self, text: str) -> Iterable[Edit]:
        """A normalizer's changes, in order and not overlapping. Without them, offsets are inferred from its result."""


class Renumbering(Protocol):
    def with_vocab(self, vocab: Vocab) -> Model:
        """The model with these ids for its tokens. Any other entries are added tokens, which it need never produce.

        Without this method, the model's attrs field `vocab` is replaced.
        """


class HasUnknownToken(Protocol):
    @property
    def unk_token(self) -> str | None:
        """The token that a model gives for text that it cannot encode.

        If the model also has `keeps_unknown_text = True`, `Encoding.tokens` shows that text in place of this token.
        """


class Sampling(Protocol):
    @property
    def samples(self) -> bool:
        """Whether `sample` is to be called in place of the model's `tokenize`."""

    def sample(self, word: str, seed: int) -> Iterable[Token]: ...


class Splitting(Protocol):
    def splitter(self) -> PreTokenizer | None:
        """A pre-tokenizer that cuts only where no token of the model can cross, even after it is extended.

        It changes no id. It lets words be cached in a pipeline that hands the model whole sentences.
        """


class Building(Protocol):
    def builds(self, token: str) -> bool:
        """Whether an entry is the model's own, and not just an added token that is stored among its entries."""


class SelfChecking(Protocol):
    def problems(self) -> Iterable[str]:
        """Faults that do not stop a model from loading, which `check` reports."""


class HasCaveats(Protocol):
    def caveats(self) -> Iterable[str]:
        """What other libraries will do differently with a model's saved file. `save` warns of each."""


class Explainable(Protocol):
    def explain_split(self, word: str, show: Callable[[str], str]) -> Iterable[tuple[Sequence[str], str]]:
        """For `inspect`: a model's steps or alternatives, each as tokens and a remark. `show` quotes a token."""


class Trimming(Protocol):
    @property
    def trim_offsets(self) -> bool:
        """Whether a post-processor's `trim` is to narrow each token's span."""

    def trim(self, token: str, span: Span, first: bool) -> Span: ...


class Rebinding(Protocol):
    def rebind(self, lookup: Lookup) -> Self:
        """The post-processor with the names and ids that its fixed tokens have after a change of vocabulary."""


class NamingRoles(Protocol):
    @property
    def roles(self) -> Mapping[str, str]:
        """A post-processor's tokens by role, as in `{"cls": "[CLS]"}`. Undeclared roles are inferred from them."""


class StreamStage(Protocol):
    def push(self, text: str, ends: bool) -> Iterable[Fragment]:
        """Take a fragment, and give the output that no later input can change."""

    def finish(self) -> Iterable[Fragment]:
        """Give the rest, and end the last piece."""


class Streaming(Protocol):
    def stream(self) -> StreamStage:
        """A decoder's `decode`, for input that arrives in fragments."""


class Relabelling(Protocol):
    def relabelled(self, entries: Mapping[str, tuple[str, int]]) -> AddedVocabulary:
        """An added vocabulary's tokens in the same places, each with the new name and id that `entries` has for it.

        A token with no entry is dropped. Without this method, the class is called with no arguments, and the tokens
        are added again.
        """
