"""Greedy longest match, which is all that WordPiece does to a word."""

from collections.abc import Iterable


class GreedySplitter:
    """Cuts words into the longest tokens that fit. Inside a word, a token must start with `prefix`.

    >>> GreedySplitter(["u", "un", "##ab", "##able"], "##").split("unable!")
    ['un', '##able', '##!']
    """

    def __init__(self, tokens: Iterable[str], prefix: str) -> None:
        self.prefix = prefix
        self.tokens: set[str] = set()
        # The lengths of the tokens that are longer than a head, by their head: the prefix and two characters.
        self._head = len(prefix) + 2
        self._lengths: dict[str, tuple[int, ...]] = {}
        self._longest = self._head
        self.add(tokens)

    def add(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            self.tokens.add(token)
            head, length = token[: self._head], len(token)
            if length > self._head and length not in (lengths := self._lengths.get(head, ())):
                self._lengths[head] = tuple(sorted((*lengths, length), reverse=True))
                self._longest = max(self._longest, length)

    def split(self, word: str, *, inside: bool = False) -> list[str]:
        """The pieces of a word, or of the end of one if `inside`.

        Where no token fits, the piece is the one character that is missing. Only lengths that a token may have are
        tried, so the time is linear in the length of the word.
        """
        pieces, start, marker = [], 0, self.prefix if inside else ""
        while start < len(word):
            rest = marker + word[start : start + self._longest]
            for length in (*self._lengths.get(rest[: self._head], ()), *range(self._head, len(marker), -1)):
                if (piece := rest[:length]) in self.tokens:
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
