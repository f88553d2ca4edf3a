"""What a component may do beyond its protocol. Each ability is optional, and needs only its members, no base class."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Literal, Protocol, Self, TypeAlias, TypeGuard, TypeVar

from lexigraft.protocols.stages import AddedVocabulary, Edit, Lookup, Model, PreTokenizer, Span, Token
from lexigraft.protocols.vocab import Vocab

A = TypeVar("A")
Fragment: TypeAlias = tuple[str, bool]
"""Some text of one of the pieces that decoders pass on, and whether that piece ends with it."""


def can(component: object, ability: Callable[..., A]) -> TypeGuard[A]:
    """Whether a component has an ability, which the first of its members shows. It is far faster than `isinstance`."""
    return hasattr(component, _first_member(ability))


@cache
def _first_member(ability: Callable[..., object]) -> str:
    return next(name for name in vars(ability) if not name.startswith("_"))


class Compiled(Protocol):
    def kernel(self) -> object | None:
        """Any step: a capsule that does the same work natively, as `include/lexigraft/kernel.h` describes."""


class Aligning(Protocol):
    def edits(self, text: str) -> Iterable[Edit]:
        """A normalizer's changes, in order and not overlapping. Without them, offsets are inferred from its result."""


class Prefixing(Protocol):
    @property
    def scope(self) -> Literal["all", "start", "first"]:
        """It is "start" if a normalizer only puts text before each piece, and "first" if only before the first."""


class Anchoring(Protocol):
    @property
    def anchor(self) -> Literal["start", "end", "output"]:
        """Which of a normalizer's output still counts as the start of the input, for a later step of scope "first".

        By default it is the text of an edit that starts in the first characters, and with "end" that of an edit that
        ends in them. With "output", it is whatever comes first once deletions are made.
        """


class Inserting(Protocol):
    @property
    def inserts(self) -> Iterable[str]:
        """The strings that a normalizer writes. A special token among them is matched after normalization."""


class Renumbering(Protocol):
    def with_vocab(self, vocab: Vocab) -> Model:
        """The model under other ids, perhaps with more entries that it should avoid. By default `vocab` is replaced."""


class Renaming(Protocol):
    def renamed(self, names: Mapping[str, str]) -> Model:
        """The model with some tokens under new names, in its options too."""


class HasUnknownToken(Protocol):
    @property
    def unk_token(self) -> str | None:
        """The token that a model gives for text that it cannot spell."""


class ShowsUnknownText(Protocol):
    @property
    def keeps_unknown_text(self) -> bool:
        """Whether `Encoding.tokens` shows the text that a model could not spell, in place of its unknown token."""


class Sampling(Protocol):
    @property
    def samples(self) -> bool:
        """Whether `sample` is to be called in place of the model's `tokenize`."""

    def sample(self, word: str, seed: int) -> Iterable[Token]: ...


class Carrying(Protocol):
    @property
    def carries(self) -> bool:
        """Whether a word's tokens depend on the words before it, so that `tokenize_after` replaces `tokenize`."""

    def tokenize_after(self, word: str, state: int) -> tuple[Iterable[Token], int]:
        """The tokens, and the next word's state of 32 bits. It is 0 at the start of a text and after an added token."""


class Splitting(Protocol):
    def splitter(self) -> PreTokenizer | None:
        """Cuts that no token of a model crosses, even once extended. They let the word cache work on long pieces."""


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
