"""A post-processor that runs several others in order."""

from typing import Self

import attrs

from lexigraft.plugin import PostProcessor, abilities, component
from lexigraft_text.aliases import Lookup
from lexigraft_text.options import as_tuple, holds_components


@component
class Sequence:
    """Gives the layout that one post-processor makes to the next."""

    processors: tuple[PostProcessor | abilities.Composite, ...] = attrs.field(
        converter=as_tuple,
        validator=holds_components("post-processor", "arrange"),
        metadata={"components": "post_processor"},
    )

    def steps(self) -> tuple[PostProcessor | abilities.Composite, ...]:
        return self.processors

    def rebind(self, lookup: Lookup) -> Self:
        return type(self)([step.rebind(lookup) if hasattr(step, "rebind") else step for step in self.processors])
