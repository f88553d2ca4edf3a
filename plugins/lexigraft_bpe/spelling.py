"""How a vocabulary writes a character: with markers for its place in the word, or as bytes."""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

BYTE_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))


def absent_bytes(vocab: Container[str]) -> list[str]:
    """The byte tokens that some text would need and that a vocabulary lacks."""
    needed = [*(byte for byte in range(0x80) if chr(byte) not in vocab), *range(0x80, 0xC0), *range(0xC2, 0xF5)]
    return [BYTE_TOKENS[byte] for byte in needed if BYTE_TOKENS[byte] not in vocab]


def byte_lookalikes() -> set[str]:
    """Every spelling that a decoder takes for a byte."""
    digits = "0123456789ABCDEFabcdef"
    return {f"<0x{high}{low}>" for high in f"{digits}+" for low in digits}


class Markers(NamedTuple):
    """The prefix of every character but the first of a word, and the suffix of the last character.

    >>> Markers("##", "</w>").mark("cat")
    ['c', '##a', '##t</w>']
    """

    prefix: str = ""
    suffix: str = ""

    def write(self, char: str, continues: bool, ends: bool) -> str:
        return self.prefix * continues + char + self.suffix * ends

    def mark(self, text: str, continues: bool = False, ends: bool = True) -> Sequence[str]:
        """Cut text into characters with their markers. The text may be a part of a word, as the two flags say."""
        if not (self.prefix or self.suffix):
            return text
        return [self.write(char, continues or at > 0, ends and at == len(text) - 1) for at, char in enumerate(text)]

    def readings(self, token: str) -> Iterator[Sequence[str]]:
        """Cut a token into characters in each possible way. There can be several, as a "##" may also be text."""
        for continues in (True, False) if self.prefix and token.startswith(self.prefix) else (False,):
            rest = token.removeprefix(self.prefix * continues)
            for ends in (True, False) if self.suffix and rest.endswith(self.suffix) else (False,):
                text = rest.removesuffix(self.suffix * ends)
                if text or not (continues or ends):
                    yield self.mark(text, continues, ends)

    def is_character(self, token: str) -> bool:
        if not (self.prefix or self.suffix):
            return len(token) == 1
        return any(len(chars) == 1 for chars in self.readings(token))

    def strip(self, token: str) -> str:
        """The text of a token."""
        return token.removeprefix(self.prefix).removesuffix(self.suffix) or token
