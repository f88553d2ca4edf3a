"""The operations of a registry, beside the commands and steps that plugins have written by hand."""

from collections.abc import Callable
from typing import Any

from lexigraft import InvalidValueError, PluginError, Registry
from lexigraft.plugin import near_matches, quoted, warn


def names_of(kind: str, registry: Registry) -> list[str]:
    derived = registry.names("operation") if kind in ("command", "step") else []
    if kind == "step":
        derived = [name for name in derived if _is_step(name, registry)]
    return sorted({*registry.names(kind), *derived})


def _is_step(name: str, registry: Registry) -> bool:
    try:
        return getattr(registry.get("operation", name), "is_step", True)
    except PluginError:  # whoever asks for it by name is told why
        return True


def class_of(kind: str, name: str, registry: Registry, derive: Callable[..., object]) -> Any:
    """The class of this name. `derive` makes a command or a step from an operation, unless one is offered as such."""
    if kind not in ("command", "step") or name.lower() in map(str.lower, registry.names(kind)):
        return registry.get(kind, name)
    if name.lower() not in map(str.lower, registry.names("operation")):
        broken = "".join(f" (plugin {plugin} is not loaded: {why})" for plugin, why in registry.failures.items())
        raise InvalidValueError(
            f"unknown {kind} {quoted(name)}; {near_matches(name, names_of(kind, registry))}{broken}"
        )
    if kind == "step" and not _is_step(name, registry):
        raise InvalidValueError(f"{quoted(name)} is a command, and cannot be a step")
    return derive(registry.get("operation", name), name=name)


def classes_of(kind: str, registry: Registry, derive: Callable[..., object]) -> dict[str, Any]:
    """Every class of a kind, by name. One that does not load is left out, with a warning."""
    classes = {}
    for name in names_of(kind, registry):
        try:
            classes[name] = class_of(kind, name, registry, derive)
        except PluginError as error:
            warn(str(error))
    return classes
