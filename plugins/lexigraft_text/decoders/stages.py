"""What the decoders share: keeping added tokens literal, and the common ways to stream."""

from collections.abc import Callable
from typing import TypeAlias

from lexigraft.plugin import LiteralToken

Fragment: TypeAlias = tuple[str, bool]
"""A part of a token's text, and whether it is the last part of that token."""


def keep_literal(token: str, text: str) -> str:
    """`text`, as a `LiteralToken` if the token that it was made from is one."""
    return LiteralToken(text) if isinstance(token, LiteralToken) else text


class DecoderStream:
    """The state of one decoder while it decodes a stream.

    Input arrives through `push` in fragments. By default they are collected until a token is complete, and the token
    is passed to `take`. A subclass that can work on part of a token overrides `push` instead.
    """

    def __init__(self) -> None:
        self._parts: list[str] = []

    def push(self, text: str, ends: bool) -> list[Fragment]:
        if not ends:
            self._parts.append(text)
            return []
        if self._parts:
            text, self._parts = keep_literal(text, "".join([*self._parts, text])), []
        return self.take(text)

    def take(self, token: str) -> list[Fragment]:
        return [(token, True)]

    def finish(self) -> list[Fragment]:
        return []


class EachToken(DecoderStream):
    """The stage of a decoder that rewrites each token alone, knowing only whether it is the first."""

    def __init__(self, rewrite: Callable[[str, bool], str]) -> None:
        super().__init__()
        self._rewrite, self._first = rewrite, True

    def take(self, token: str) -> list[Fragment]:
        first, self._first = self._first, False
        return [(self._rewrite(token, first), True)]
