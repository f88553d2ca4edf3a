"""The steps that only look at the tokenizer: show, inspect, compare, evaluate and check."""

import math
from pathlib import Path

from attrs import field, frozen

import lexigraft
from lexigraft import Corpus, InvalidValueError, Tokenizer
from lexigraft.plugin import StepContext, counted
from lexigraft_reports import inspect, readable, report_form, token_row, visible
from lexigraft_workflows.config.inputs import check_named, load_named
from lexigraft_workflows.config.problems import blame, require_at_least


class _Looking:
    def check(self, context: StepContext) -> None:
        context.will_add(())


@frozen(kw_only=True)
class Show(_Looking):
    """Print the tokens of some texts."""

    text: str | list[str]
    title: str | None = None

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        lines = [] if self.title is None else [visible(self.title)]
        for text in [self.text] if isinstance(self.text, str) else self.text:
            ids = tokenizer.encode(text, add_special_tokens=False, truncation=None, padding=None).ids
            lines.append(f"{counted(len(ids), 'token'):>11}  {token_row([readable(tokenizer, at) for at in ids])}")
        context.show("\n".join(lines) + "\n")
        return tokenizer


@frozen(kw_only=True)
class Inspect(_Looking):
    """Print the tokenizer's stages, and what each does to a text."""

    text: str | None = None

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        context.show(f"{inspect(tokenizer, self.text)}\n")
        return tokenizer


@frozen(kw_only=True)
class Compare:
    """Compare the tokenizer with an earlier one on a corpus."""

    corpus: Corpus
    against: str | None = None
    examples: int = 5
    report: Path | list[Path] = field(factory=list)

    def check(self, context: StepContext) -> None:
        context.will_add(())
        require_at_least(0, examples=self.examples)
        with blame("corpus"):
            context.will_read(self.corpus)
        with blame("against"):
            if self.against is not None:
                check_named(self.against, context)
        with blame("report"):
            for path in _paths(self.report):
                report_form(path)
                context.will_write(path, kind="report")

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        old = context.baseline if self.against is None else load_named(self.against, context)
        names = (self.against or "old", "new")
        comparison = lexigraft.compare(
            old, tokenizer, self.corpus, examples=self.examples, names=names, show_progress=context.show_progress
        )
        context.show(f"{comparison}\n")
        for path in _paths(self.report):
            comparison.save(path)
            context.tell(f"saved the comparison to {path}")
        return tokenizer


@frozen(kw_only=True)
class Evaluate:
    """Measure the tokenizer, the one that the pipeline started from and any others on some corpora."""

    corpora: dict[str, Corpus]
    tokenizers: list[str] = field(factory=list)
    sample: str | None = None
    renyi_order: float = 2.5
    report: Path | list[Path] = field(factory=list)

    def check(self, context: StepContext) -> None:
        context.will_add(())
        with blame("renyi_order"):
            if not 0 <= self.renyi_order < math.inf:
                raise InvalidValueError(f"it must be a finite number of at least 0, not {self.renyi_order}")
        with blame("corpora"):
            if not self.corpora:
                raise InvalidValueError("give at least one corpus, with its name")
            for corpus in self.corpora.values():
                context.will_read(corpus)
        with blame("tokenizers"):
            for source in self.tokenizers:
                check_named(source, context)
        with blame("report"):
            for path in _paths(self.report):
                report_form(path, ("html", "json", "csv", "txt"))
                context.will_write(path, kind="report")

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        own = {"new": tokenizer} if context.baseline is tokenizer else {"old": context.baseline, "new": tokenizer}
        others = {f"./{name}" if name in own else name: load_named(name, context) for name in self.tokenizers}
        evaluation = lexigraft.evaluate(
            own | others,
            self.corpora,
            sample=self.sample,
            renyi_order=self.renyi_order,
            show_progress=context.show_progress,
        )
        context.show(f"{evaluation}\n")
        for path in _paths(self.report):
            evaluation.save(path)
            context.tell(f"saved the evaluation to {path}")
        return tokenizer


@frozen(kw_only=True)
class Check(_Looking):
    """Look for faults, and stop the pipeline if there are any."""

    strict: bool = False

    def run(self, tokenizer: Tokenizer, context: StepContext) -> Tokenizer:
        findings = lexigraft.check(tokenizer)
        context.show(f"{findings}\n")
        if findings.faults or (self.strict and findings.notes):
            raise InvalidValueError(f"the check found {findings.summary()}")
        return tokenizer


def _paths(report: Path | list[Path]) -> list[Path]:
    return report if isinstance(report, list) else [report]
