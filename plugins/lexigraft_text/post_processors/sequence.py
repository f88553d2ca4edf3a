"""A post-processor that runs several others in order."""

from typing import Self

import attrs

from lexigraft.plugin import Composite, Lookup, PostProcessor, nested
from lexigraft_text.options import as_tuple, holds_components


@attrs.frozen
class Sequence:
    """Gives the layout that one post-processor makes to the next."""

    __module__ = "lexigraft_text.post_processors"

    processors: tuple[PostProcessor | Composite, ...] = attrs.field(
        converter=as_tuple, validator=holds_components("post-processor", "arrange"), metadata=nested("post_processor")
    )

    def steps(self) -> tuple[PostProcessor | Composite, ...]:
        return self.processors

    def rebind(self, lookup: Lookup) -> Self:
        return type(self)([step.rebind(lookup) if hasattr(step, "rebind") else step for step in self.processors])
