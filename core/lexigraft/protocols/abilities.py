"""What a component may do beyond its protocol."""

from collections.abc import Mapping
from typing import Protocol, Self, runtime_checkable

from lexigraft.protocols.stages import AddedVocabulary


@runtime_checkable
class Relabelling(AddedVocabulary, Protocol):
    """An added vocabulary that follows `prune` and `rename` by itself, and so keeps any options that it has.

    Without this, its class is called with no arguments and the tokens are added again.
    """

    def relabelled(self, entries: Mapping[str, tuple[str, int]]) -> Self:
        """The same tokens in the same places. `entries` has the new name and the new id of each."""
