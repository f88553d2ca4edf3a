"""The step that gives the first word the space that the others have."""

from typing import Literal

import attrs

from lexigraft.plugin import Edit, Rewriter
from lexigraft_text.pre_tokenizers.kernels import compiled


@attrs.frozen
class PrefixIfMissing(Rewriter):
    """Puts a character before text that starts neither with it nor with a space.

    >>> PrefixIfMissing("▁").normalize("a"), PrefixIfMissing("▁").normalize(" a")
    ('▁a', ' a')
    """

    prefix: str
    scope: Literal["start", "first"] = "start"

    def edits(self, text: str) -> list[Edit]:
        return [] if text[0] in (" ", self.prefix) else [(0, 1, self.prefix + text[0])]

    def kernel(self) -> object:
        return (native := compiled()) and native.prefix_if_missing(ord(self.prefix))
