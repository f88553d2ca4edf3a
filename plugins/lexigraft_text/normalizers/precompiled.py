"""The normalizer of tokenizers that were converted from SentencePiece."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import ClassVar

import attrs

from lexigraft.plugin import Rewriter, component, must_be
from lexigraft_text import compiled, unicode
from lexigraft_text.aliases import Edit
from lexigraft_text.normalizers.charsmap import Charsmap
from lexigraft_text.normalizers.graphemes import clusters

_SHORT_CLUSTER_BYTES = 5


# Reading a damaged table raises its own error.
_is_charsmap = must_be("bytes", lambda value: isinstance(value, bytes) and Charsmap(value) is not None)


@component
class Precompiled(Rewriter):
    """Applies a SentencePiece model's table of replacements as Hugging Face `tokenizers` does.

    This differs a little from what SentencePiece itself does.
    A grapheme cluster of under six bytes is looked up whole. Its shortest prefix in the table gives the replacement,
    and the rest of the cluster is lost. In a longer cluster, each character is looked up on its own.
    """

    precompiled_charsmap: bytes = attrs.field(validator=_is_charsmap, repr=lambda blob: f"<{len(blob)} bytes>")

    anchor: ClassVar[str] = "output"

    @cached_property
    def _charsmap(self) -> Charsmap:
        return Charsmap(self.precompiled_charsmap)

    def edits(self, text: str) -> Iterator[Edit]:
        look_up = cache(self._charsmap.shortest_match)
        for start, end in clusters(text):
            key = text[start:end].encode()
            if len(key) <= _SHORT_CLUSTER_BYTES and (match := look_up(key)):
                size, replacement = match
                matched = end - len(key[size:].decode(errors="ignore"))
                yield start, matched, replacement
                if matched < end:
                    yield matched, end, ""
            elif end - start > 1:
                yield from ((at, at + 1, match[1]) for at in range(start, end) if (match := look_up(text[at].encode())))

    def kernel(self) -> object:
        return compiled.normalizers.precompiled(unicode.table, self._charsmap.trie, self._charsmap.values)
