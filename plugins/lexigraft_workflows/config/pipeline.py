"""The keys of a pipeline file, and running one."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from attrs import field, frozen

from lexigraft import InvalidValueError, Registry, Tokenizer, default_registry
from lexigraft.plugin import Step, checked
from lexigraft_workflows.config.document import read_document
from lexigraft_workflows.config.overrides import override
from lexigraft_workflows.config.problems import ConfigError, blame, join
from lexigraft_workflows.config.runner import Runner
from lexigraft_workflows.config.structuring import Structurer
from lexigraft_workflows.config.tokenizer_table import TokenizerTable

SCHEMA_KEY = "$schema"


@frozen(kw_only=True)
class PipelineFile:
    """A tokenizer, and the steps to take with it."""

    tokenizer: str | TokenizerTable | None = None
    steps: list[Step] = field(factory=list)
    executor: dict[str, Any] | None = field(default=None, metadata={"offers": "executor"})


@frozen
class CheckedPipeline:
    """A pipeline that has passed every check."""

    path: Path
    runner: Runner
    steps: list[tuple[str, Step]]

    def run(self) -> Tokenizer:
        with _naming(self.path):
            tokenizer: Tokenizer = self.runner.run(self.steps)
        return tokenizer


@checked
def run(
    path: str | PathLike[str],
    overrides: Mapping[str, object] | None = None,
    *,
    registry: Registry | None = None,
    show_progress: bool = False,
) -> Tokenizer:
    """Run a pipeline file in TOML, YAML or JSON, and return the tokenizer that its last step leaves.

    `overrides` maps paths of keys to values, as in `{"steps.extend.new_tokens": 500}`. No step starts until all
    have been checked.
    """
    return checked_pipeline(path, overrides, registry=registry, show_progress=show_progress).run()


def checked_pipeline(
    path: str | PathLike[str],
    overrides: Mapping[str, object] | None,
    *,
    registry: Registry | None = None,
    show_progress: bool,
) -> CheckedPipeline:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InvalidValueError(f"expected the path of a pipeline, not {path!r:.60}")
    if not isinstance(overrides, Mapping | None):
        raise InvalidValueError(f"overrides must map keys to values, not be {overrides!r:.60}")
    path = Path(path)
    document = read_document(path)
    document.pop(SCHEMA_KEY, None)
    structurer = Structurer(path.parent, registry or default_registry())
    with _naming(path):
        for key, value in (overrides or {}).items():
            override(document, key, value)
        pipeline: PipelineFile = structurer.structure(document, PipelineFile)
        runner = Runner(
            registry=structurer.registry, build=structurer.tagged, show_progress=show_progress, folder=path.parent
        )
        runner.files.reads(path)
        if (table := pipeline.executor) is not None:
            with blame("executor"):
                runner.executor = runner.build("executor", {"type": "dask" if "scheduler" in table else None, **table})
        if (given := pipeline.tokenizer) is not None:
            with blame("tokenizer"):
                runner.start((TokenizerTable(load=given) if isinstance(given, str) else given).build(runner))
        steps = [(join("steps", at), step) for at, step in enumerate(pipeline.steps)]
        runner.check(steps)
    return CheckedPipeline(path, runner, steps)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise error.in_file(path) from error.__cause__
