"""Cutting sequences down to a length."""

from collections.abc import Sequence
from typing import Literal, get_args

from attrs import frozen

from lexigraft.base.errors import InvalidValueError, check_choice, check_count
from lexigraft.protocols.stages import Span

Direction = Literal["right", "left"]
Strategy = Literal["longest_first", "only_first", "only_second"]


@frozen
class Truncation:
    """Keep at most `max_length` tokens, special ones included. The rest is in `Encoding.overflowing`."""

    max_length: int
    stride: int = 0
    """How many tokens each overflowing window repeats from the one before."""
    strategy: Strategy = "longest_first"
    """Which text of a pair gives up tokens."""
    direction: Direction = "right"
    """The side that is cut off."""

    def __attrs_post_init__(self) -> None:
        check_count("max_length", self.max_length)
        check_count("stride", self.stride)
        check_choice("strategy", self.strategy, get_args(Strategy))
        check_choice("direction", self.direction, get_args(Direction))


def kept_lengths(truncation: Truncation, lengths: Sequence[int], fixed: int) -> Sequence[int]:
    """How many tokens of each sequence stay, beside `fixed` special tokens."""
    room = truncation.max_length - fixed
    if room < 0:
        raise InvalidValueError(f"max_length is {truncation.max_length}, but the special tokens alone take {fixed}")
    if truncation.stride:
        _check_stride(truncation, room, fixed)
    excess = sum(lengths) - room
    if excess <= 0:
        return lengths
    kept = list(lengths)
    if room == 0:
        kept = [0] * len(lengths)
    elif truncation.strategy != "longest_first":
        which = int(truncation.strategy == "only_second")
        if which >= len(lengths):
            raise InvalidValueError('the strategy "only_second" cannot shorten a single text; give a pair')
        if lengths[which] <= excess:
            raise InvalidValueError(
                f'the strategy "{truncation.strategy}" must remove {excess} tokens to reach max_length '
                f"{truncation.max_length}, but that text has only {lengths[which]}"
            )
        kept[which] -= excess
    elif len(lengths) == 1:
        kept = [room]
    else:
        shorter = int(lengths[0] > lengths[1])
        kept[shorter] = min(lengths[shorter], room // 2)
        kept[1 - shorter] = room - kept[shorter]
    for length, keep in zip(lengths, kept, strict=True):
        if 0 < keep < length:
            _check_stride(truncation, keep, fixed)
    return kept


def _check_stride(truncation: Truncation, room: int, fixed: int) -> None:
    if truncation.stride >= room:
        raise InvalidValueError(
            f"stride is {truncation.stride}, but max_length {truncation.max_length} with {fixed} special tokens leaves "
            f"{room} tokens for a text, so the windows would not advance; the stride must be less than that"
        )


def first_window(truncation: Truncation, length: int, keep: int) -> Span:
    return (0, keep) if truncation.direction == "right" else (length - keep, length)


def later_windows(truncation: Truncation, length: int, keep: int) -> list[Span]:
    if keep >= length:
        return []
    if keep == 0:
        return [(0, length)]
    step = keep - truncation.stride
    windows = [(start, min(start + keep, length)) for start in range(step, length - truncation.stride, step)]
    return windows if truncation.direction == "right" else [(length - end, length - start) for start, end in windows]
