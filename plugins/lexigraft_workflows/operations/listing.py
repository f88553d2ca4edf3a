"""The commands that describe what is installed: the plugins, shell completion and the reference pages."""

import argparse
import textwrap
from typing import Annotated, Literal, TypedDict

from attrs import frozen

from lexigraft import PluginError, Registry
from lexigraft.plugin import Operation, Option, near_matches, quoted
from lexigraft_workflows.cli.command import command_for, summary_of
from lexigraft_workflows.cli.streams import complain
from lexigraft_workflows.config.problems import UsageError
from lexigraft_workflows.declarations.catalog import classes_of


class _Plugin(TypedDict):
    plugin: str
    package: str
    offers: dict[str, list[str]]


@frozen
class PluginListing:
    """What each plugin offers, by kind, and what could not be loaded."""

    plugins: list[_Plugin]
    failures: list[dict[str, str]]

    @property
    def ok(self) -> bool:
        return not self.failures

    def __str__(self) -> str:
        lines = []
        for entry in self.plugins:
            lines.append(f"{entry['plugin']} (from {entry['package']})")
            for kind, names in entry["offers"].items():
                lines += textwrap.wrap(", ".join(names), 100, initial_indent=f"  {kind:16}", subsequent_indent=" " * 18)
        return "\n".join(lines)


def plugins(*, kind: str | None = None, registry: Registry) -> PluginListing:
    """List the installed plugins and what each offers.

    Everything on offer is loaded, so that a broken plugin shows. The exit code is then 1.

    Args:
        kind: List only this kind, such as model, format or operation.
    """
    kinds = sorted({"command", "step", *(offer.kind for offer in registry.offers())})
    if kind is not None and kind not in kinds:
        raise UsageError(f"unknown kind {quoted(kind)}; {near_matches(kind, kinds)}")
    found: dict[str, _Plugin] = {}
    failures = [{"plugin": name, "cause": cause} for name, cause in registry.failures.items()]
    for offer in [*registry.offers(kind), *(registry.offers("operation") if kind in ("command", "step") else ())]:
        entry = found.setdefault(offer.plugin, {"plugin": offer.plugin, "package": offer.package, "offers": {}})
        entry["offers"].setdefault(offer.kind, []).append(offer.name)
        try:
            registry.get(offer.kind, offer.name)
        except PluginError as error:
            if all(failure["cause"] != str(error) for failure in failures):
                failures.append({"plugin": offer.plugin, "cause": str(error)})
                complain("error", str(error))
    return PluginListing(list(found.values()), failures)


def completion(shell: Annotated[Literal["bash", "zsh", "fish"], Option("SHELL")], *, registry: Registry) -> None:
    """Print a script that lets a shell complete every installed command and its options.

    Args:
        shell: The shell that is to read the script.
    """
    import shtab

    program = argparse.ArgumentParser(prog="lexigraft")
    program.add_argument("--version", action="store_true", help="Print the version.")
    commands = program.add_subparsers()
    for name, command in classes_of("command", registry, command_for).items():
        summary = summary_of(command).replace("%", "%%")
        command().configure(parser := commands.add_parser(name, help=summary, description=summary))
        for action in parser._actions:
            if getattr(action, "takes_paths", False):
                vars(action)["complete"] = shtab.FILE
    print(shtab.complete(program, shell))


def reference(
    page: Annotated[Literal["commands", "steps"], Option("PAGE")] = "commands", *, registry: Registry
) -> None:
    """Print the reference of every installed command, or of every step, in Markdown.

    Args:
        page: Which of the two to print.
    """
    from lexigraft_workflows.cli.reference import commands_page, steps_page

    print((commands_page if page == "commands" else steps_page)(registry))


PLUGINS, COMPLETION, REFERENCE = (Operation(function, is_step=False) for function in (plugins, completion, reference))
