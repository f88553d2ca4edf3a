"""Tokens and tables as people read them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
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


def readable(tokenizer: "Tokenizer", token_id: int) -> str:
    r"""A token in the letters of the text: " põ" for the byte-level "ĠpÃµ", and `\xc3` for a part of a character."""
    token = tokenizer.id_to_token(token_id) or ""
    if tokenizer.respelling is None or token_id in tokenizer.added_tokens:
        return token
    spelled = tokenizer.respelling.to_bytes(token)
    return token if spelled is None else spelled.decode(errors="backslashreplace")


def token_row(tokens: Sequence[str]) -> str:
    return SEPARATOR.join(map(visible, tokens))


def table(rows: Sequence[Sequence[str]], *, numbers: bool = False) -> str:
    """Rows in columns. With `numbers`, all but the first column are set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if numbers and at else cell.ljust(width) if at < len(row) - 1 else cell
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )
