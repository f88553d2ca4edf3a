"""What a registry offers, counting the command and the step that each operation gives."""

from collections.abc import Callable
from typing import Any

from lexigraft import InvalidValueError, Registry
from lexigraft.plugin import near_matches, quoted


def names_of(kind: str, registry: Registry) -> list[str]:
    derived = registry.names("operation") if kind in ("command", "step") else []
    return sorted({*registry.names(kind), *derived})


def offered(kind: str, name: str, registry: Registry, derive: Callable[..., object]) -> Any:
    """A command or a step that a plugin offers as such comes before the one that is made from an operation."""
    if kind not in ("command", "step") or name.lower() in map(str.lower, registry.names(kind)):
        return registry.get(kind, name)
    if name.lower() not in map(str.lower, registry.names("operation")):
        broken = "".join(f" (plugin {plugin} is not loaded: {why})" for plugin, why in registry.failures.items())
        raise InvalidValueError(
            f"unknown {kind} {quoted(name)}; {near_matches(name, names_of(kind, registry))}{broken}"
        )
    return derive(registry.get("operation", name), name=name)
