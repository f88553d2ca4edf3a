"""The command that runs a pipeline file."""

from argparse import ArgumentParser, Namespace

import lexigraft
from lexigraft.plugin import warn
from lexigraft_workflows.cli import arguments


class RunCommand:
    """Run a pipeline in TOML, YAML or JSON.

    lexigraft run pipeline.toml --set steps.extend.new_tokens=500
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("pipeline", nargs="?", metavar="PIPELINE", help="the file")
        arguments.add_assignments(parser, "--set", "change a key; a step goes by its type or its index")
        arguments.add_scheduler(parser)
        parser.add_argument("--dry-run", action="store_true", help="check everything, and take no step")
        parser.add_argument("--schema", action="store_true", help="print the JSON Schema of pipelines, for editors")
        arguments.add_quiet(parser)

    def run(self, args: Namespace) -> None:
        import json

        from lexigraft.plugin import counted
        from lexigraft_workflows.config.pipeline import plan
        from lexigraft_workflows.config.schema import json_schema

        if args.schema == (args.pipeline is not None):
            raise arguments.misuse("give a pipeline, or else --schema")
        if args.schema:
            print(json.dumps(json_schema(lexigraft.default_registry()), indent=2))
            return
        overrides = dict(args.set)
        if args.scheduler is not None:
            overrides |= {"executor.type": "dask", "executor.scheduler": args.scheduler}
        checked = plan(args.pipeline, overrides, show_progress=not args.quiet)
        if checked.runner.unsaved:
            warn(f'{args.pipeline}: no step saves the result; add one of type "save" at the end')
        if args.dry_run:
            print(f"{args.pipeline}: {counted(len(checked.steps), 'step')} checked")
        else:
            checked.run()
