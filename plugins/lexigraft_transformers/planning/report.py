"""What `plan` predicts and advises, and its forms: a table, JSON and a page with curves."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import ClassVar, Final

import msgspec
from attrs import frozen

from lexigraft.plugin import counted
from lexigraft_reports import display, html, plot, saving

LEAST_GAIN: Final = 0.1
"""Adapting takes time, and can cost the model some quality. A smaller saving is not worth that."""
_MOST_TERMS_PRINTED: Final = 30


@frozen(kw_only=True)
class Forecast:
    """What one change of the vocabulary would do. A change of -0.2 means a fifth less."""

    new_tokens: int
    """Below 0 if tokens are removed."""
    tokens_saved: float
    """As a share of the tokens of the text that was set aside."""
    rows: int
    """Added to the embeddings and to an untied head. Spare rows are used first."""
    memory: int
    """The bytes that those rows take, in the precision in which the model is stored."""
    reading: float
    """The change in the arithmetic for each byte of a prompt."""
    writing: float | None
    """The same for each byte that the model writes, for which its head runs too. None if it writes no text."""
    too_rare: int = 0
    """How many of the new tokens the corpus has too few examples of. `adapt` leaves those out."""

    @property
    def gain(self) -> float:
        """The share of its cost that the model saves at its work."""
        return -(self.reading if self.writing is None else self.writing)


@frozen
class TermSaving:
    """What one term would save in the whole corpus, as a token of its own."""

    term: str
    occurrences: int
    """How often its new tokens would be used. It is 0 if it gets none."""
    tokens_saved: int
    note: str = ""


@frozen(kw_only=True)
class PlanReport:
    """What adapting a model to a corpus would bring. `str` gives a table, and a notebook shows curves too."""

    model: str
    new_tokens: int
    """The advice: how many tokens to add, or 0 if adapting is not worth it."""
    parameters: int
    corpus_bytes: int
    bytes_set_aside: int
    bytes_per_token: float
    """With the model's own tokenizer."""
    fewest_examples: int
    """How often a token must stand in this corpus for `adapt` to learn it."""
    forecasts: tuple[Forecast, ...]
    """For each number of new tokens, from the smallest."""
    pruning: Forecast | None
    """For removing every token that the corpus does not use."""
    adapt_seconds: float
    """On this machine's CPU, with the advised number of tokens, or else with the best one."""
    adapt_memory: int
    """In bytes, in float32."""
    terms: tuple[TermSaving, ...] = ()
    """The one that saves most comes first."""

    def key_figures(self) -> dict[str, float]:
        """For the table of a study."""
        saved = next((each.tokens_saved for each in self.forecasts if each.new_tokens == self.new_tokens), 0.0)
        return {"new_tokens": self.new_tokens, "tokens_saved": saved, "adapt_seconds": self.adapt_seconds}

    def _subject(self) -> str:
        return (
            f"{self.model} has about {self.parameters / 1e6:,.1f} million parameters. The corpus has "
            f"{_size(self.corpus_bytes)}, at {self.bytes_per_token:.2f} bytes for each token. "
            f"Savings are measured on {_size(self.bytes_set_aside)} of it that no token was learned from."
        )

    def _table(self) -> list[list[str]]:
        columns: dict[str, Callable[[Forecast], str]] = {
            "new tokens": lambda each: f"{each.new_tokens:,}",
            "tokens saved": lambda each: f"{each.tokens_saved:.1%}",
            "rows added": lambda each: f"{each.rows:,}",
            "memory added": lambda each: _size(each.memory),
            "cost of reading": lambda each: f"{each.reading:+.1%}",
            "cost of writing": lambda each: "" if each.writing is None else f"{each.writing:+.1%}",
            "too few examples": lambda each: f"{each.too_rare:,}",
            "": lambda each: "advised" * (each.new_tokens == self.new_tokens),
        }
        filled = {name: cell for name, cell in columns.items() if any(map(cell, self.forecasts))}
        return [list(filled), *([cell(each) for cell in filled.values()] for each in self.forecasts)]

    def _term_table(self, most: int | None = None) -> list[list[str]]:
        rows = ([each.term, f"{each.occurrences:,}", f"{each.tokens_saved:,}", each.note] for each in self.terms[:most])
        return [["term", "occurrences", "tokens saved", ""], *rows]

    def advice(self) -> list[str]:
        """The result, in sentences."""
        trainable = [each for each in self.forecasts if not each.too_rare]
        advised = next((each for each in trainable if each.new_tokens == self.new_tokens), None)
        best = advised or max(trainable, key=lambda each: each.gain, default=None)
        work = "reading" if best is None or best.writing is None else "writing"
        if best is None:
            lines = [f"Adapting is not worth it: no new token stands in the corpus {self.fewest_examples} times."]
        elif advised is None:
            lines = [
                f"Adapting is not worth it: at best the cost of {work} changes by {-best.gain:+.1%}, with "
                f"{counted(best.new_tokens, 'token')}. It should fall by at least {LEAST_GAIN:.0%}."
            ]
        else:
            lines = [
                f"Add {counted(best.new_tokens, 'token')}: the text then takes {best.tokens_saved:.1%} fewer tokens, "
                f"and {work} it costs {best.gain:.1%} less."
            ]
        if best is not None and any(each.too_rare for each in self.forecasts):
            lines.append(
                f"Only {trainable[-1].new_tokens:,} new tokens stand in the corpus at least {self.fewest_examples} "
                f"times. adapt learns no others, so it saves at most {trainable[-1].tokens_saved:.1%}. "
                "More text would give more."
            )
        lines.append(
            f"adapt would take about {_duration(self.adapt_seconds)} on this machine's CPU, "
            f"and up to {_size(self.adapt_memory)} of memory."
        )
        if (pruning := self.pruning) is not None:
            writing = "" if pruning.writing is None else f", and writing it would cost {_change(pruning.writing)}"
            lines.append(
                f"Pruning the {counted(-pruning.new_tokens, 'token')} that the corpus does not use would save "
                f"{_size(-pruning.memory)}. The text would take {_change(pruning.reading, 'fewer')} tokens{writing}. "
                "Text of other languages and fields would take more tokens than now."
            )
        return [*lines, "None of this tells how good the model will be. The report of adapt measures that."]

    def __str__(self) -> str:
        blocks = [display.visible(self._subject())]
        blocks += [display.table(self._table(), names=0)] if self.forecasts else []
        if self.terms:
            more = len(self.terms) - _MOST_TERMS_PRINTED
            rest = f"\nand {counted(more, 'more term')}, which the JSON and the page list" if more > 0 else ""
            blocks.append(display.table(self._term_table(_MOST_TERMS_PRINTED), names=1) + rest)
        return "\n".join(line.rstrip() for line in "\n\n".join([*blocks, "\n".join(self.advice())]).split("\n"))

    def to_json(self) -> str:
        """Every attribute."""
        return msgspec.json.format(msgspec.json.encode(self), indent=2).decode()

    def to_html(self) -> str:
        """A page that needs no other file. It quotes nothing of the corpus."""
        return html.page(f"Plan for {self.model}", self._repr_html_())

    def _repr_html_(self) -> str:
        def curve(shares: Sequence[float | None]) -> list[tuple[float, float]]:
            pairs = zip(self.forecasts, shares, strict=True)
            return [(0, 0), *((each.new_tokens, 100 * (share or 0)) for each, share in pairs)]

        parts = [*map(html.paragraph, self.advice()), html.remark(self._subject())]
        if self.forecasts:
            costs = {"reading": curve([each.reading for each in self.forecasts])}
            if self.forecasts[0].writing is not None:
                costs["writing, for which a larger head runs too"] = curve([each.writing for each in self.forecasts])
            saved = {"": curve([each.tokens_saved for each in self.forecasts])}
            parts += [html.table(self._table(), names=0), html.heading("Tokens saved")]
            parts += [plot.line_plot(saved, "new tokens", "tokens saved", unit="%"), html.heading("Cost of a byte")]
            parts.append(plot.line_plot(costs, "new tokens", "change in cost", unit="%"))
        if self.terms:
            parts += [html.heading("Terms"), html.table(self._term_table())]
        return html.fragment(parts)

    FORMS: ClassVar = ("html", "json", "txt")
    """The suffixes of the files that `save` writes."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report in the form that the name asks for: .html, .json or .txt."""
        saving.save_report(path, {"html": self.to_html, "json": self.to_json, "txt": self.__str__})


def _size(amount: int) -> str:
    unit, name = next(each for each in ((10**9, "GB"), (10**6, "MB"), (10**3, "kB"), (0, "")) if amount >= each[0])
    return f"{amount / unit:,.1f} {name}" if unit else counted(amount, "byte")


def _duration(seconds: float) -> str:
    return counted(max(1, round(seconds / 60)), "minute") if seconds < 7200 else counted(round(seconds / 3600), "hour")


def _change(share: float, less: str = "less") -> str:
    return f"{abs(share):.1%} {less if share < 0 else 'more'}"
