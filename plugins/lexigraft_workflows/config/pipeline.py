"""The keys of a pipeline file, and checking one."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from attrs import field, fields_dict, frozen

from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import Executor, Step
from lexigraft_workflows.config.document import read_document
from lexigraft_workflows.config.problems import ConfigError, blame, join
from lexigraft_workflows.config.runner import Runner
from lexigraft_workflows.config.structuring import Structurer
from lexigraft_workflows.config.tokenizer_table import TokenizerTable
from lexigraft_workflows.config.variables import Document, apply_overrides

SCHEMA_KEY = "$schema"


@frozen(kw_only=True)
class PipelineFile:
    """A tokenizer, and the steps to take with it."""

    vars: dict[str, Any] | None = field(default=None, metadata={"help": "Values that ${name} refers to."})
    sweep: dict[str, Any] | None = field(default=None, metadata={"help": "Lists of values: one run for each choice."})
    results: Path | None = field(default=None, metadata={"help": "The folder for the table of a sweep."})
    tokenizer: str | TokenizerTable | None = None
    steps: list[Step] = field(factory=list)
    executor: dict[str, Any] | None = field(default=None, metadata={"offers": "executor"})


def read_pipeline(path: str | PathLike[str], overrides: Mapping[str, object] | None) -> Document:
    """A pipeline file as plain data, with the overrides applied."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InvalidValueError(f"expected the path of a pipeline, not {path!r:.60}")
    if not isinstance(overrides, Mapping | None):
        raise InvalidValueError(f"overrides must map keys to values, not be {overrides!r:.60}")
    document = read_document(Path(path))
    document.pop(SCHEMA_KEY, None)
    with naming(Path(path)):
        apply_overrides(document, overrides or {}, fields_dict(PipelineFile))
    return document


class Pipeline:
    """The steps of a document that has no references left. Making one checks its keys, and loads nothing."""

    def __init__(self, path: Path, document: Document, structurer: Structurer, *, show_progress: bool) -> None:
        structurer.corpus_files = []
        self.path, self.document = path, document
        self.keys: PipelineFile = structurer.structure(document, PipelineFile)
        self.steps = [(join("steps", at), step) for at, step in enumerate(self.keys.steps)]
        self.corpus_files = structurer.corpus_files
        self.runner = Runner(
            registry=structurer.registry, build=structurer.tagged, show_progress=show_progress, folder=path.parent
        )

    def executor(self) -> Executor | None:
        if (table := self.keys.executor) is None:
            return None
        with blame("executor"):
            executor: Executor = self.runner.build(
                "executor", {"type": "dask" if "scheduler" in table else None, **table}
            )
        return executor

    def check(self) -> None:
        """Build the tokenizer, and refuse all that can be known before a step runs."""
        runner = self.runner
        runner.files.reads(self.path)
        runner.executor = self.executor()
        if (given := self.keys.tokenizer) is not None:
            with blame("tokenizer"):
                runner.start((TokenizerTable(load=given) if isinstance(given, str) else given).build(runner))
        runner.check(self.steps)

    def run(self) -> Tokenizer:
        with naming(self.path):
            tokenizer: Tokenizer = self.runner.run(self.steps)
        return tokenizer


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Report the problems that are found in the block as those of this file."""
    try:
        yield
    except ConfigError as error:
        raise error.in_file(path) from error.__cause__
