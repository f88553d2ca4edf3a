"""attrs converters for the options that the trainers of all models share."""

from collections.abc import Iterable

from lexigraft import AddedToken, InvalidValueError

__all__ = ["as_alphabet", "as_special_tokens"]


def as_special_tokens(tokens: Iterable[str | AddedToken]) -> tuple[str | AddedToken, ...]:
    """A set is sorted, because it has another order in every process, and ids must not."""
    given = tuple(tokens) if isinstance(tokens, Iterable) and not isinstance(tokens, str) else None
    if given is None or not all(isinstance(token, str | AddedToken) for token in given):
        raise InvalidValueError(f"special_tokens must be a list of strings or AddedTokens, not {tokens!r:.60}")
    return tuple(sorted(given, key=str)) if isinstance(tokens, set | frozenset) else given


def as_alphabet(chars: Iterable[str]) -> tuple[str, ...]:
    """Of a longer string only the first character counts, as in `tokenizers`."""
    given = tuple(chars) if isinstance(chars, Iterable) else None
    if given is None or not all(isinstance(char, str) for char in given):
        raise InvalidValueError(f"initial_alphabet must be a list of characters, not {chars!r:.60}")
    if any("\ud800" <= char <= "\udfff" for char in "".join(given)):
        raise InvalidValueError(f"initial_alphabet must have no lone surrogates, and is {given!r:.60}")
    return tuple(sorted({char[0] for char in given if char}))
