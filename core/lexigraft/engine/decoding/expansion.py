"""A bound on what decoders may write, since a file can chain replacements that multiply the text."""

from lexigraft.base import limits
from lexigraft.base.errors import InvalidValueError


def check_expansion(step: object, written: int, given: int) -> None:
    """Refuse a step that has `written` too many characters for the tokens, whose length is `given`."""
    if written > limits.MAX_EXPANSION * given + limits.EXPANSION_SLACK:
        raise InvalidValueError(
            f"the decoder {type(step).__name__} makes the text more than {limits.MAX_EXPANSION} times as long as "
            "its tokens, which is the limit"
        )
