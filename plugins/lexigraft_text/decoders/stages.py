"""What the decoders share: keeping added tokens literal, and the common ways to stream."""

from collections.abc import Callable
from typing import TypeAlias

from lexigraft.plugin import LiteralToken

Fragment: TypeAlias = tuple[str, bool]
"""Some text of a piece, and whether the piece ends with it."""


def like(token: str, text: str) -> str:
    """`text`, as a `LiteralToken` if the token that it was made from is one."""
    return LiteralToken(text) if isinstance(token, LiteralToken) else text


class Stage:
    """A decoder's state in a stream. Unless it overrides `push`, it waits for each piece to end and then `take`s it."""

    def __init__(self) -> None:
        self._parts: list[str] = []

    def push(self, text: str, ends: bool) -> list[Fragment]:
        if not ends:
            self._parts.append(text)
            return []
        if self._parts:
            text, self._parts = like(text, "".join([*self._parts, text])), []
        return self.take(text)

    def take(self, token: str) -> list[Fragment]:
        return [(token, True)]

    def finish(self) -> list[Fragment]:
        return []


class EachToken(Stage):
    """The stage of a decoder that rewrites each token alone, knowing only whether it is the first."""

    def __init__(self, rewrite: Callable[[str, bool], str]) -> None:
        super().__init__()
        self._rewrite, self._first = rewrite, True

    def take(self, token: str) -> list[Fragment]:
        first, self._first = self._first, False
        return [(self._rewrite(token, first), True)]
