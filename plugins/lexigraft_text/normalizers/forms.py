"""The four Unicode normalization forms (UAX #15), with the same tables as Hugging Face `tokenizers`."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import ClassVar

from lexigraft.plugin import Rewriter, component
from lexigraft_text import compiled, unicode
from lexigraft_text.aliases import Edit
from lexigraft_text.normalizers.tracing import TracedChar, edits_between, trace

# ASCII is the same in every form, and can only combine with a character that follows it.
_MAY_CHANGE = r"[\0-\x7f]?[^\0-\x7f]+"


@cache
def _hangul() -> dict[str, str]:
    """Each syllable's leading consonant, vowel and perhaps trailing consonant."""
    trails = ["", *map(chr, range(0x11A8, 0x11C3))]
    parts = (
        chr(lead) + chr(vowel) + trail
        for lead in range(0x1100, 0x1113)
        for vowel in range(0x1161, 0x1176)
        for trail in trails
    )
    return {chr(code): jamo for code, jamo in enumerate(parts, 0xAC00)}


@cache
def _decompositions(compatible: bool) -> dict[str, str]:
    return _hangul() | unicode.mapping("canonical") | (unicode.mapping("compatible") if compatible else {})


@cache
def _composites() -> dict[str, str]:
    """For each pair of characters that can be composed, the composed character."""
    syllables = {jamo: syllable for syllable, jamo in _hangul().items()}
    pairs = {jamo if len(jamo) == 2 else syllables[jamo[:2]] + jamo[2]: char for jamo, char in syllables.items()}
    return pairs | {pair: char for char, pair in unicode.mapping("composite").items()}


def decompose(chars: Iterable[TracedChar], *, compatible: bool = False) -> Iterator[TracedChar]:
    """Take characters apart, and sort each run of marks by combining class."""
    decompositions, classes = _decompositions(compatible), unicode.mapping("combining_class")
    parts = ((part, start, end) for char, start, end in chars for part in decompositions.get(char, char))
    for _, run in groupby(parts, lambda part: part[0] in classes):
        yield from sorted(run, key=lambda part: classes.get(part[0], ""))


def compose(chars: Iterable[TracedChar]) -> list[TracedChar]:
    """Join each character to the last starter, unless a mark of its class or a higher one lies between them."""
    composites, classes = _composites(), unicode.mapping("combining_class")
    result: list[TracedChar] = []
    starter = None
    for char, start, end in chars:
        if starter is not None and (starter == len(result) - 1 or classes[result[-1][0]] < classes.get(char, "")):
            base, low, high = result[starter]
            if base + char in composites:
                result[starter] = composites[base + char], min(low, start), max(high, end)
                continue
        if char not in classes:
            starter = len(result)
        result.append((char, start, end))
    return result


@component
class _Form(Rewriter):
    """The four forms inherit what attrs generates here, since making each class anew would slow the first load."""

    _compatible: ClassVar[bool] = False
    _composed: ClassVar[bool] = False

    def edits(self, text: str) -> Iterator[Edit]:
        for stretch in re.finditer(_MAY_CHANGE, text):
            chars = decompose(trace(text, *stretch.span()), compatible=self._compatible)
            yield from edits_between(text, *stretch.span(), compose(chars) if self._composed else chars)

    def kernel(self) -> object:
        return compiled.normalizers.normal_form(unicode.table, self._compatible, self._composed)


class NFD(_Form):
    r"""Canonical decomposition.

    >>> NFD().normalize("é") == "e\u0301"
    True
    """

    __slots__ = ()


class NFKD(_Form):
    """Compatibility decomposition.

    >>> NFKD().normalize("ﬁ²")
    'fi2'
    """

    __slots__ = ()

    _compatible = True


class NFC(_Form):
    r"""Canonical decomposition, then composition.

    >>> NFC().normalize("e\u0301")
    'é'
    """

    __slots__ = ()

    _composed = True


class NFKC(_Form):
    r"""Compatibility decomposition, then composition.

    >>> NFKC().normalize("ﬁe\u0301")
    'fié'
    """

    __slots__ = ()

    _compatible = _composed = True
