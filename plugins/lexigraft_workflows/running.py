"""Running a pipeline file, which is a study if it has a `sweep`."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from lexigraft import FileError, Registry, Tokenizer, default_registry
from lexigraft.plugin import checked
from lexigraft_reports import StudyTable
from lexigraft_workflows.config.pipeline import Pipeline, naming, read_pipeline
from lexigraft_workflows.config.problems import ConfigError
from lexigraft_workflows.config.structuring import Structurer
from lexigraft_workflows.config.variables import SWEEP, combinations
from lexigraft_workflows.studies.study import Study


@checked
def run(
    path: str | PathLike[str],
    overrides: Mapping[str, object] | None = None,
    *,
    force: bool = False,
    registry: Registry | None = None,
    show_progress: bool = False,
) -> Tokenizer | Any:
    """Run a pipeline file in TOML, YAML or JSON, and return the tokenizer that its last step leaves.

    `overrides` maps paths of keys to values, as in `{"steps.extend.new_tokens": 500}`. No step starts until all
    have been checked. A file with a `sweep` returns its `StudyTable`, and skips unchanged runs unless `force` is set.
    """
    job = checked_file(path, overrides, registry or default_registry(), force=force, show_progress=show_progress)
    if isinstance(job, Pipeline):
        return job.run()
    raise_failures(table := job.run(), job.path)
    return table


def checked_file(
    path: str | PathLike[str],
    overrides: Mapping[str, object] | None,
    registry: Registry,
    *,
    force: bool,
    show_progress: bool,
) -> Pipeline | Study:
    document, path = read_pipeline(path, overrides), Path(path)
    if SWEEP in document:
        return Study(path, document, registry, force=force, show_progress=show_progress)
    with naming(path):
        if "results" in document:
            raise ConfigError.at("results", "only a file with a sweep has a table of results")
        [(_, document)] = combinations(document)
        pipeline = Pipeline(path, document, Structurer(path.parent, registry), show_progress=show_progress)
        pipeline.check()
    return pipeline


def raise_failures(table: StudyTable, path: Path) -> None:
    if failed := [f"{path}: {row.error} (in the run {row.label})" for row in table.rows if row.error is not None]:
        raise FileError("\n".join(failed))
