"""What an adaptation gained and what it cost, in figures and in words."""

import math
from typing import TYPE_CHECKING, Final, NamedTuple

import attrs

from lexigraft.plugin import counted

if TYPE_CHECKING:
    from lexigraft_transformers.calibration.calibrating import CalibrationReport
    from lexigraft_transformers.grafting.report import GraftReport

_NOTICEABLE: Final = 0.005
"""A smaller change, as a share of bits per byte or as a cosine distance, is called none."""


class Change(NamedTuple):
    before: float
    after: float

    @property
    def ratio(self) -> float:
        return self.after / self.before if self.before else math.nan


class Figures(NamedTuple):
    """Of the passages of one corpus that were set aside."""

    passages: int
    tokens: Change
    quality: Change | None
    """In the report's `measure`, where lower is better. None if the model cannot be run on text alone."""


class Sample(NamedTuple):
    prompt: str
    before: str
    after: str


@attrs.define(kw_only=True)
class AdaptationReport:
    """A model before and after `adapt`. Printing it gives the summary that `lexigraft adapt` shows."""

    model: str = ""
    measure: str | None
    corpus: Figures
    kept: Figures | None
    vocabulary: Change
    parameters: Change
    samples: list[Sample]
    calibration: "CalibrationReport | None" = None
    graft: "GraftReport | None" = None

    @property
    def got_worse(self) -> bool:
        """Whether the model is noticeably worse than before, on the corpus or on the kept text."""
        return any(_loss(figures.quality) > _NOTICEABLE for figures in self._corpora().values() if figures.quality)

    def verdict(self) -> list[str]:
        """The result, in sentences."""
        lines = []
        for name, (_, tokens, quality) in self._corpora().items():
            change = tokens.ratio - 1 if tokens.before else 0
            amount = f"{abs(change):.1%} {'more' if change > 0 else 'fewer'} tokens"
            lines.append(f"The {name} takes {amount if change else 'as many tokens as before'}.")
            if quality is None:
                lines.append("The model's quality on it was not measured.")
            elif abs(loss := _loss(quality)) <= _NOTICEABLE:
                lines.append("On it, the model is as good as before.")
            elif not quality.before:
                lines.append(f"On it, the model got WORSE: the {self.measure} is {loss:.3f}. Embed stored texts again.")
            else:
                judgement, side = ("WORSE", "more") if loss > 0 else ("better", "fewer")
                lines.append(f"On it, the model got {judgement}: it needs {abs(loss):.1%} {side} {self.measure}.")
        others = "any other language or field" if self.kept else "any other text (--keep names some)"
        return [*lines, f"Nothing was measured on {others}, or on a task."]

    def table(self) -> list[list[str]]:
        """The figures, with a row of headings first."""
        changes = {"Tokens in the vocabulary": self.vocabulary, "Parameters": self.parameters}
        for name, figures in self._corpora().items():
            changes[f"{name.capitalize()}: tokens in {counted(figures.passages, 'passage')} set aside"] = figures.tokens
            changes |= {f"{name.capitalize()}: {self.measure}": figures.quality} if figures.quality else {}
        rows = [
            [label, *map(_number, change), f"{change.ratio:.3f}" if change.before else ""]
            for label, change in changes.items()
        ]
        return [["", "Before", "After", "Ratio"], *rows]

    def sample_lines(self) -> list[str]:
        """The sample generations, with every character that is not printable written as an escape."""
        labelled = (zip(("Prompt:", "Before:", "After: "), sample, strict=True) for sample in self.samples)
        return [line for lines in labelled for line in ("", *(f"{label} {text!r}" for label, text in lines))][1:]

    def steps(self) -> list[str]:
        """What was changed and checked."""
        calibrated = [f"Calibration:\n  {self.calibration}"] if self.calibration and self.calibration.rows else []
        return "\n".join([str(self.graft or ""), *calibrated]).splitlines()

    def __str__(self) -> str:
        rows = self.table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows]
        parts = (self.steps(), self.sample_lines(), table, self.verdict())
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _corpora(self) -> dict[str, Figures]:
        return {"corpus": self.corpus} | ({"kept text": self.kept} if self.kept else {})


def _number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.4f}"


def _loss(quality: Change) -> float:
    """A figure that is not a number counts as the worst."""
    loss = quality.ratio - 1 if quality.before else quality.after
    return math.inf if math.isnan(loss) else loss
