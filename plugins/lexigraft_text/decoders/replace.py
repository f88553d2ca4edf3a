"""The decoder that replaces a pattern."""

from typing import Any, Self

from attrs import field

from lexigraft import InvalidValueError
from lexigraft.plugin import Fields, component, limits, must_be
from lexigraft_text import compiled
from lexigraft_text.decoders.stages import DecoderStream, EachToken, Fragment, keep_literal
from lexigraft_text.patterns import Pattern, check_pattern, find_spans, read_pattern, write_pattern
from lexigraft_text.patterns.pattern import native_searcher


@component
class Replace:
    """Replaces each match of `pattern`, a string or a `Regex`, in each token.

    >>> Replace("▁", " ").decode(["▁ice", "▁tea"])
    [' ice', ' tea']
    """

    pattern: Pattern = field(validator=check_pattern)
    content: str = field(validator=must_be(str))

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        return fields.construct(cls, pattern=read_pattern(fields, "pattern"))

    def to_fields(self) -> dict[str, Any]:
        return {"pattern": write_pattern(self.pattern), "content": self.content}

    def decode(self, tokens: list[str]) -> list[str]:
        return [self._rewrite(token) for token in tokens]

    def _rewrite(self, token: str) -> str:
        kept = self._between(token)
        if (len(kept) - 1) * len(self.content) > limits.MAX_EXPANSION * len(token) + limits.EXPANSION_SLACK:
            raise InvalidValueError(
                f"the decoder Replace makes a token more than {limits.MAX_EXPANSION} times as long, which is the limit"
            )
        return keep_literal(token, self.content.join(kept))

    def _between(self, token: str) -> list[str]:
        """The text before, between and after the matches."""
        if self._literal or not token:
            return token.split(self._literal) if token else [""]
        bounds = [0, *(bound for span in find_spans(self.pattern, token) for bound in span), len(token)]
        return [token[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]

    @property
    def _literal(self) -> str:
        return self.pattern if isinstance(self.pattern, str) else ""

    def stream(self) -> DecoderStream:
        return _Stage(self) if self._literal else EachToken(lambda token, first: self._rewrite(token))

    def kernel(self) -> object:
        if not self._literal:
            searcher = native_searcher(self.pattern)
            return searcher and searcher.decoder(self.content)
        return compiled.decoders.replace(self._literal, self.content)


class _Stage(DecoderStream):
    """Holds back the end of an unfinished token if a match of the pattern could start there."""

    def __init__(self, decoder: Replace) -> None:
        super().__init__()
        self._decoder, self._held = decoder, ""

    def push(self, text: str, ends: bool) -> list[Fragment]:
        ready, self._held = self._held + text, ""
        if not ends:
            pattern = self._decoder._literal
            tail = ready.split(pattern)[-1]
            start = tail.find(pattern[0], max(0, len(tail) - len(pattern) + 1))
            if start >= 0:
                ready, self._held = ready[: start - len(tail)], tail[start:]
        return [(self._decoder._rewrite(keep_literal(text, ready)), ends)]
