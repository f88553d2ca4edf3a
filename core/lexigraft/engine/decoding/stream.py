"""Decoding one id at a time."""

from collections.abc import Callable, Sequence
from typing import SupportsIndex

from lexigraft.base.errors import InvalidValueError
from lexigraft.engine.decoding.expansion import check_expansion
from lexigraft.protocols.abilities import Fragment, Streaming, StreamStage, can
from lexigraft.protocols.stages import Decoder


class DecodeStream:
    """Text for ids that arrive one by one. What `step` and `flush` return joins to the text of `decode`.

    `Tokenizer.decode_stream` makes one. It holds the state of one text, so threads should not share it.
    """

    def __init__(self, steps: Sequence[Decoder], find: Callable[[object, int], str | None]) -> None:
        self._steps, self._find = steps, find
        self._start()

    def _start(self) -> None:
        self._stages: list[StreamStage] = [s.stream() if can(s, Streaming) else _Window(s) for s in self._steps]
        self._written = [0] * len(self._steps)
        self._position = self._given = 0

    def step(self, id: SupportsIndex) -> str:
        """The text that this id settles; empty while, say, a character is incomplete. A bad id changes nothing."""
        token = self._find(id, self._position)
        self._position += 1
        if token is None:
            return ""
        self._given += len(token) + 1
        return self._run([(token, True)], finish=False)

    def flush(self) -> str:
        """The text that is still held back. The next `step` starts a new text."""
        try:
            return self._run([], finish=True)
        finally:
            self._start()

    def _run(self, fragments: list[Fragment], *, finish: bool) -> str:
        for at, stage in enumerate(self._stages):
            fragments = [result for text, ends in fragments for result in stage.push(text, ends)]
            if finish:
                fragments += stage.finish()
            for text, _ in fragments:
                self._written[at] += len(text)
            check_expansion(self._steps[at], self._written[at], self._given)
        return "".join([text for text, _ in fragments])

    def __repr__(self) -> str:
        return f"DecodeStream({self._position} ids read)"


class _Window:
    """Streams a decoder that has only `decode`, by decoding the newest tokens after a few earlier ones.

    The last piece stays open, as the next token may lengthen it. `finish` decodes everything once, so a decoder that
    looks further back or ahead gets an error and never a wrong text.
    """

    _CONTEXT = 4
    _PATIENCE = 8

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._parts: list[str] = []
        self._tokens: list[str] = []
        self._settled = 0
        self._shown: list[Fragment] = []

    def push(self, text: str, ends: bool) -> list[Fragment]:
        self._parts.append(text)
        if not ends:
            return []
        self._tokens.append(type(text)("".join(self._parts)))
        self._parts = []
        waiting = len(self._tokens) - self._settled
        if waiting > self._PATIENCE and waiting.bit_count() > 1:
            return []  # Ever rarer attempts keep a long wait linear.
        start = max(0, self._settled - self._CONTEXT)
        before = self._decoder.decode(self._tokens[start : self._settled]) if self._settled else []
        after = self._decoder.decode(self._tokens[start:])
        news = _beyond(before, after)
        if news is None or (after and after[-1].endswith("\ufffd")):
            return []
        self._settled = len(self._tokens)
        self._shown += news
        return news

    def finish(self) -> list[Fragment]:
        shown: list[list[str]] = [[]] if self._shown else []
        for text, ends in self._shown:
            shown[-1].append(text)
            if ends:
                shown.append([])
        pieces = self._decoder.decode(self._tokens)
        news = _beyond(list(map("".join, shown)), pieces)
        if news is None:
            raise InvalidValueError(
                f"the decoder {type(self._decoder).__name__} changed text that the stream had returned already; "
                "use decode, or give that decoder a stream() method"
            )
        return [*news, (type(pieces[-1])(), True)] if pieces else []


def _beyond(before: list[str], after: list[str]) -> list[Fragment] | None:
    """The fragments that turn the pieces `before` into `after`, leaving the last open; None if there are none such."""
    last = max(0, len(before) - 1)
    known = before[last] if before else ""
    if len(after) < len(before) or after[:last] != before[:last] or (before and not after[last].startswith(known)):
        return None
    pieces = [type(piece)(piece[len(known) :]) for piece in after[last : last + 1]] + after[last + 1 :]
    return [(piece, at + 1 < len(pieces)) for at, piece in enumerate(pieces)]
