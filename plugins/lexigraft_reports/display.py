"""Tokens and tables as people read them."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Final

from lexigraft import Tokenizer

SEPARATOR: Final = "|"


def visible(text: str) -> str:
    r"""Text with an escape for each character that would be unseen or would steer a terminal.

    >>> print(visible("a\tb\x1b[0m é"))
    a\tb\x1b[0m é
    """
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def readable(tokenizer: Tokenizer, token_id: int) -> str:
    r"""A token in the letters of the text: " põ" for the byte-level "ĠpÃµ", and `\xc3` for a part of a character."""
    token = tokenizer.id_to_token(token_id) or ""
    return token if token_id in tokenizer.added_tokens else in_letters(tokenizer, [token])[0]


def in_letters(tokenizer: Tokenizer, tokens: Iterable[str]) -> list[str]:
    """Like `readable`, for many words or tokens of the model."""
    if (respelling := tokenizer.respelling) is None:
        return list(tokens)
    return [
        token if (spelled := respelling.to_bytes(token)) is None else spelled.decode(errors="backslashreplace")
        for token in tokens
    ]


def token_row(tokens: Sequence[str]) -> str:
    return SEPARATOR.join(map(visible, tokens))


def table(rows: Sequence[Sequence[str]], *, names: int | None = None) -> str:
    """Rows in columns. If only the first `names` columns hold names, the others hold numbers and are set right."""
    rows = [list(map(visible, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(row: Sequence[str], at: int) -> str:
        room = " " * (widths[at] - _width(row[at]))
        return room + row[at] if names is not None and at >= names else row[at] + room * (at < len(row) - 1)

    return "\n".join("  ".join(padded(row, at) for at in range(len(row))) for row in rows)


def number(value: float) -> str:
    """A figure of unknown kind, with at least four significant digits.

    >>> number(12000), number(3.14159), number(0.00012345), number(98765.4)
    ('12,000', '3.142', '0.0001234', '98,765')
    """
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:#.4g}" if value else "0"


def _width(text: str) -> int:
    """The cells of a terminal that a text fills: two for a Chinese character, and none for an accent."""
    if text.isascii():
        return len(text)
    marks = sum(unicodedata.category(char) in ("Mn", "Me") for char in text)
    return len(text) - marks + sum(unicodedata.east_asian_width(char) in "WF" for char in text)


def storable(name: str) -> str:
    """A name that JSON can hold. That of a file may have lone surrogates, which stand for undecodable bytes."""
    return name.encode(errors="backslashreplace").decode()
