"""The splitters that drop white space."""

from lexigraft.plugin import component
from lexigraft_text.aliases import Span
from lexigraft_text.pre_tokenizers.char_classes import char_class, find_by_class
from lexigraft_text.pre_tokenizers.kernels import class_kernel


@component
class WhitespaceSplit:
    """Cuts at white space, and removes it.

    >>> WhitespaceSplit().split("ah, so")
    [(0, 3), (4, 6)]
    """

    def split(self, text: str) -> list[Span]:
        return list(find_by_class(text, "[^{0}]+", "white_space"))

    def kernel(self) -> object:
        return class_kernel(char_class("white_space"), "removed", most=0, words=True)


@component
class Whitespace:
    """Keeps runs of word characters, and runs of other characters that are not white space.

    >>> Whitespace().split("ah?! so")
    [(0, 2), (2, 4), (5, 7)]
    """

    def split(self, text: str) -> list[Span]:
        return list(find_by_class(text, "[{0}]+|[^{0}{1}]+", "word", "white_space"))

    def kernel(self) -> object:
        return class_kernel(char_class("word"), "contiguous", dropped=char_class("white_space"), words=True)


@component
class BertPreTokenizer:
    """Drops white space, and makes a word of each punctuation mark.

    >>> BertPreTokenizer().split("ah?! so")
    [(0, 2), (2, 3), (3, 4), (5, 7)]
    """

    def split(self, text: str) -> list[Span]:
        return list(find_by_class(text, "[^{0}{1}]+|[{0}]", "punctuation", "white_space"))

    def kernel(self) -> object:
        return class_kernel(char_class("punctuation"), "isolated", dropped=char_class("white_space"), words=True)
