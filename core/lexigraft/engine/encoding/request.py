"""One call's options, and how they turn the tokens of its texts into rows: truncate, post-process, pad."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, Protocol, TypeAlias

from attrs import frozen

from lexigraft.base.errors import InvalidTypeError
from lexigraft.engine.encoding.engine import Call, Flat, WordEncoder
from lexigraft.engine.encoding.padding import Padding
from lexigraft.engine.encoding.truncation import Truncation, first_window, kept_lengths, later_windows
from lexigraft.protocols.stages import Slot, Span, layout_of

Text: TypeAlias = str | Sequence[str]
"""A string, or its words if the input is pre-tokenized."""


class Engine(Protocol):
    def encode(self, texts: Sequence[str], call: Call) -> Flat: ...


class Run(NamedTuple):
    """Part of a row: the tokens `start` to `end` of an input sequence, or that many of a fixed token."""

    slot: Slot
    start: int
    end: int
    attended: bool = True


@frozen(eq=False)
class Request:
    engine: Engine
    words: WordEncoder
    post_processors: Sequence[Any]
    add_special_tokens: bool = True
    split_special_tokens: bool = False
    is_pretokenized: bool = False
    truncation: Truncation | None = None
    padding: Padding | None = None
    """With its token and id filled in."""
    seed: int = 0

    @cached_property
    def _layouts(self) -> dict[int, list[Slot]]:
        return {}

    def slots(self, sequences: int) -> list[Slot]:
        """The layout of a row with one or two sequences."""
        if sequences not in self._layouts:
            self._layouts[sequences] = layout_of(self.post_processors, sequences, self.add_special_tokens)
        return self._layouts[sequences]

    @cached_property
    def whole_rows(self) -> Call | None:
        """The call with which the engine finishes rows of single texts by itself, if it can."""
        if self.truncation or self.padding or self.is_pretokenized:
            return None
        slots = self.slots(1)
        inputs = [at for at, slot in enumerate(slots) if slot.sequence is not None]
        if len(inputs) != 1:
            return None
        ids = tuple(slot.id for slot in slots)
        return Call(self.split_special_tokens, ids[: inputs[0]], ids[inputs[0] + 1 :], self.seed)

    def strings(self, text: Text, name: str) -> Sequence[str]:
        """What the engine encodes for one sequence. `name` is for errors."""
        if not self.is_pretokenized:
            if not isinstance(text, str):
                advice = "; for a list of words, pass is_pretokenized=True" if isinstance(text, list | tuple) else ""
                raise InvalidTypeError(f"{name} must be a str, not {type(text).__name__}{advice}")
            return (text,)
        if isinstance(text, str) or not hasattr(text, "__len__") or not all(isinstance(word, str) for word in text):
            raise InvalidTypeError(f"with is_pretokenized=True, {name} must be a list of str, not {text!r:.60}")
        return tuple(text)

    def _kept(self, lengths: Sequence[int], truncation: Truncation) -> Sequence[int]:
        return kept_lengths(truncation, lengths, sum(slot.sequence is None for slot in self.slots(len(lengths))))

    def windows(self, lengths: Sequence[int]) -> list[Span]:
        """The part of each sequence that stays in the row."""
        if not self.truncation:
            return [(0, length) for length in lengths]
        kept = self._kept(lengths, self.truncation)
        return [first_window(self.truncation, *pair) for pair in zip(lengths, kept, strict=True)]

    def overflow(self, lengths: Sequence[int]) -> list[Sequence[Span]]:
        """The windows of each further row. Those that keep the first sequence's first window come last."""
        if not self.truncation:
            return []
        kept, first = self._kept(lengths, self.truncation), self.windows(lengths)
        later = [later_windows(self.truncation, *pair) for pair in zip(lengths, kept, strict=True)]
        if len(lengths) == 1:
            return [[window] for window in later[0]]
        if next((slot.sequence for slot in self.slots(2) if slot.sequence is not None), 0) == 1:
            return [(a, b) for b, a in product([*later[1], first[1]], [first[0], *later[0]]) if [a, b] != first]
        return [(a, b) for a, b in product([*later[0], first[0]], [first[1], *later[1]]) if [a, b] != first]

    def runs(self, windows: Sequence[Span]) -> list[Run]:
        """A row before padding."""
        return [
            Run(slot, 0, 1) if slot.sequence is None else Run(slot, *windows[slot.sequence])
            for slot in self.slots(len(windows))
        ]

    def whole_runs(self, length: int) -> list[Run]:
        """A row of so many tokens that the engine finished by itself."""
        return self.runs([(0, length + 1 - len(self.slots(1)))])

    def padded(self, runs: list[Run], length: int) -> list[Run]:
        missing = length - run_length(runs)
        if not self.padding or missing <= 0:
            return runs
        slot = Slot(None, self.padding.pad_type_id, self.padding.pad_token or "", self.padding.pad_id or 0)
        fill = Run(slot, 0, missing, attended=False)
        return [*runs, fill] if self.padding.direction == "right" else [fill, *runs]


def run_length(runs: Sequence[Run]) -> int:
    return sum(run.end - run.start for run in runs)
