"""What `evaluate` found, and its forms: a table, JSON, CSV and HTML."""

from collections.abc import Mapping
from os import PathLike
from typing import ClassVar, Final

import attrs
import msgspec
from attrs import field, frozen

import lexigraft_reports.html as html
from lexigraft_reports.display import table
from lexigraft_reports.plot import bar_chart
from lexigraft_reports.saving import as_csv, save_report

_COLUMNS: Final = {
    "tokens": ("tokens", ","),
    "bytes_per_token": ("bytes/token", ".3f"),
    "tokens_per_word": ("tokens/word", ".3f"),
    "unknown_rate": ("unknown", ".2%"),
    "byte_fallback_rate": ("byte fallback", ".2%"),
    "round_trip_rate": ("round trips", ".1%"),
    "vocabulary_use": ("vocabulary used", ".1%"),
    "renyi_efficiency": ("Rényi", ".3f"),
}
"""The measures that the tables show, each with its heading and its format."""


@frozen(kw_only=True)
class Measures:
    """One tokenizer on one corpus. A ratio with nothing to divide by is 0."""

    tokenizer: str
    corpus: str
    vocab_size: int
    documents: int
    bytes: int
    """The size of the documents in UTF-8."""
    words: int
    """The runs of characters between white space, which are the same for every tokenizer."""
    tokens: int
    bytes_per_token: float
    tokens_per_word: float
    unknown_rate: float
    """The share of the tokens that are the model's unknown token. They flatter `bytes_per_token`."""
    byte_fallback_rate: float
    """The share of the tokens that are such as `<0xC3>`."""
    round_trip_rate: float
    """The share of the documents that decode to exactly their own text."""
    vocabulary_use: float
    """The share of the vocabulary that occurs at least once."""
    renyi_efficiency: float
    """From 0, if one token does all the work, to 1, if all of the vocabulary is used equally often."""


@frozen
class Sample:
    """One text under each tokenizer."""

    text: str
    tokens: Mapping[str, tuple[str, ...]]
    """By the name of the tokenizer, in the letters of the text."""


@frozen(kw_only=True)
class Evaluation:
    """Tokenizers on corpora. `str` gives a table for the terminal, and a notebook shows a chart and samples too."""

    rows: tuple[Measures, ...]
    """One for each pair, corpus by corpus."""
    gini: Mapping[str, float]
    """For each tokenizer, how unequal its tokens per byte are across the corpora. It is empty for a single corpus."""
    renyi_order: float
    samples: tuple[Sample, ...] = field(repr=False)

    def _figures(self) -> list[tuple[str, ...]]:
        rows = [
            (row.corpus, row.tokenizer, *(format(getattr(row, key), form) for key, (_, form) in _COLUMNS.items()))
            for row in self.rows
        ]
        return [("corpus", "tokenizer", *(heading for heading, _ in _COLUMNS.values())), *rows]

    def _fairness(self) -> list[tuple[str, ...]]:
        return [("tokenizer", "Gini across the corpora"), *((name, f"{g:.3f}") for name, g in self.gini.items())]

    def __str__(self) -> str:
        return table(self._figures(), names=2) + (f"\n\n{table(self._fairness(), names=1)}" if self.gini else "")

    def to_json(self) -> str:
        """Every attribute."""
        return msgspec.json.format(msgspec.json.encode(self), indent=2).decode()

    def to_csv(self) -> str:
        """A line for each row, which ends with its tokenizer's Gini coefficient."""
        rows = ([*attrs.astuple(row), self.gini.get(row.tokenizer)] for row in self.rows)
        return as_csv([[*attrs.fields_dict(Measures), "gini"], *rows])

    def key_figures(self) -> dict[str, float]:
        """For the table of a study. A pipeline's first tokenizer is left out, and its present one goes unnamed."""
        prefixes = {row.tokenizer: "" if row.tokenizer == "new" else f"{row.tokenizer}." for row in self.rows}
        prefixes.pop("old", None)
        return {
            f"{prefixes[row.tokenizer]}{row.corpus}.{key}": getattr(row, key)
            for row in self.rows
            for key in _COLUMNS
            if row.tokenizer in prefixes
        } | {f"{prefixes[name]}gini": gini for name, gini in self.gini.items() if name in prefixes}

    def to_html(self) -> str:
        """A page that needs no other file."""
        return html.page("Tokenizer evaluation", self._repr_html_())

    def _repr_html_(self) -> str:
        bars: dict[str, dict[str, float]] = {}
        for row in self.rows:
            bars.setdefault(row.corpus, {})[row.tokenizer] = row.bytes_per_token
        parts = [
            html.table(self._figures(), names=2),
            html.remark(
                "Unknown and byte fallback are shares of the tokens. Round trips is the share of the documents that "
                f"decode to exactly their own text. Rényi is the Rényi efficiency of order {self.renyi_order:g}, "
                "which is 1 if all of the vocabulary is used equally often."
            ),
            html.heading("Bytes per token"),
            bar_chart(bars, "bytes per token (more is better)"),
        ]
        if self.gini:
            parts += [html.heading("Fairness"), html.table(self._fairness())]
            parts.append(html.remark("The Gini coefficient is 0 if a byte of every corpus costs as many tokens."))
        for sample in self.samples:
            parts.append(html.heading("Sample"))
            parts.append(html.example(sample.tokens.items()))
        return html.fragment(parts)

    FORMS: ClassVar = ("html", "json", "csv", "txt")
    """The suffixes of the files that `save` writes."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report in the form that the name asks for: .html, .json, .csv or .txt."""
        save_report(path, {"html": self.to_html, "json": self.to_json, "csv": self.to_csv, "txt": self.__str__})
