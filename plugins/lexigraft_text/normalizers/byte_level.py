"""The normalizer that writes each UTF-8 byte as one visible character, as GPT-2 does."""

import codecs
from collections.abc import Iterator
from typing import Final

from lexigraft.plugin import Rewriter, component
from lexigraft_text import compiled
from lexigraft_text.aliases import Edit

# A byte that is a visible character of Latin-1 stands for itself. The others take U+0100 and onwards, in order.
_INVISIBLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
ALPHABET: Final = "".join(chr(0x100 + _INVISIBLE.index(byte) if byte in _INVISIBLE else byte) for byte in range(256))
"""The character for each byte value."""

_BYTES = {ord(char): byte for byte, char in enumerate(ALPHABET)}


def to_bytes(token: str) -> bytes | None:
    """The bytes that a byte-level token stands for, or None if it has a character outside the alphabet.

    >>> to_bytes("ĠÃ©")
    b' \\xc3\\xa9'
    """
    try:
        return codecs.charmap_encode(token, "strict", _BYTES)[0]
    except UnicodeEncodeError:
        return None


def _as_byte_characters(text: str) -> str:
    return text.encode().decode("latin-1").translate(ALPHABET)


@component
class ByteLevel(Rewriter):
    """Writes each byte of the text as one of 256 characters.

    >>> ByteLevel().normalize("a é")
    'aĠÃ©'
    """

    @property
    def alphabet(self) -> str:
        return ALPHABET

    def to_bytes(self, token: str) -> bytes | None:
        return to_bytes(token)

    def edits(self, text: str) -> Iterator[Edit]:
        return ((at, at + 1, _as_byte_characters(char)) for at, char in enumerate(text) if not "!" <= char <= "~")

    def normalize(self, text: str) -> str:
        return _as_byte_characters(text)

    def kernel(self) -> object:
        return compiled.normalizers.byte_level(ALPHABET)
