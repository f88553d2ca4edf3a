"""What `compare` found, and its forms: a table, JSON and HTML."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, ClassVar, Final

import attrs
import msgspec
from attrs import field, frozen

import lexigraft_reports.html as html
from lexigraft.plugin import counted
from lexigraft_reports.display import table, token_row, visible
from lexigraft_reports.plot import gain_plot
from lexigraft_reports.saving import save_report

_MOST_LISTED: Final = 8
_MOST_FILES_LISTED: Final = 30
_MOST_ON_A_PAGE: Final = 100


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


@frozen
class FileRow:
    """The figures for one file of a corpus."""

    name: str
    documents: int
    bytes: int
    changed_documents: int
    old_tokens: int
    new_tokens: int

    @property
    def gain(self) -> float:
        return _gain(self.old_tokens, self.new_tokens)


def _gain(old_tokens: int, new_tokens: int) -> float:
    return old_tokens / new_tokens - 1 if old_tokens and new_tokens else 0.0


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
    names: tuple[str, str] = ("old", "new")
    """What the old and the new tokenizer are called."""
    files: tuple[FileRow, ...] = field(default=(), repr=False)
    """A row for each file, if the texts were a `Corpus`."""

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Comparison.__init__(self, **state)  # which gives older pickles the fields that they lack

    @property
    def changed_share(self) -> float:
        return self.changed_documents / self.documents

    @property
    def gain(self) -> float:
        """The rise in bytes per token: 0.25 means that a context holds a quarter more text."""
        return _gain(self.old.tokens, self.new.tokens)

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

    def key_figures(self) -> dict[str, float]:
        """For the table of a study."""
        new = {"tokens": self.new.tokens, "bytes_per_token": self.new.bytes_per_token, "unknown": self.new.unknown}
        return new | {"gain": self.gain, "added": self.added, "unused": len(self.unused), "removed": self.removed}

    def token_lists(self) -> list[tuple[str, Sequence[Entry]]]:
        """The lists of tokens that are not empty, each with its heading."""
        headings = ("Most used added tokens", "Unused added tokens", "Unreachable tokens of the new model")
        lists = (self.most_used, self.unused, self.unreachable)
        return [(heading, entries) for heading, entries in zip(headings, lists, strict=True) if entries]

    def _subjects(self) -> list[tuple[str, str]]:
        """What was compared, and on what."""
        subjects = [(side, name) for side, name in zip(("old", "new"), self.names, strict=True) if name != side]
        if self.files:
            more = f" and {counted(len(self.files) - 3, 'more file')}" if len(self.files) > 3 else ""
            subjects.append(("corpus", ", ".join(file.name for file in self.files[:3]) + more))
        return subjects

    def _file_rows(self, most: int | None = None) -> list[tuple[str, ...]]:
        def row(file: FileRow) -> tuple[str, ...]:
            counts = (file.documents, file.changed_documents, file.old_tokens, file.new_tokens)
            rates = (f"{file.bytes / tokens:.3f}" if tokens else "-" for tokens in counts[2:])
            return file.name, *(f"{count:,}" for count in counts), *rates, f"{file.gain:+.1%}"

        headings = ("documents", "changed", "old tokens", "new tokens", "old bytes/token", "new bytes/token", "gain")
        return [("file", *headings), *map(row, self.files[:most])]

    def __str__(self) -> str:
        blocks = [table(self._subjects()), self.summary(), table(self.figures(), names=1)]
        if len(self.files) > 1:
            more = len(self.files) - _MOST_FILES_LISTED
            rest = f"\nand {counted(more, 'more file')}, which the JSON and HTML reports list" if more > 0 else ""
            blocks.append(table(self._file_rows(_MOST_FILES_LISTED), names=1) + rest)
        blocks += [f"old  {token_row(example.old)}\nnew  {token_row(example.new)}" for example in self.examples]
        lists = [
            f"{heading}: "
            + " ".join(f'"{visible(entry.text)}"' for entry in entries[:_MOST_LISTED])
            + " ..." * (len(entries) > _MOST_LISTED)
            for heading, entries in self.token_lists()
        ]
        return "\n\n".join(filter(None, [*blocks, "\n".join(lists)]))

    def to_json(self) -> str:
        """Every attribute, and `gain` and `changed_share`."""
        values = {"gain": self.gain, "changed_share": self.changed_share} | attrs.asdict(self, recurse=False)
        values["files"] = [attrs.asdict(file) | {"gain": file.gain} for file in self.files]
        return msgspec.json.format(msgspec.json.encode(values), indent=2).decode()

    def to_html(self) -> str:
        """A page that needs no other file."""
        return html.page("Tokenizer comparison", self._repr_html_())

    def _repr_html_(self) -> str:
        parts = [html.paragraph(f"{role.title()}: {name}") for role, name in self._subjects()]
        parts += [html.paragraph(self.summary()), html.table(self.figures())]
        if self.examples:
            parts.append(html.heading("Examples"))
            parts += [html.example([("old", example.old), ("new", example.new)]) for example in self.examples]
        if self.curve:
            parts.append(html.heading("Gain against tokens added"))
            parts.append(gain_plot([(point.added, point.bytes_per_token) for point in self.curve]))
            parts.append(html.remark("The last point is measured. The others estimate the gain from fewer tokens."))
        if len(self.files) > 1:
            parts += [html.heading("Files"), html.table(self._file_rows())]
        for heading, entries in self.token_lists():
            shown = [(entry.text, f"{entry.token} {entry.id}", entry.count) for entry in entries[:_MOST_ON_A_PAGE]]
            parts += [html.heading(heading), html.token_list(shown, len(entries) - len(shown))]
        return html.fragment(parts)

    FORMS: ClassVar = ("html", "json", "txt")
    """The suffixes of the files that `save` writes."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report in the form that the name asks for: .html, .json or .txt."""
        save_report(path, {"html": self.to_html, "json": self.to_json, "txt": self.__str__})
