"""Greedy longest match, which is all that WordPiece does to a word."""

from collections.abc import Iterable


class Matcher:
    """A set of tokens to cut words into. Inside a word, a token must start with `prefix`.

    >>> Matcher(["u", "un", "##ab", "##able"], "##").split("unable!")
    ['un', '##able', '##!']
    """

    def __init__(self, tokens: Iterable[str], prefix: str) -> None:
        self.prefix = prefix
        self.tokens: set[str] = set()
        self._lengths: list[int] = []
        self.add(tokens)

    def add(self, tokens: Iterable[str]) -> None:
        self.tokens.update(tokens)
        self._lengths = sorted({1, *map(len, self.tokens)}, reverse=True)

    def split(self, word: str, *, inside: bool = False) -> list[str]:
        """The pieces of a word, or of the end of one if `inside`. Where no token fits, the piece is the one
        character that is missing.

        Only lengths that some token has are tried, so the time is linear in the length of the word.
        """
        pieces, start, marker = [], 0, self.prefix if inside else ""
        while start < len(word):
            rest = marker + word[start : start + self._lengths[0]]
            piece = rest[: len(marker) + 1]
            for length in self._lengths:
                if len(marker) < length <= len(rest) and rest[:length] in self.tokens:
                    piece = rest[:length]
                    break
            pieces.append(piece)
            start, marker = start + len(piece) - len(marker), self.prefix
        return pieces

    def spell(self, token: str) -> list[str]:
        """The pieces of the text that a token stands for."""
        text = token.removeprefix(self.prefix) or token
        return self.split(text, inside=text != token)

    def knows(self, pieces: Iterable[str]) -> bool:
        """Whether no piece is missing. A word with a missing piece is unknown as a whole."""
        return self.tokens.issuperset(pieces)
