"""The decoder for tokens such as `<0xC3>`."""

import codecs
import re
from itertools import groupby

from lexigraft.plugin import LiteralToken, component
from lexigraft_text import compiled
from lexigraft_text.decoders.stages import DecoderStream, Fragment

_DIGITS = "0123456789abcdefABCDEF"
_BYTES = {f"<0x{high}{low}>": int(high + low, 16) for high in _DIGITS for low in _DIGITS}


def _is_byte(token: str) -> bool:
    return token in _BYTES and not isinstance(token, LiteralToken)


def _is_escaped(text: str) -> bool:
    """Whether this is a bad byte, as the error handler "surrogateescape" writes one."""
    return "\udc80" <= text <= "\udcff"


@component
class ByteFallback:
    """Reads each run of byte tokens as UTF-8. A byte that is part of no character becomes U+FFFD.

    >>> ByteFallback().decode(["caf", "<0xC3>", "<0xA9>", "<0xC3>"])
    ['caf', 'é', '\ufffd']
    """

    def decode(self, tokens: list[str]) -> list[str]:
        pieces: list[str] = []
        for are_bytes, run in groupby(tokens, _is_byte):
            if are_bytes:
                text = bytes(_BYTES[token] for token in run).decode(errors="surrogateescape")
                parts = re.split("([\udc80-\udcff])", text)
                pieces += ["\ufffd" if _is_escaped(part) else part for part in parts if part]
            else:
                pieces += run
        return pieces

    def stream(self) -> DecoderStream:
        return _Stage()

    def kernel(self) -> object:
        return compiled.decoders.byte_fallback()


class _Stage(DecoderStream):
    def __init__(self) -> None:
        super().__init__()
        self._utf8 = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._open = False

    def take(self, token: str) -> list[Fragment]:
        if _is_byte(token):
            return self._fragments(self._utf8.decode(bytes([_BYTES[token]])))
        return [*self.finish(), (token, True)]

    def finish(self) -> list[Fragment]:
        return self._fragments(self._utf8.decode(b"", final=True)) + self._close()

    def _fragments(self, text: str) -> list[Fragment]:
        fragments: list[Fragment] = []
        for char in text:
            if _is_escaped(char):
                fragments += [*self._close(), ("\ufffd", True)]
            else:
                fragments.append((char, False))
                self._open = True
        return fragments

    def _close(self) -> list[Fragment]:
        was_open, self._open = self._open, False
        return [("", True)] if was_open else []
