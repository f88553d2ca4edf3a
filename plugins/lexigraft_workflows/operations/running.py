"""The command that runs a pipeline file."""

from collections.abc import Mapping
from typing import Annotated, Any

from lexigraft import Registry
from lexigraft.plugin import InputFile, Operation, Option, counted, warn
from lexigraft_workflows.cli.streams import as_data, harmless, print_json
from lexigraft_workflows.config.problems import UsageError


def run(
    pipeline: Annotated[InputFile | None, Option("PIPELINE")] = None,
    *,
    set: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    force: bool = False,
    schema: bool = False,
    json: bool = False,
    registry: Registry,
    show_progress: bool = False,
) -> None:
    """Run a pipeline in TOML, YAML or JSON, or the study that its sweep describes.

    Args:
        pipeline: The file.
        set: Change a key, as in steps.extend.new_tokens=500, or a variable, as in size=500. A step goes by its
            type or its index.
        scheduler: Count, encode and take the runs of a study on the Dask cluster at this address.
        dry_run: Check everything, and take no step.
        force: Also take the runs of a study that are unchanged.
        schema: Print the JSON Schema of pipelines, for editors.
        json: Print the steps' reports as one JSON list, at the end, or else the rows of a study's table.
    """
    from lexigraft_workflows.running import checked_file, raise_failures
    from lexigraft_workflows.studies.study import Study

    if schema == (pipeline is not None):
        raise UsageError("give a pipeline, or else --schema")
    if pipeline is None:
        from lexigraft_workflows.config.schema import json_schema

        print_json(json_schema(registry))
        return
    overrides = dict(set or {})
    if scheduler is not None:
        overrides |= {"executor.type": "dask", "executor.scheduler": scheduler}
    checked = checked_file(pipeline, overrides, registry, force=force, show_progress=show_progress)
    if isinstance(checked, Study):
        if dry_run:
            print("[]" if json else f"{pipeline}: {checked.summary()}")
            return
        table = checked.run(prints_reports=not json)
        print(harmless(table.to_json()) if json else table)
        raise_failures(table, checked.path)
        return
    checked.runner.prints_reports = not json
    if checked.runner.unsaved:
        warn(f'{pipeline}: no step saves the result; add one of type "save" at the end')
    try:
        if not dry_run:
            checked.run()
        elif not json:
            print(f"{pipeline}: {counted(len(checked.steps), 'step')} checked")
    finally:
        if json:
            print_json([{"step": step, "report": as_data(report)} for step, report in checked.runner.reports])


RUN = Operation(run, is_step=False)
