"""Doing whole jobs: the command line, pipeline files, and encoding a corpus to shards."""

from typing import TYPE_CHECKING

from lexigraft.plugin import hookimpl, lazy_names

if TYPE_CHECKING:
    from lexigraft_workflows.functions.command import command_for
    from lexigraft_workflows.functions.hints import Documents, ModelName, OutputFile, OutputFolder
    from lexigraft_workflows.functions.step import step_for
    from lexigraft_workflows.terms import TermsReport, add_terms

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = ("lexigraft_readers", "lexigraft_reports", "lexigraft_scale")

__all__ = [
    "Documents",
    "ModelName",
    "OutputFile",
    "OutputFolder",
    "TermsReport",
    "add_terms",
    "command_for",
    "step_for",
]
__getattr__ = lazy_names(
    __name__,
    {"TermsReport": "terms", "add_terms": "terms", "command_for": "functions.command", "step_for": "functions.step"}
    | dict.fromkeys(("Documents", "ModelName", "OutputFile", "OutputFolder"), "functions.hints"),
)


@hookimpl
def lexigraft_operations() -> dict[str, str]:
    """The core's own. Their commands and steps below add only a description and a check."""
    return {name: f"lexigraft:{name}" for name in ("extend", "prune", "fold", "rename")}


@hookimpl
def lexigraft_steps() -> dict[str, str]:
    modules = {
        "learning": ("Train", "Extend", "Prune", "Count"),
        "editing": ("Add", "Fold", "Rename", "Roles"),
        "reporting": ("Show", "Inspect", "Compare", "Evaluate", "Check"),
        "saving": ("Save", "Encode"),
    }
    steps = {name.lower(): f"{__name__}.config.steps.{file}:{name}" for file in modules for name in modules[file]}
    return steps | {"convert": steps["save"]}


@hookimpl
def lexigraft_commands() -> dict[str, str]:
    modules = {
        "coding": ("Encode", "Decode"),
        "learning": ("Train", "Extend", "Prune", "Count"),
        "editing": ("Add", "Fold", "Rename", "Convert"),
        "reporting": ("Inspect", "Compare", "Evaluate", "Check"),
        "running": ("Run",),
        "plugins": ("Plugins",),
    }
    return {name.lower(): f"{__name__}.cli.{file}:{name}Command" for file in modules for name in modules[file]}


@hookimpl
def lexigraft_names() -> dict[str, str]:
    return {
        "encode_to_shards": "lexigraft_workflows.shards.job:encode_to_shards",
        "run": "lexigraft_workflows.config.pipeline:run",
    }


@hookimpl
def lexigraft_moved(module: str) -> str | None:
    moved = {"cli": "cli.program", "shards": "shards", "shards.folder": "shards.folder"}
    successor = moved.get(module.removeprefix("lexigraft."))
    return successor and f"{__name__}.{successor}"
