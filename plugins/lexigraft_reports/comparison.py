"""What `compare` found, and its forms: a table, JSON and HTML."""

import os
from collections.abc import Sequence
from typing import Final

import attrs
import msgspec
from attrs import field, frozen

from lexigraft import InvalidValueError
from lexigraft.plugin import StrPath, counted, write_atomically
from lexigraft_reports import html
from lexigraft_reports.display import table, token_row, visible

_MOST_LISTED: Final = 8


@frozen
class Side:
    """One tokenizer's figures."""

    vocab_size: int
    tokens: int
    bytes_per_token: float
    unknown: int
    """How many of `tokens` are the unknown token. They flatter `bytes_per_token`."""
    unreachable: int
    unused: int
    """How many entries the texts never needed."""


@frozen
class Entry:
    """A token of the new vocabulary."""

    id: int
    token: str
    text: str
    """The token in the letters of the text, where the vocabulary spells bytes."""
    count: int
    """How often the texts use it."""


@frozen
class Example:
    """A passage of a document that changed. Its tokens are in the letters of the text."""

    document: int
    """Counted from 0."""
    text: str
    old: tuple[str, ...]
    new: tuple[str, ...]


@frozen
class Point:
    """The bytes per token to expect with only the first `added` of the added tokens."""

    added: int
    bytes_per_token: float


@frozen(kw_only=True)
class Comparison:
    """Two tokenizers on the same texts. `str` gives a table for the terminal, and a notebook shows it in colour."""

    documents: int
    bytes: int
    changed_documents: int
    """Those whose tokens differ. Other ids for the same tokens are no change."""
    old: Side
    new: Side
    added: int
    removed: int
    moved: int
    """How many tokens are in both vocabularies, under different ids."""
    most_used: tuple[Entry, ...] = field(repr=False)
    """The added tokens that the texts use most."""
    unused: tuple[Entry, ...] = field(repr=False)
    """The added tokens that the texts never use."""
    unreachable: tuple[Entry, ...] = field(repr=False)
    """The tokens of the new model that it does not give for their own text."""
    examples: tuple[Example, ...] = field(repr=False)
    curve: tuple[Point, ...] = field(repr=False)
    """Empty unless tokens were added and there is a gain."""

    @property
    def changed_share(self) -> float:
        return self.changed_documents / self.documents

    @property
    def gain(self) -> float:
        """The rise in bytes per token: 0.25 means that a context holds a quarter more text."""
        return self.old.tokens / self.new.tokens - 1 if self.old.tokens and self.new.tokens else 0.0

    def summary(self) -> str:
        return (
            f"{counted(self.documents, 'document')} of {counted(self.bytes, 'byte')}; "
            f"{self.changed_documents:,} changed ({self.changed_share:.1%}). "
            f"Tokens: {self.added:,} added, {self.removed:,} removed, {self.moved:,} under another id."
        )

    def figures(self) -> list[tuple[str, str, str, str]]:
        """The rows of the table, headings first."""
        old, new = self.old, self.new

        def row(label: str, before: int, after: int) -> tuple[str, str, str, str]:
            return label, f"{before:,}", f"{after:,}", f"{after - before:+,}"

        return [
            ("", "old", "new", "change"),
            ("Bytes per token", f"{old.bytes_per_token:.3f}", f"{new.bytes_per_token:.3f}", f"{self.gain:+.1%}"),
            row("Tokens in the texts", old.tokens, new.tokens),
            *([row("Unknown tokens in the texts", old.unknown, new.unknown)] if old.unknown or new.unknown else []),
            row("Vocabulary", old.vocab_size, new.vocab_size),
            row("Unused tokens", old.unused, new.unused),
            row("Unreachable tokens", old.unreachable, new.unreachable),
        ]

    def token_lists(self) -> list[tuple[str, Sequence[Entry]]]:
        """The lists of tokens that are not empty, each with its heading."""
        headings = ("Most used added tokens", "Unused added tokens", "Unreachable tokens of the new model")
        lists = (self.most_used, self.unused, self.unreachable)
        return [(heading, entries) for heading, entries in zip(headings, lists, strict=True) if entries]

    def __str__(self) -> str:
        lists = [
            f"{heading}: "
            + " ".join(f'"{visible(entry.text)}"' for entry in entries[:_MOST_LISTED])
            + " ..." * (len(entries) > _MOST_LISTED)
            for heading, entries in self.token_lists()
        ]
        examples = [f"old  {token_row(example.old)}\nnew  {token_row(example.new)}" for example in self.examples]
        blocks = [self.summary(), table(self.figures(), numbers=True), "\n".join(lists), *examples]
        return "\n\n".join(filter(None, blocks))

    def to_json(self) -> str:
        """Every attribute, and `gain` and `changed_share`."""
        values = {"gain": self.gain, "changed_share": self.changed_share} | attrs.asdict(self)
        return msgspec.json.format(msgspec.json.encode(values), indent=2).decode()

    def to_html(self) -> str:
        """A page that needs no other file."""
        return html.comparison_page(self)

    def _repr_html_(self) -> str:
        return html.comparison_fragment(self)

    def save(self, path: StrPath) -> None:
        """Write the report in the form that the name asks for: .html, .json or .txt."""
        form = {"html": self.to_html, "json": self.to_json, "txt": self.__str__}[report_form(path)]
        write_atomically(path, (form().rstrip("\n") + "\n").encode())


def report_form(path: StrPath) -> str:
    form = os.path.splitext(path)[1].lower().removeprefix(".")
    if form not in ("html", "htm", "json", "txt"):
        raise InvalidValueError(f"{path}: end the name of a report with .html, .json or .txt")
    return "html" if form == "htm" else form
