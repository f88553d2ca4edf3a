"""A token that a post-processor inserts."""

from typing import NamedTuple

from lexigraft import InvalidValueError
from lexigraft.plugin import Slot, limits, quoted
from lexigraft_text.aliases import Lookup


class FixedToken(NamedTuple):
    """A token and its id, which is None until a tokenizer has looked it up."""

    token: str
    id: int | None = None

    def known_id(self) -> int:
        if self.id is None:
            raise InvalidValueError(
                f"the post-processor inserts {quoted(self.token)}, which has no id; "
                "add it to the tokenizer with with_tokens, or give the post-processor its id"
            )
        return self.id

    def slot(self, type_id: int) -> Slot:
        return Slot(None, type_id, self.token, self.known_id())

    def rebind(self, lookup: Lookup) -> "FixedToken":
        return FixedToken(*(lookup(self.token) or self))


def as_fixed_token(value: object) -> FixedToken:
    """A token alone, or a token and its id in either order."""
    match value:
        case str(token) | [str(token), None]:
            return FixedToken(token)
        case [str(token), int(number)] | [int(number), str(token)] if not isinstance(number, bool):
            if not 0 <= number <= limits.MAX_ID:
                raise InvalidValueError(f"{quoted(token)} has the id {number}; the limits are 0 and {limits.MAX_ID}")
            return FixedToken(token, number)
    raise InvalidValueError(f'a special token is written "[SEP]" or ("[SEP]", 102), not {value!r:.80}')
