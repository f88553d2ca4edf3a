"""Filling encodings up to a length."""

from typing import get_args

from attrs import field, frozen

from lexigraft.base import limits
from lexigraft.base.errors import InvalidValueError, check_choice, check_count
from lexigraft.engine.encoding.truncation import Direction
from lexigraft.protocols.vocab import check_id, check_token


@frozen
class Padding:
    """Pad to `length` or, if that is None, to the longest encoding of the batch. A longer one is left as it is."""

    length: int | None = None
    pad_to_multiple_of: int | None = field(default=None, kw_only=True)
    direction: Direction = field(default="right", kw_only=True)
    pad_token: str | None = field(default=None, kw_only=True)
    """By default, the token with `pad_id`, or else the one with the role "pad"."""
    pad_id: int | None = field(default=None, kw_only=True)
    """By default, the id of `pad_token`."""
    pad_type_id: int = field(default=0, kw_only=True)

    def __attrs_post_init__(self) -> None:
        for name, length in ("length", self.length), ("pad_to_multiple_of", self.pad_to_multiple_of):
            if length is not None:
                check_count(name, length)
                if length > limits.MAX_PADDED_LENGTH:
                    raise InvalidValueError(f"{name} is {length}; the limit for padding is {limits.MAX_PADDED_LENGTH}")
        check_choice("direction", self.direction, get_args(Direction))
        check_count("pad_type_id", self.pad_type_id)
        if self.pad_token is not None:
            check_token(self.pad_token)
        if self.pad_id is not None:
            check_id(self.pad_token or "the padding", self.pad_id)

    def padded_length(self, longest: int) -> int:
        """The length that the rows of a batch are padded to, if its longest row has `longest` tokens."""
        length, multiple = longest if self.length is None else self.length, self.pad_to_multiple_of or 1
        return -(-length // multiple) * multiple
