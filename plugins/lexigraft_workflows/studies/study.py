"""Checking every run of a sweep, and taking those that are not done yet."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Final

from attrs import evolve
from filelock import FileLock, Timeout

from lexigraft import FileError, Registry
from lexigraft.plugin import counted, warn
from lexigraft_formats.folders import files_of_tokenizer
from lexigraft_reports import StudyRow, StudyTable
from lexigraft_scale import SharedCounts, digest, executor_or_default
from lexigraft_workflows.cli.streams import harmless
from lexigraft_workflows.config.pipeline import Pipeline, naming
from lexigraft_workflows.config.problems import ConfigError, join
from lexigraft_workflows.config.runner import Use, print_safely
from lexigraft_workflows.config.structuring import Structurer
from lexigraft_workflows.config.variables import Document, combinations, label_of
from lexigraft_workflows.declarations.step import CHECKPOINT, FunctionStep
from lexigraft_workflows.files import TOKENIZER
from lexigraft_workflows.studies.collisions import RunFiles, check_apart
from lexigraft_workflows.studies.records import Record, Records, files_in
from lexigraft_workflows.studies.stretches import (
    Outcome,
    Progress,
    Run,
    Stretch,
    StretchTaker,
    context_of,
    new_folders,
)

_TABLES: Final = ("table.csv", "table.html")
_OF_THE_WHOLE: Final = ("executor", "results")


class Study:
    """The runs of a pipeline file that has a `sweep`. Making one checks them all, and changes no file."""

    def __init__(self, path: Path, document: Document, registry: Registry, *, force: bool, show_progress: bool) -> None:
        self._registry, self._force, self._show_progress = registry, force, show_progress
        # A worker may have another working directory.
        self.path, self._place = path, path.absolute() if "executor" in document else path
        self._structurer, self._version = Structurer(self._place.parent, registry), version("lexigraft")
        self._prints = False
        """Whether a step writes to standard output, which a worker does not share."""
        self._rows: list[StudyRow] = []
        self._starts: dict[str, Stretch] = {}
        self._files: list[RunFiles] = []
        with naming(path):
            runs = combinations(document)
            for key in _OF_THE_WHOLE:
                if any(each.get(key) != runs[0][1].get(key) for _, each in runs):
                    raise ConfigError.at(key, "it belongs to the whole study, so it cannot use a swept variable")
            whole = self._pipeline({key: value for key, value in runs[0][1].items() if key in _OF_THE_WHOLE})
            self._executor = whole.executor()
            self.results = whole.keys.results or self._place.with_name(f"{path.stem}.results")
            self._records = Records(path.parent.resolve(), self.results.absolute() / ".runs")
            problems: dict[tuple[str, str], list[str]] = {}
            for values, each in runs:
                self._rows.append(row := StudyRow({name: label_of(value) for name, value in values.items()}))
                try:
                    self._check(len(self._rows) - 1, each)
                except ConfigError as error:
                    for problem in error.problems:
                        problems.setdefault(problem, []).append(row.label)
            if problems:
                raise ConfigError(
                    (key, cause + f" (in the run {labels[0]})" * (len(labels) < len(runs)))
                    for (key, cause), labels in problems.items()
                )
            check_apart(self._files, path, [self.results / name for name in _TABLES])
            self._check_tables()

    def summary(self) -> str:
        skipped = sum(row.status == "unchanged" for row in self._rows)
        return f"{counted(len(self._rows), 'run')} checked" + f", of which {skipped:,} unchanged" * bool(skipped)

    def _pipeline(self, document: Document) -> Pipeline:
        return Pipeline(self._place, document, self._structurer, show_progress=self._show_progress)

    def _check_tables(self) -> None:
        for table in (self.results / name for name in _TABLES):
            if table.exists() and not self._records.folder.is_dir():
                raise ConfigError.at("results", f"{table} is there, and no study wrote it; name another folder")

    def _check(self, index: int, document: Document) -> None:
        """Find a run unchanged, or else check it and add it to those that start from the same tokenizer."""
        records, pipeline = self._records, self._pipeline(document)
        if streams := [file for file in pipeline.corpus_files if not os.path.isfile(file)]:
            name = "standard input" if streams[0] == "-" else streams[0]
            raise ConfigError.at("steps", f"{name} can be read only once, which a study cannot use; save it to a file")
        parts = [self._version, document.get("tokenizer"), *document.get("steps", ())]
        prefixes = [digest(json.dumps(parts[:end]))[:32] for end in range(2, len(parts) + 1)]
        prints = any(isinstance(step, FunctionStep) and step._prints_its_output() for _, step in pipeline.steps)
        self._prints |= prints
        key = None if prints else prefixes[-1]
        record = None if key is None or self._force else records.load(key)
        if record is not None and self._is_unchanged(record, pipeline):
            self._rows[index] = evolve(self._rows[index], status="unchanged", figures=record.figures)
            inputs, outputs = (self._found(uses) for uses in (record.inputs, record.outputs))
        else:
            runner = pipeline.runner
            folders = new_folders(step for _, step in pipeline.steps)
            runner.replaced = {os.path.realpath(folder) for folder in folders if records.owns(folder)}
            pipeline.check()
            inputs, outputs = runner.inputs, [use for use in runner.outputs if use.kind != CHECKPOINT]
            read = records.states(self._input_files(inputs, pipeline))
            record = Record(self._named(inputs), self._named(outputs), read, {}, {})
            start = Stretch([], Progress(0, runner.baseline, context_of(pipeline)))
            self._starts.setdefault(prefixes[0], start).runs.append(Run(index, document, prefixes, key, record))
        by_step = {join("steps", at): prefix for at, prefix in enumerate(prefixes[1:])}
        self._files.append(RunFiles(self._rows[index].label, by_step, pipeline.corpus_files, inputs, outputs))

    def _named(self, uses: Iterable[Use]) -> list[Use]:
        return [use._replace(path=self._records.name_of(use.path)) for use in uses]

    def _found(self, uses: Iterable[Use]) -> list[Use]:
        return [use._replace(path=self._records.path_of(use.path)) for use in uses]

    def _is_unchanged(self, record: Record, pipeline: Pipeline) -> bool:
        records = self._records
        read = set(map(records.name_of, self._input_files(self._found(record.inputs), pipeline)))
        files = chain(record.read.items(), record.written.items())
        return read == record.read.keys() and all(records.is_unchanged(*each) for each in files)

    def _input_files(self, inputs: Iterable[Use], pipeline: Pipeline) -> Iterator[str]:
        yield from pipeline.corpus_files
        for use in inputs:
            if use.kind == TOKENIZER:
                yield from (os.fspath(file) for file in files_of_tokenizer(use.path) if os.path.isfile(file))
            else:
                yield from files_in(use.path)

    def run(self, *, prints_reports: bool = True) -> StudyTable:
        """Take every run that is not unchanged, and save the table. One that fails does not stop the others."""
        self._tell(f"{self.path}: {self.summary()}")
        counts = self._records.folder / "counts"
        try:
            counts.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._records.folder / "lock").acquire(blocking=False)
        except Timeout:
            raise FileError(f"{self.results}: another process is running this study; wait until it has ended") from None
        except OSError as error:
            raise FileError.from_os_error(self.results, error, "write") from error
        with lock:
            try:
                for outcome in self._outcomes(os.fspath(counts)):
                    self._note(outcome, prints_reports)
            finally:
                shutil.rmtree(counts, ignore_errors=True)
            table = StudyTable(self.path.name, tuple(self._rows))
            for name in _TABLES:
                table.save(self.results / name)
        self._tell(f"saved the table to {' and '.join(os.fspath(self.results / name) for name in _TABLES)}")
        return table

    def _outcomes(self, counts: str) -> Iterator[Outcome]:
        """Here each run is finished before the next starts. An executor gets all the stretches that can start."""
        here = SharedCounts(executor_or_default(self._executor), counts)
        taker = StretchTaker(self._place, self._registry, self._records, here, self._show_progress)
        remote = evolve(taker, executor=SharedCounts(executor_or_default(None), counts), show_progress=False)
        waiting = [each for start in self._starts.values() for each in start.branches() or [start]]
        while waiting:
            if self._executor is not None and len(waiting) > 1 and not self._prints:
                outcomes = self._executor.map_reduce(
                    remote, waiting, _in_order, lambda stretch: self._tell(f"finished {self._label(stretch)}")
                )
                waiting = []
            else:
                self._tell(self._label(waiting[0]))
                outcomes = taker(waiting.pop(0))
            yield from outcomes
            waiting[:0] = (each for outcome in outcomes if not outcome.error for each in outcome.stretch.branches())

    def _label(self, stretch: Stretch) -> str:
        """The values that its runs have in common."""
        first, *others = (self._rows[run.index].values for run in stretch.runs)
        common = StudyRow({name: value for name, value in first.items() if all(o[name] == value for o in others)})
        return f"{len(stretch.runs)} runs{' with ' * bool(common.values)}{common.label}" if others else common.label

    def _note(self, outcome: Outcome, prints_reports: bool) -> None:
        label, progress = self._label(outcome.stretch) or self.path.name, outcome.stretch.progress
        for message in outcome.warnings:
            warn(f"{label}: {message}")
        if prints_reports and outcome.reports:
            print_safely("\n\n".join([f"== {harmless(label)}", *outcome.reports]) + "\n", sys.stdout)
        for run in outcome.stretch.runs:
            row = evolve(self._rows[run.index], figures=progress.figures, error=outcome.error)
            self._rows[run.index] = evolve(row, status="done" if outcome.error is None else "failed")

    def _tell(self, text: str) -> None:
        if self._show_progress and text:
            print_safely(harmless(text), sys.stderr)


def _in_order(results: Iterable[list[Outcome]]) -> list[Outcome]:
    return sorted(chain.from_iterable(results), key=lambda outcome: outcome.stretch.runs[0].index)
