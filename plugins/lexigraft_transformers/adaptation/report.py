"""What an adaptation gained and what it cost, in figures and in words."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import attrs

from lexigraft.plugin import counted, listed

if TYPE_CHECKING:
    from lexigraft_transformers.calibration.report import CalibrationReport
    from lexigraft_transformers.grafting.report import GraftReport

TOKENS: Final = "tokens for 100 bytes"
LONG: Final = "bits per byte in a long context"
COPY: Final = "bits per byte when copying"
QUOTE: Final = "share of words kept when quoting"
LOOPS: Final = "share of word triples that loop"
STEPS: Final = "steps for 100 bytes written"
RESPELLED: Final = "steps over the fewest possible"
CHAT: Final = "share of replies that start as before"
ANSWERS: Final = "share of answers that stay"
NEIGHBOURS: Final = "share of nearest neighbours that stay"

_TOLERANCES: Final = {
    TOKENS: math.inf,
    LONG: 0.01,
    COPY: 0.5,
    QUOTE: 0.02,
    LOOPS: 0.05,
    STEPS: math.inf,
    RESPELLED: 0.05,
    CHAT: 0.1,
    ANSWERS: 0.02,
    NEIGHBOURS: 0.02,
}
"""The loss that still counts as none: a difference for a share, and otherwise a part of the figure before."""
_TOLERANCE_OF_BITS: Final = 0.005

_ADVICE: Final = {
    "language model": "To lose less, ask for fewer tokens, give text of more fields, or train on more (--tokens). "
    "Otherwise fine-tune the model before you rely on it.",
    "encoder": "Embed stored texts again with this model, and do not mix its embeddings with the old ones.",
    "reranker": "Check the rankings on queries of your own, and choose any threshold on the score again.",
    "task model": "Check the model on labelled examples of your own. To change fewer answers, ask for fewer tokens.",
}
_TUNING_ADVICE: Final = "Adding --tune lets the other weights help too."


class Change(NamedTuple):
    before: float
    after: float

    @property
    def ratio(self) -> float:
        return self.after / self.before if self.before else math.nan


class Figure(NamedTuple):
    """One measure on one text, before and after."""

    name: str
    before: float
    after: float
    margin: float
    """Half the width of the 95% confidence interval of the change. NaN if there was only one sample."""

    @property
    def loss(self) -> float:
        """How much worse the figure is, in its own unit. One that is not a number counts as the worst."""
        loss = (self.after - self.before) * (-1 if self.name in (QUOTE, CHAT, ANSWERS, NEIGHBOURS) else 1)
        return math.inf if math.isnan(loss) else loss

    @property
    def tolerance(self) -> float:
        """The loss that still counts as none."""
        tolerance = _TOLERANCES.get(self.name, _TOLERANCE_OF_BITS)
        return tolerance if self.name.startswith("share") or math.isinf(tolerance) else tolerance * self.before

    @property
    def is_worse(self) -> bool:
        return not self.loss <= self.tolerance

    def in_words(self) -> str:
        doubt = ", which is within the margin of error" if self.loss <= self.margin else ""
        return f"{self.name} went from {self.before:.3f} to {self.after:.3f}{doubt}"


class Figures(NamedTuple):
    """Of the passages of one text, from which nothing learned."""

    passages: int
    tokens: Change
    quality: Change | None
    """In the report's `measure`, where lower is better. None if the model cannot be run on text alone."""
    measures: Sequence[Figure] = ()
    """Every measure, with its uncertainty."""


class Sample(NamedTuple):
    prompt: str
    before: str
    after: str


class Tokenized(NamedTuple):
    """A passage, as the pieces that the old and the new tokenizer cut it into."""

    before: Sequence[str]
    after: Sequence[str]


