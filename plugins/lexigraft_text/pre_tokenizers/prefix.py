"""The step that puts a space before the first word, so that it is tokenized like the words after it."""

from typing import Literal

from lexigraft.plugin import Rewriter, component
from lexigraft_text import compiled
from lexigraft_text.aliases import Edit


@component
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
        return compiled.pre_tokenizers.prefix_if_missing(ord(self.prefix))
