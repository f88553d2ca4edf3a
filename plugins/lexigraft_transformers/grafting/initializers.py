"""How much each of a new token's parts counts in its first row."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from lexigraft import Registry

Side: TypeAlias = Literal["input", "output"]

Initializer: TypeAlias = Callable[[Sequence[bytes], Side], Sequence[float]]
"""Takes the text of each part, in UTF-8 that need not be whole, and gives each a weight. The weights are then scaled
to add up to 1."""


def mean(parts: Sequence[bytes], side: Side) -> list[float]:
    """All parts count alike."""
    return [1.0] * len(parts)


def first(parts: Sequence[bytes], side: Side) -> list[float]:
    """Only the first part counts. It is the token that the old model would have predicted."""
    return [1.0] + [0.0] * (len(parts) - 1)


def position(parts: Sequence[bytes], side: Side) -> list[float]:
    """An output row leans to the first part and an input row to the last. Each step away halves the weight."""
    weights = [0.5**distance for distance in range(len(parts))]
    return weights if side == "output" else weights[::-1]


def length(parts: Sequence[bytes], side: Side) -> list[float]:
    """A part counts by its length in bytes, without the space before a word."""
    return [float(max(len(part.lstrip()), 1)) for part in parts]


def find_initializer(choice: str | Initializer, registry: Registry) -> Initializer:
    if choice == "mean":  # the default also works with a registry that lacks this plugin
        return mean
    found: Initializer = registry.get("initializer", choice) if isinstance(choice, str) else choice
    return found
