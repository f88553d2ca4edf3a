"""The clean-up that BERT does before it cuts words."""

import re
from collections.abc import Iterable, Iterator
from itertools import compress

import attrs

from lexigraft.plugin import Edit, Rewriter, is_flag
from lexigraft_text import unicode
from lexigraft_text.normalizers.forms import decompose
from lexigraft_text.normalizers.kernels import native_kernel
from lexigraft_text.normalizers.tracing import Traced, edits_between, trace

# No option touches printable ASCII other than the capitals.
_STRETCH = r"[^ -@\[-~]+"


def _clean(chars: Iterable[Traced]) -> Iterator[Traced]:
    controls, spaces = unicode.characters("bert_control"), unicode.characters("white_space")
    return ((" " if char in spaces else char, start, end) for char, start, end in chars if char not in controls)


def _pad_chinese(chars: Iterable[Traced]) -> Iterator[Traced]:
    chinese = unicode.characters("bert_chinese")
    return ((new, start, end) for char, start, end in chars for new in (f" {char} " if char in chinese else char))


def _strip_accents(chars: Iterable[Traced]) -> Iterator[Traced]:
    accents = unicode.characters("bert_accent")
    return (part for part in decompose(chars) if part[0] not in accents)


def _lower(chars: Iterable[Traced]) -> Iterator[Traced]:
    lowercase = unicode.mapping("lowercase")
    return ((new, start, end) for char, start, end in chars for new in lowercase.get(char, char))


@attrs.frozen
class BertNormalizer(Rewriter):
    """Four optional steps, in the order of their options.

    >>> BertNormalizer().normalize("Café\\t中")
    'cafe  中 '
    """

    clean_text: bool = attrs.field(default=True, validator=is_flag)
    """Drop control characters, and turn all white space into spaces."""
    handle_chinese_chars: bool = attrs.field(default=True, validator=is_flag)
    """Put a space on each side of every ideograph."""
    strip_accents: bool | None = attrs.field(default=None, validator=attrs.validators.optional(is_flag))
    """Decompose, and drop nonspacing marks. None follows `lowercase`."""
    lowercase: bool = attrs.field(default=True, validator=is_flag)

    def _switches(self) -> tuple[bool, ...]:
        strip_accents = self.lowercase if self.strip_accents is None else self.strip_accents
        return self.clean_text, self.handle_chinese_chars, strip_accents, self.lowercase

    def edits(self, text: str) -> Iterator[Edit]:
        steps = list(compress((_clean, _pad_chinese, _strip_accents, _lower), self._switches()))
        for stretch in re.finditer(_STRETCH, text):
            chars = trace(text, *stretch.span())
            for step in steps:
                chars = step(chars)
            yield from edits_between(text, *stretch.span(), chars)

    def kernel(self) -> object:
        return native_kernel(lambda native: native.bert(unicode.table, *self._switches()))


Bert = BertNormalizer
"""The `type` that some files give it."""
