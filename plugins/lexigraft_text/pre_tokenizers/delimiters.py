"""The splitters whose delimiters are single characters of one class."""

from typing import Any, Self

import attrs

from lexigraft.plugin import Fields, component, must_be
from lexigraft_text.aliases import Span
from lexigraft_text.options import is_character, is_one_of
from lexigraft_text.patterns import find_spans
from lexigraft_text.patterns.char_set import CharSet
from lexigraft_text.pre_tokenizers.behavior import SAVED_NAMES, Behavior, as_behavior, cut
from lexigraft_text.pre_tokenizers.char_classes import char_class, find_by_class
from lexigraft_text.pre_tokenizers.kernels import class_kernel


@component
class Digits:
    """Makes a separate piece of each run of digits or, with `individual_digits`, of each digit.

    >>> Digits().split("a12")
    [(0, 1), (1, 3)]
    """

    individual_digits: bool = attrs.field(default=False, validator=must_be(bool))

    @property
    def _behavior(self) -> Behavior:
        return "isolated" if self.individual_digits else "contiguous"

    def split(self, text: str) -> list[Span]:
        return cut(len(text), find_by_class(text, "[{0}]", "numeric"), self._behavior)

    def kernel(self) -> object:
        return class_kernel(char_class("numeric"), self._behavior)


@component
class Punctuation:
    """Cuts at each punctuation mark.

    >>> Punctuation("removed").split("a, b")
    [(0, 1), (2, 4)]
    """

    behavior: Behavior = attrs.field(default="isolated", converter=as_behavior, validator=is_one_of(*SAVED_NAMES))

    def split(self, text: str) -> list[Span]:
        return cut(len(text), find_by_class(text, "[{0}]", "punctuation"), self.behavior)

    def kernel(self) -> object:
        return class_kernel(char_class("punctuation"), self.behavior)

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        return cls(fields.get("behavior", str, "isolated"))

    def to_fields(self) -> dict[str, Any]:
        return {"behavior": SAVED_NAMES[self.behavior]}


@component
class CharDelimiterSplit:
    """Cuts at each occurrence of one character, and removes that character.

    >>> CharDelimiterSplit(";").split("a;;b")
    [(0, 1), (3, 4)]
    """

    delimiter: str = attrs.field(validator=is_character)

    def split(self, text: str) -> list[Span]:
        return cut(len(text), find_spans(self.delimiter, text), "removed")

    def kernel(self) -> object:
        return class_kernel(CharSet.of(self.delimiter), "removed", words=self.delimiter == " ")
