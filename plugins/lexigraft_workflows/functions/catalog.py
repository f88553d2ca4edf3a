"""The commands and steps of a registry, with those that are made from its operations."""

from typing import Any

from lexigraft import Registry
from lexigraft_workflows.functions.command import command_for
from lexigraft_workflows.functions.offers import names_of, offered
from lexigraft_workflows.functions.step import step_for

__all__ = ["class_of", "names_of"]


def class_of(kind: str, name: str, registry: Registry) -> Any:
    return offered(kind, name, registry, command_for if kind == "command" else step_for)
