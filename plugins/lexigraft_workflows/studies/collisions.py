"""Refusing a study in which one run would overwrite what another reads or writes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lexigraft_workflows.config.problems import ConfigError, blame
from lexigraft_workflows.config.runner import Use
from lexigraft_workflows.files import JobFiles


class RunFiles(NamedTuple):
    label: str
    prefixes: Mapping[str, str]
    """For the path of each step, a digest of it and of all that comes before it."""
    corpus_files: Sequence[str]
    inputs: Sequence[Use]
    outputs: Sequence[Use]


def check_apart(runs: Sequence[RunFiles], pipeline: Path, tables: Iterable[Path]) -> None:
    """Runs may name one output only in a step that they share, since that is taken once."""
    writers: dict[Path, dict[str, tuple[RunFiles, Use]]] = {}
    for run in runs:
        for use in run.outputs:
            writers.setdefault(Path(os.path.realpath(use.path)), {}).setdefault(run.prefixes[use.step], (run, use))
    for run in runs:
        own = set(run.prefixes.values())
        for use in run.outputs:
            path = Path(os.path.realpath(use.path))
            for place in (path, *path.parents):
                for prefix, (other, outer) in writers.get(place, {}).items():
                    if prefix not in own:
                        raise ConfigError.at(
                            use.step,
                            f"the runs ({run.label}) and ({other.label}) would both write {outer.path}; "
                            "put a swept variable in its name, as in out/${name}",
                        )

    files = JobFiles()
    files.reads(pipeline)
    files.reads_corpus({file for run in runs for file in run.corpus_files})
    for use in dict.fromkeys(use for run in runs for use in run.inputs):
        files.reads(use.path, use.kind)
    for use in dict.fromkeys(use for run in runs for use in run.outputs):
        with blame(use.step):
            files.writes(use.path, use.kind, folder=use.is_folder)
    with blame("results"):
        for table in tables:
            files.writes(table, "table of the study")
