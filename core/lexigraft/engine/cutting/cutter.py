"""Cutting text into words, in Python: find added tokens, normalize, find normalized added tokens, pre-tokenize."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from lexigraft.base import limits
from lexigraft.base.errors import InvalidTypeError, InvalidValueError
from lexigraft.engine.cutting.matcher import AddedTokenMatcher
from lexigraft.protocols.abilities import Aligning, can
from lexigraft.protocols.alignment import Alignment, apply_edits, edits_of, expansion_error, expansion_limit
from lexigraft.protocols.stages import Normalizer, PreTokenizer, Span


class TextPart(NamedTuple):
    """A word, an added token, or a part of the text that later steps will still cut or rewrite."""

    text: str
    source: Callable[[int, int], Span]
    """Maps a span of `text` to the input."""
    lead: int = 0
    """How many of its characters stand at the very start of the input."""
    id: int | None = None
    """Set if it is an added token."""

    def slice(self, start: int, end: int, token_id: int | None = None) -> "TextPart":
        source = self.source
        return TextPart(
            self.text[start:end], lambda a, b: source(a + start, b + start), max(self.lead - start, 0), token_id
        )


def check_text(text: object, index: int | None = None) -> None:
    """Refuse what cannot be encoded. `index` is the text's place in a batch or a corpus."""
    name = "the text" if index is None else f"text {index}"
    if not isinstance(text, str):
        advice = "; decode it first" if isinstance(text, bytes) else ""
        raise InvalidTypeError(f"{name} must be a str, not {type(text).__name__}{advice}")
    if len(text) > limits.MAX_TEXT_CHARS:
        raise InvalidValueError(f"{name} has {len(text)} characters; the limit is {limits.MAX_TEXT_CHARS}")
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError as error:
        raise InvalidValueError(
            f"{name} has a lone surrogate, U+{ord(text[error.start]):04X}, at position {error.start}; "
            "it is not valid Unicode"
        ) from None


def split_error(step: object) -> InvalidValueError:
    return InvalidValueError(f"{type(step).__name__}.split gave spans that overlap, are out of order or leave the text")


def split_spans(step: PreTokenizer, text: str) -> Iterator[Span]:
    done = 0
    for start, end in step.split(text):
        if not done <= start <= end <= len(text):
            raise split_error(step)
        if start < end:
            yield start, end
        done = end


def is_splitter(step: object) -> bool:
    return hasattr(step, "split")


def scope_of(step: object) -> Literal["all", "start", "first"]:
    """A step's `scope` is "start" if it only puts text before each piece, and "first" if before the first only."""
    return getattr(step, "scope", "all")


def anchor_of(step: object) -> Literal["start", "end", "output"]:
    """A normalizer's `anchor` says which of its output still counts as the start of the text, for the scope "first".

    By default it is the text of an edit that starts in the first characters, and with "end" that of an edit that ends
    in them. With "output", it is whatever comes first once deletions are made.
    """
    return getattr(step, "anchor", "start")


def cut(steps: Sequence[Any], text: str, *, skip_special: bool = False, offsets: bool = False) -> Iterator[TextPart]:
    """The words and added tokens of a checked text. A step finds added tokens, normalizes or pre-tokenizes."""
    budget = expansion_limit(text)
    follow_lead = "first" in map(scope_of, steps)

    def rewrite(step: Normalizer, piece: TextPart) -> TextPart:
        nonlocal budget
        if scope_of(step) == "first" and not piece.lead:
            return piece
        if offsets or piece.lead or can(step, Aligning):
            edits = list(edits_of(step, piece.text))
        else:
            edits = [(0, len(piece.text), step.normalize(piece.text))]
        result = apply_edits(piece.text, edits, budget + 4 * len(piece.text))
        if (budget := budget - max(len(result) - len(piece.text), 0)) < 0:
            raise expansion_error()
        if not (offsets or piece.lead):
            return TextPart(result, piece.source)
        alignment, source = Alignment(edits), piece.source
        lead = piece.lead and alignment.lead(piece.lead, anchor_of(step))
        return TextPart(result, lambda a, b: source(*alignment.source(a, b)), lead)

    def apply(step: Any, pieces: Iterator[TextPart]) -> Iterator[TextPart]:
        for piece in pieces:
            if piece.id is not None:
                yield piece
            elif isinstance(step, AddedTokenMatcher):
                yield from (piece.slice(*span) for span in step.cut(piece.text, skip_special))
            elif is_splitter(step):
                yield from (piece.slice(*span) for span in split_spans(step, piece.text))
            elif (rewritten := rewrite(step, piece)).text:
                yield rewritten

    pieces = iter([TextPart(text, lambda a, b: (a, b), int(follow_lead))] if text else [])
    for step in steps:
        pieces = apply(step, pieces)
    return pieces
