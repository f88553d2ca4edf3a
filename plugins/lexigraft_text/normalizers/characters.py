"""Normalizers that treat each character on its own."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cache

from lexigraft.plugin import Rewriter, component
from lexigraft_text import compiled, unicode
from lexigraft_text.aliases import Edit

_NMT = {
    **dict.fromkeys(map(chr, [*range(0x01, 0x09), 0x0B, *range(0x0E, 0x20), 0x7F, 0x8F, 0x9F]), ""),
    **dict.fromkeys("\t\n\f\r\u1680\u200b\u200c\u200d\u200e\u200f\u2028\u2029\u2581\ufeff\ufffd", " "),
}


class _CharacterMap(Rewriter):
    __slots__ = ()

    @abstractmethod
    def _changes(self) -> dict[str, str]:
        """The replacement for each character that this normalizer changes."""

    def edits(self, text: str) -> Iterator[Edit]:
        changes = self._changes()
        return ((at, at + 1, changes[char]) for at, char in enumerate(text) if char in changes)

    def kernel(self) -> object:
        return compiled.normalizers.character_map(self._changes())


@component
class Lowercase(_CharacterMap):
    """Lowercases each character without looking at its neighbours, so a final sigma gets no special form.

    >>> Lowercase().normalize("ΟΔΟΣ 66")
    'οδοσ 66'
    """

    def _changes(self) -> dict[str, str]:
        return unicode.mapping("lowercase")


@component
class StripAccents(_CharacterMap):
    r"""Drops every combining mark. To strip a precomposed letter, put `NFD` before it.

    >>> StripAccents().normalize("e\u0301 é")
    'e é'
    """

    def _changes(self) -> dict[str, str]:
        return _without_marks()


@cache
def _without_marks() -> dict[str, str]:
    return dict.fromkeys(unicode.characters("combining_mark"), "")


@component
class Nmt(_CharacterMap):
    r"""Drops some control characters, and turns line ends, tabs and some invisible characters into spaces.

    >>> Nmt().normalize("a\tb\x01")
    'a b'
    """

    def _changes(self) -> dict[str, str]:
        return _NMT
