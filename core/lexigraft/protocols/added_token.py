"""A token that is cut out of the text before the model sees it."""

from attrs import field, fields, frozen

from lexigraft.base.errors import InvalidTypeError, InvalidValueError
from lexigraft.protocols.vocab import check_id, check_token


@frozen(eq=False)
class AddedToken:
    """A literal text and the rules for finding it.

    >>> AddedToken("<mask>", special=True, lstrip=True)
    AddedToken('<mask>', lstrip=True, special=True)
    """

    content: str
    single_word: bool = field(default=False, kw_only=True)
    """Match only where no letter, digit or underscore touches it."""
    lstrip: bool = field(default=False, kw_only=True)
    """Take the white space before it too."""
    rstrip: bool = field(default=False, kw_only=True)
    """Take the white space after it too."""
    normalized: bool | None = field(default=None, kw_only=True)
    """Match it after normalization. None: yes, unless it is special and the normalizer itself never writes it."""
    special: bool = field(default=False, kw_only=True)
    """Decoding skips it, `split_special_tokens` ignores it, and no trainer ever sees it."""
    id: int | None = field(default=None, kw_only=True)
    """Pin it to this id."""

    def __attrs_post_init__(self) -> None:
        check_token(self.content)
        if not self.content:
            raise InvalidValueError("an added token cannot be empty")
        normalized = False if self.normalized is None else self.normalized
        if {*map(type, (self.single_word, self.lstrip, self.rstrip, normalized, self.special))} != {bool}:
            raise InvalidTypeError(f"the flags of {self!r} must be True or False")
        if self.id is not None:
            check_id(self.content, self.id)

    def _rules(self) -> tuple[object, ...]:
        """All but the id, with the usual `normalized` filled in, so that a token equals the copy that is stored."""
        normalized = not self.special if self.normalized is None else self.normalized
        return self.content, self.single_word, self.lstrip, self.rstrip, normalized, self.special

    def __eq__(self, other: object) -> bool:
        return self._rules() == other._rules() if isinstance(other, AddedToken) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._rules())

    def __repr__(self) -> str:
        options = [(each.name, getattr(self, each.name), each.default) for each in fields(AddedToken)[1:]]
        changed = "".join(f", {name}={value!r}" for name, value, default in options if value is not default)
        return f"AddedToken({self.content!r}{changed})"
