"""Doing whole jobs: the command line, pipeline files, and encoding a corpus to shards."""

from importlib import import_module
from typing import TYPE_CHECKING

from lexigraft.plugin import hookimpl

if TYPE_CHECKING:
    from lexigraft.plugin import Documents, ModelName, OutputFile, OutputFolder
    from lexigraft_editing import TermsReport, add_terms
    from lexigraft_workflows.cli.command import command_for
    from lexigraft_workflows.declarations.step import step_for

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = (
    "lexigraft_editing",
    "lexigraft_formats",
    "lexigraft_readers",
    "lexigraft_reports",
    "lexigraft_scale",
)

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
_HOMES = {
    "command_for": f"{__name__}.cli.command",
    "step_for": f"{__name__}.declarations.step",
    "TermsReport": "lexigraft_editing",
    "add_terms": "lexigraft_editing",
}


if not TYPE_CHECKING:  # so that type checkers reject a name that is not there

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES.get(name, "lexigraft.plugin")), name)

    def __dir__():
        return {*globals(), *__all__}


@hookimpl
def lexigraft_operations() -> dict[str, str]:
    modules = {
        "coding": ("encode", "decode"),
        "listing": ("plugins", "completion", "reference"),
        "running": ("run",),
        "saving": ("save",),
    }
    offers = {name: f"{__name__}.operations.{file}:{name.upper()}" for file in modules for name in modules[file]}
    return offers | {"convert": offers["save"]}
