"""What each stage of a pipeline must do. A component needs no base class, only these methods.

What it may do beyond them is in `abilities.py`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeAlias, runtime_checkable

from lexigraft.protocols.added_token import AddedToken

Span: TypeAlias = tuple[int, int]
"""The start and the end of some characters."""

Edit: TypeAlias = tuple[int, int, str]
"""A start, an end, and the text that takes their place. Each new character stands for all of the old ones."""

Token: TypeAlias = tuple[int, int, int]
"""An id, and the start and the end of the characters of the word that it stands for."""

Place: TypeAlias = Literal["front", "end"]

Lookup: TypeAlias = Callable[[str], tuple[str, int] | None]
"""Gives a token's present name and id, or None to leave a reference to it as it is."""


@runtime_checkable
class Composite(Protocol):
    """A component that is a list of simpler ones, as `Sequence`, `ByteLevel` and `Metaspace` are."""

    def steps(self) -> Sequence[Any]:
        """The parts, in order; they may be composites too. Those of a pre-tokenizer may include normalizers."""


@runtime_checkable
class Normalizer(Protocol):
    """Rewrites text. It is never given an empty one."""

    def normalize(self, text: str) -> str: ...


@runtime_checkable
class Respelling(Normalizer, Protocol):
    """A step that writes all text in a fixed alphabet, as the byte-level step writes each byte as a character."""

    @property
    def alphabet(self) -> Sequence[str]:
        """Every character that it can write. Trainers keep them all."""

    def to_bytes(self, token: str) -> bytes | None:
        """The UTF-8 bytes that a token spells, or None if it has a character outside the alphabet."""


@runtime_checkable
class PreTokenizer(Protocol):
    """Cuts text into words. It is never given an empty one."""

    def split(self, text: str) -> Iterable[Span]:
        """The words, in order and not overlapping. Text outside them is dropped, and so are empty words."""


@runtime_checkable
class Model(Protocol):
    """Turns one word into tokens."""

    @property
    def vocab(self) -> Mapping[str, int] | Any:  # without Any, pyright rejects an attrs field that has a converter
        """The id of each token."""

    def tokenize(self, word: str) -> Iterable[Token]: ...


@runtime_checkable
class AddedVocabulary(Protocol):
    """Decides the final id of every token. It is immutable."""

    @property
    def tokens(self) -> Mapping[int, AddedToken] | Any:  # Any is for pyright, as in Model, and for cached properties
        """The added tokens by final id."""

    @property
    def ids(self) -> Mapping[str, int] | Any:
        """The final ids by content."""

    def place_of(self, content: str) -> Place | None:
        """Where a token goes when the model changes; None if it keeps its id."""

    def add(self, tokens: Sequence[str | AddedToken], place: Place | None, vocab: Mapping[str, int]) -> Self:
        """A copy that also has these tokens, with ids that do not clash with the model's `vocab`. No id moves.

        `place` says where `arrange` will put them later. With None they keep their ids.
        """

    def arrange(self, vocab: Mapping[str, int]) -> tuple[Self, Mapping[str, int]]:
        """Number the added tokens together with a model's `vocab`. Returns the renumbered copy, and the model's ids."""


class Slot(NamedTuple):
    """One item of a post-processor's template: the tokens of input `sequence`, or if that is None, one `token`."""

    sequence: int | None
    type_id: int
    token: str = ""
    id: int = 0


Layout: TypeAlias = Sequence[Sequence[Slot]]
"""Groups of slots. It starts as one group for each input, and is joined in the end."""


@runtime_checkable
class PostProcessor(Protocol):
    """Lays out one or two sequences and the fixed tokens around them."""

    def arrange(self, layout: Layout, add_special_tokens: bool) -> Layout: ...


class LiteralToken(str):
    """An added token as a decoder gets it. It is plain text, so a byte-level decoder must not map it to bytes."""

    __slots__ = ()


@runtime_checkable
class Decoder(Protocol):
    """Turns tokens back into pieces of text, which the next decoder takes or which are joined."""

    def decode(self, tokens: list[str]) -> list[str]: ...


def flatten(component: object) -> list[Any]:
    """The steps of a component, with every composite replaced by its own; none for None."""
    if component is None:
        return []
    if hasattr(component, "steps"):
        return [step for part in component.steps() for step in flatten(part)]
    return [component]


def layout_of(steps: Sequence[Any], sequences: int, add_special_tokens: bool = True) -> list[Slot]:
    """The places that the steps of a post-processor give to one text or to two, and to their own tokens."""
    layout: Layout = [[Slot(at, at)] for at in range(sequences)]
    for step in steps:
        layout = step.arrange(layout, add_special_tokens)
    return [slot for group in layout for slot in group]
