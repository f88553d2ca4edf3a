"""The splitters that drop white space."""

import attrs

from lexigraft.plugin import Span
from lexigraft_text.pre_tokenizers.classes import find, named
from lexigraft_text.pre_tokenizers.kernels import class_kernel


@attrs.frozen
class WhitespaceSplit:
    """Keeps what is between white space.

    >>> WhitespaceSplit().split("ah, so")
    [(0, 3), (4, 6)]
    """

    def split(self, text: str) -> list[Span]:
        return list(find(text, "[^{0}]+", "white_space"))

    def kernel(self) -> object:
        return class_kernel(named("white_space"), "removed", most=0, words=True)


@attrs.frozen
class Whitespace:
    """Keeps runs of word characters, and runs of other characters that are not white space.

    >>> Whitespace().split("ah?! so")
    [(0, 2), (2, 4), (5, 7)]
    """

    def split(self, text: str) -> list[Span]:
        return list(find(text, "[{0}]+|[^{0}{1}]+", "word", "white_space"))

    def kernel(self) -> object:
        return class_kernel(named("word"), "contiguous", dropped=named("white_space"), words=True)


@attrs.frozen
class BertPreTokenizer:
    """Drops white space, and makes a word of each punctuation mark.

    >>> BertPreTokenizer().split("ah?! so")
    [(0, 2), (2, 3), (3, 4), (5, 7)]
    """

    def split(self, text: str) -> list[Span]:
        return list(find(text, "[^{0}{1}]+|[{0}]", "punctuation", "white_space"))

    def kernel(self) -> object:
        return class_kernel(named("punctuation"), "isolated", dropped=named("white_space"), words=True)
