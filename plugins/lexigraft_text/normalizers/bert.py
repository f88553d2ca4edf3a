"""The clean-up that BERT does before it cuts words."""

import re
from collections.abc import Iterable, Iterator
from itertools import compress

import attrs

from lexigraft.plugin import Rewriter, component, must_be
from lexigraft_text import compiled, unicode
from lexigraft_text.aliases import Edit
from lexigraft_text.normalizers.tracing import TracedChar, edits_between, trace

# No option touches printable ASCII other than the capitals.
_MAY_CHANGE = r"[^ -@\[-~]+"


def _clean(chars: Iterable[TracedChar]) -> Iterator[TracedChar]:
    controls, spaces = unicode.characters("bert_control"), unicode.characters("white_space")
    return ((" " if char in spaces else char, start, end) for char, start, end in chars if char not in controls)


def _pad_chinese(chars: Iterable[TracedChar]) -> Iterator[TracedChar]:
    chinese = unicode.characters("bert_chinese")
    return ((new, start, end) for char, start, end in chars for new in (f" {char} " if char in chinese else char))


def _strip_accents(chars: Iterable[TracedChar]) -> Iterator[TracedChar]:
    from lexigraft_text.normalizers.forms import decompose

    accents = unicode.characters("bert_accent")
    return (part for part in decompose(chars) if part[0] not in accents)


def _lower(chars: Iterable[TracedChar]) -> Iterator[TracedChar]:
    lowercase = unicode.mapping("lowercase")
    return ((new, start, end) for char, start, end in chars for new in lowercase.get(char, char))


@component
class BertNormalizer(Rewriter):
    """Cleans the text, puts spaces around Chinese characters, strips accents and lowercases, in that order.

    Each of the four steps has an option that turns it off.

    >>> BertNormalizer().normalize("Café\\t中")
    'cafe  中 '
    """

    clean_text: bool = attrs.field(default=True, validator=must_be(bool))
    """Drop control characters, and turn all white space into spaces."""
    handle_chinese_chars: bool = attrs.field(default=True, validator=must_be(bool))
    """Put a space on each side of every ideograph."""
    strip_accents: bool | None = attrs.field(default=None, validator=attrs.validators.optional(must_be(bool)))
    """Decompose, and drop nonspacing marks. None follows `lowercase`."""
    lowercase: bool = attrs.field(default=True, validator=must_be(bool))

    def _switches(self) -> tuple[bool, ...]:
        strip_accents = self.lowercase if self.strip_accents is None else self.strip_accents
        return self.clean_text, self.handle_chinese_chars, strip_accents, self.lowercase

    def edits(self, text: str) -> Iterator[Edit]:
        steps = list(compress((_clean, _pad_chinese, _strip_accents, _lower), self._switches()))
        for stretch in re.finditer(_MAY_CHANGE, text):
            chars = trace(text, *stretch.span())
            for step in steps:
                chars = step(chars)
            yield from edits_between(text, *stretch.span(), chars)

    def kernel(self) -> object:
        return compiled.normalizers.bert(unicode.table, *self._switches())
