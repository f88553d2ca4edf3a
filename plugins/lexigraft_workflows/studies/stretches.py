"""Taking the steps that some runs have in common, in this process or on a worker.

The runs of a study form a tree: they share their steps up to the first that differs. A stretch is one edge of it.
"""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs
import msgspec
from attrs import evolve, field, frozen

from lexigraft import LexigraftError, LexigraftWarning, Registry, Tokenizer
from lexigraft.plugin import Executor, Step
from lexigraft_workflows.config.pipeline import Pipeline
from lexigraft_workflows.config.structuring import Structurer
from lexigraft_workflows.config.variables import Document
from lexigraft_workflows.declarations.step import FunctionStep
from lexigraft_workflows.files import TOKENIZER
from lexigraft_workflows.studies.figures import figures_of
from lexigraft_workflows.studies.records import Record, Records, States, files_in, stamp_of


@frozen
class Run:
    """A run that has passed its checks, and is still to be done."""

    index: int
    document: Document
    prefixes: list[str]
    """A digest of its tokenizer and its first n steps, for each n from 0."""
    key: str | None
    """The name of its record, or None if it must never be skipped."""
    record: Record
    """So far without the files written and the figures."""


@frozen
class Progress:
    """What the first `steps` steps have left."""

    steps: int
    tokenizer: Tokenizer | None
    context: dict[str, Any]
    """The members of the runner that steps change."""
    written: States = field(factory=dict)
    figures: dict[str, float] = field(factory=dict)


def context_of(pipeline: Pipeline) -> dict[str, Any]:
    names = ("baseline", "origin", "load_warnings", "adapted", "on_the_hub")
    return {name: getattr(pipeline.runner, name) for name in names}


@frozen
class Stretch:
    runs: list[Run]
    progress: Progress

    def branches(self) -> list["Stretch"]:
        """The runs that have steps left, grouped by the next one."""
        groups: dict[str, list[Run]] = {}
        for run in self.runs:
            if len(run.prefixes) > self.progress.steps + 1:
                groups.setdefault(run.prefixes[self.progress.steps + 1], []).append(run)
        return [Stretch(runs, self.progress) for runs in groups.values()]


@frozen
class Outcome:
    """How far a stretch has come, and what it has to say."""

    stretch: Stretch
    reports: list[str]
    warnings: list[str]
    error: str | None


@frozen
class StretchTaker:
    """Takes steps until the runs part or one of them ends, and writes the record of each run that has ended."""

    path: Path
    registry: Registry
    records: Records
    executor: Executor
    show_progress: bool

    def __call__(self, stretch: Stretch) -> list[Outcome]:
        runs, progress, error = stretch.runs, stretch.progress, None
        structurer = Structurer(self.path.parent, self.registry)
        pipeline = Pipeline(self.path, runs[0].document, structurer, show_progress=self.show_progress)
        pipeline.runner.executor, pipeline.runner.prints_reports = self.executor, False
        for name, value in progress.context.items():
            setattr(pipeline.runner, name, value)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", LexigraftWarning)
            try:
                while [len(branch.runs) for branch in Stretch(runs, progress).branches()] == [len(runs)]:
                    progress = self._take_step(pipeline, runs[0].record, progress)
            except LexigraftError as failure:
                error = str(failure)
        for run in runs if error is None else ():
            if run.key is not None and len(run.prefixes) == progress.steps + 1:
                done = {"written": progress.written, "figures": progress.figures}
                self.records.save(run.key, msgspec.structs.replace(run.record, **done))
        if error is not None or not Stretch(runs, progress).branches():  # no tokenizer need travel back
            progress = evolve(progress, tokenizer=None, context={})
        reports = [text for _, report in pipeline.runner.reports if (text := str(report))]
        return [Outcome(Stretch(runs, progress), reports, [str(each.message) for each in caught], error)]

    def _take_step(self, pipeline: Pipeline, record: Record, progress: Progress) -> Progress:
        records, runner = self.records, pipeline.runner
        place, step = pipeline.steps[progress.steps]
        for folder in new_folders([step]):
            records.empty(folder)
        outputs = {records.path_of(use.path): use for use in record.outputs if use.step == place}
        # A tokenizer may be saved to a folder that holds other files too.
        shared = [path for path, use in outputs.items() if use.is_folder and use.kind == TOKENIZER]
        before = {file: stamp_of(file) for folder in shared for file in files_in(folder)}
        tokenizer = runner.run([(place, step)], progress.tokenizer)
        files = (file for path in [*outputs, *map(str, _undeclared_paths(step))] for file in files_in(path))
        written = progress.written | records.states(file for file in files if before.get(file) != stamp_of(file))
        for folder in new_folders(step for _, step in pipeline.steps[: progress.steps + 1]):
            records.own(folder, written)

        figures = dict(progress.figures)
        if (last := runner.as_last_saved(tokenizer)[0]) is not None:
            figures["tokenizer.vocab_size"] = last.get_vocab_size()
        types = [str(each["type"]).lower() for each in pipeline.document["steps"]]
        name = types[progress.steps] + f"[{progress.steps}]" * (types.count(types[progress.steps]) > 1)
        for report in (report for path, report in runner.reports if path == place):
            figures |= figures_of(report, name)
        return Progress(progress.steps + 1, tokenizer, context_of(pipeline), written, figures)


def new_folders(steps: Iterable[Step]) -> Iterator[Path]:
    """The folders that these steps fill, and that must be free when they start."""
    return (folder for step in steps if isinstance(step, FunctionStep) for folder in step._new_folders())


def _undeclared_paths(step: Any) -> list[Path]:
    """A step that is written by hand need not say what it reads and writes, so all its paths are watched."""
    if isinstance(step, FunctionStep) or not attrs.has(type(step)):
        return []
    values = attrs.astuple(step, recurse=False)
    items = (item for value in values for item in (value if isinstance(value, list | tuple) else [value]))
    return [item for item in items if isinstance(item, Path)]
