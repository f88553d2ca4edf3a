"""The decoder for tokens that mark the inside of a word with `##`."""

from attrs import field

from lexigraft.plugin import component, must_be
from lexigraft_text import compiled
from lexigraft_text.decoders.stages import DecoderStream, EachToken, keep_literal

# Applied in this order. Each starts with a space.
_CLEANUPS = (
    *((f" {mark}", mark) for mark in ".?!,"),
    *((" ' ", "'"), (" n't", "n't"), (" 'm", "'m"), (" do not", " don't")),
    *((f" '{ending}", f"'{ending}") for ending in ("s", "ve", "re")),
)


def clean_up(text: str) -> str:
    """Close the spaces that splitting leaves before punctuation and in English contractions."""
    if " " in text:
        for spaced, closed in _CLEANUPS:
            text = text.replace(spaced, closed)
    return text


@component
class WordPiece:
    """Joins a token that has `prefix` to the one before it, and puts a space before any other.

    >>> "".join(WordPiece().decode(["ice", "te", "##a", "!"]))
    'ice tea!'
    """

    prefix: str = field(default="##", validator=must_be(str))
    cleanup: bool = field(default=True, validator=must_be(bool))

    def decode(self, tokens: list[str]) -> list[str]:
        return [self._rewrite(token, at == 0) for at, token in enumerate(tokens)]

    def _rewrite(self, token: str, first: bool) -> str:
        text = token if first else token[len(self.prefix) :] if token.startswith(self.prefix) else " " + token
        return keep_literal(token, clean_up(text) if self.cleanup else text)

    def stream(self) -> DecoderStream:
        return EachToken(self._rewrite)

    def kernel(self) -> object:
        return compiled.decoders.wordpiece(self.prefix, _CLEANUPS if self.cleanup else ())