@attrs.define(kw_only=True, slots=False)
class AdaptationReport:
    """A model before and after `adapt`. Printing it gives the summary that `lexigraft adapt` shows."""

    model: str = ""
    kind: str | None = None
    measure: str | None
    corpus: Figures
    kept: Figures | None
    others: dict[str, Figures] = attrs.field(factory=dict)
    """The texts to judge by, general text that comes with lexigraft, and chat requests, by name."""
    vocabulary: Change
    parameters: Change
    samples: list[Sample]
    """What the model writes after a few words of general text. It might repeat the corpus, so no file has it."""
    tokenized: list[Tokenized] = attrs.field(factory=list, repr=False)
    new_ids: list[int] = attrs.field(factory=list, repr=False)
    """The ids of the tokens that the model did not have."""
    left_out: list[str] = attrs.field(factory=list, repr=False)
    """Tokens that were learned or asked for, but that the model does not get."""
    notes: list[str] = attrs.field(factory=list)
    """What was decided on the way, in sentences."""
    is_tuned: bool = False
    calibration: "CalibrationReport | None" = None
    graft: "GraftReport | None" = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        AdaptationReport.__init__(self, **state)  # a pickle of version 0.2.0 lacks some fields

    @property
    def got_worse(self) -> bool:
        """Whether any measure, on any text, is noticeably worse than before."""
        return any(figure.is_worse for figures in self.texts().values() for figure in _measures(figures, self.measure))

    def texts(self) -> dict[str, Figures]:
        """The figures of every text, by its name."""
        return {"corpus": self.corpus} | ({"kept text": self.kept} if self.kept else {}) | self.others

    def key_figures(self) -> dict[str, float]:
        """The columns for this report in the table of a study."""
        found = {"new tokens": len(self.new_ids), "got worse": float(self.got_worse)}
        found["tokens saved"] = 1 - self.corpus.tokens.ratio
        return found | {
            f"{text}: {each.name}": each.after for text, one in self.texts().items() for each in one.measures
        }

    def headline(self) -> str:
        """The result in a few sentences."""
        change = self.corpus.tokens.ratio - 1 if self.corpus.tokens.before else 0
        amount = (
            f"{abs(change):.1%} {'more' if change > 0 else 'fewer'} tokens" if change else "as many tokens as before"
        )
        judged = [each for figures in self.texts().values() for each in _measures(figures, self.measure)]
        judged = [figure for figure in judged if math.isfinite(figure.tolerance) or figure.is_worse]
        worse, result = [figure for figure in judged if figure.is_worse], "The model's quality was not measured."
        if worse:
            verb = "may have got" if all(figure.loss <= figure.margin for figure in worse) else "got"
            result = f"The model {verb} WORSE in {len(worse)} of {counted(len(judged), 'measure')}."
        elif judged:
            result = f"The model is as good as before in {counted(len(judged), 'measure')}, and worse in none."
            if unsure := sum(not figure.loss + figure.margin <= figure.tolerance for figure in judged):
                result += f" In {unsure} of them, the margin of error leaves room for a loss."
        return f"The corpus takes {amount}. {result}"

    def verdict(self) -> list[str]:
        """The result, what got worse, and what to do about it, in sentences."""
        lines = [self.headline()]
        for name, figures in self.texts().items():
            if worse := [figure.in_words() for figure in _measures(figures, self.measure) if figure.is_worse]:
                lines.append(f"{_title(name)}: {'; '.join(worse)}.")
        if self.got_worse:
            is_language_model = self.kind in (None, "causal", "masked", "encoder-decoder")
            lines.append(
                _ADVICE["language model" if is_language_model else self.kind if self.kind in _ADVICE else "task model"]
            )
            if self.kind and self.calibration and self.calibration.tokens and not self.is_tuned:
                lines[-1] += f" {_TUNING_ADVICE}"
        return [*lines, "No benchmark with labels was run. To measure more text of your own, name it with --judge."]

    def table(self) -> list[list[str]]:
        """The figures, with a row of headings first."""
        sizes = {"Tokens in the vocabulary": self.vocabulary, "Parameters": self.parameters}
        rows = [
            [name, f"{size.before:,}", f"{size.after:,}", f"{size.ratio - 1:+.1%}", "", ""]
            for name, size in sizes.items()
        ]
        for text, figures in self.texts().items():
            for figure in _measures(figures, self.measure):
                values = (f"{figure.before:.3f}", f"{figure.after:.3f}", *change_of(figure))
                rows.append([f"{_title(text)}: {figure.name}", *values, "WORSE" * figure.is_worse])
        return [["", "Before", "After", "Change", "95% margin", ""], *rows]

    def sample_lines(self) -> list[str]:
        """The sample generations, with every character that is not printable written as an escape."""
        labelled = (zip(("Prompt:", "Before:", "After: "), sample, strict=True) for sample in self.samples)
        return [line for lines in labelled for line in ("", *(f"{label} {text!r}" for label, text in lines))][1:]

    def steps(self, *, is_public: bool = False) -> list[str]:
        """What was changed and checked. A file to publish names no file and no token that was left out."""
        graft = attrs.evolve(self.graft, left_out=[]) if is_public and self.graft else self.graft
        notes = [*str(self.calibration).splitlines(), *self.notes] if self.calibration else self.notes
        if self.left_out and not is_public:
            notes = [*notes, f"Tokens left out: {listed(self.left_out, 12)}"]
        return [*str(graft or "").splitlines(), *["Calibration:"] * bool(notes), *(f"  {line}" for line in notes)]

    def __str__(self) -> str:
        rows = self.table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows]
        parts = (self.steps(), self.sample_lines(), table, self.verdict())
        return "\n\n".join("\n".join(lines) for lines in parts if lines)


def change_of(figure: Figure) -> tuple[str, str]:
    """The change and its margin: in points for a share, and otherwise in percent."""
    unit, scale = (" points", 1.0) if figure.name.startswith("share") else ("%", figure.before or math.nan)
    margin = "unknown" if math.isnan(figure.margin) else f"±{100 * figure.margin / scale:.1f}"
    return f"{100 * (figure.after - figure.before) / scale:+.1f}{unit}", margin


def _measures(figures: Figures, measure: str | None) -> Sequence[Figure]:
    """A report of version 0.2.0 had one figure for a text, and no margin."""
    if figures.measures or not figures.quality:
        return figures.measures
    return [Figure(measure or "", *figures.quality, math.nan)]


def _title(name: str) -> str:
    """The name of a text may be that of a user's file."""
    name = repr(name)[1:-1]
    return name[:1].upper() + name[1:]
