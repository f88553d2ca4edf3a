"""The patterns that the native scanner runs: those of GPT-2, cl100k and o200k, with their usual variations.

A family is one of these patterns with all its variations. It is described as a list of consecutive parts, called
slots. Each slot lists the ways in which that part may be written, and the scanner options that each way implies.
"""

from functools import lru_cache
from typing import Any, Final, Literal, NamedTuple, TypeAlias

GPT2: Final = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
CL100K: Final = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class PatternFamily(NamedTuple):
    """What the scanner needs to know of a pattern."""

    name: Literal["gpt2", "cl100k", "o200k"]
    contractions: bool = True
    most_digits: int = 0
    """The longest group of digits; 0 for no limit."""
    marks_are_letters: bool = False
    slash_follows_newline: bool = False
    """Whether punctuation takes the slashes among the line breaks after it."""
    whole_trailing_space: bool = False
    """Whether white space that ends the text stays whole, instead of being cut after its last line break."""


_Slot: TypeAlias = dict[str, dict[str, Any]]


def _any_of(*spellings: str) -> _Slot:
    return {spelling: {} for spelling in spellings}


_CONTRACTIONS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_PUNCTUATION = r" ?[^\s\p{L}\p{N}]+"

_DIGITS: _Slot = {
    r"\p{N}|": {"most_digits": 1},
    r"\p{N}{1}|": {"most_digits": 1},
    r"\p{N}{1,2}|": {"most_digits": 2},
    r"\p{N}{1,3}|": {"most_digits": 3},
    # To Oniguruma the last "+" repeats the group; it does not make it possessive.
    **_any_of(r"\p{N}+|", r"\p{N}{1,3}+|"),
}
_TAIL: _Slot = {**_any_of(r"[\r\n]*|", r"[\r\n]*+|"), r"[\r\n/]*|": {"slash_follows_newline": True}}
_TRAILING_SPACE: _Slot = {"": {}, r"\s++$|": {"whole_trailing_space": True}}
_NEWLINES = _any_of(r"\s*[\r\n]+|", r"\s*[\r\n]|")
_SPACE = _any_of(r"\s+(?!\S)|\s+", r"\s+(?!\S)|\s")
_CL100K_START = _any_of(_CONTRACTIONS + "|", "'(?i:[sdmt]|ll|ve|re)|")

_FAMILIES: list[tuple[PatternFamily, list[_Slot]]] = [
    (
        PatternFamily("gpt2"),
        [
            _any_of("'s|'t|'re|'ve|'m|'ll|'d|", "'(?:[sdmt]|ll|ve|re)|"),
            _any_of(rf" ?\p{{L}}+| ?\p{{N}}+|{_PUNCTUATION}|", rf" ?\p{{L}}++| ?\p{{N}}++|{_PUNCTUATION}+|"),
            _any_of("", r"\s++$|"),
            _SPACE,
        ],
    ),
    (
        PatternFamily("cl100k"),
        [
            {**_CL100K_START, "": {"contractions": False}},
            _any_of(_PREFIX, _PREFIX + "+"),
            _any_of(r"\p{L}+|", r"\p{L}++|"),
            _DIGITS,
            _any_of(_PUNCTUATION, _PUNCTUATION + "+"),
            *(_TAIL, _TRAILING_SPACE, _NEWLINES, _SPACE),
        ],
    ),
    (
        PatternFamily("cl100k", marks_are_letters=True),
        [
            _CL100K_START,
            _any_of(_PREFIX + r"[\p{L}\p{M}]+|"),
            _DIGITS,
            _any_of(r" ?[^\s\p{L}\p{M}\p{N}]+"),
            *(_TAIL, _NEWLINES, _SPACE),
        ],
    ),
    (
        PatternFamily("o200k"),
        [
            {
                f"{_PREFIX}{_UPPER}*{_LOWER}+{suffix}|{_PREFIX}{_UPPER}+{_LOWER}*{suffix}|": {
                    "contractions": bool(suffix)
                }
                for suffix in (_CONTRACTIONS + "?", "")
            },
            *(_DIGITS, _any_of(_PUNCTUATION), _TAIL, _NEWLINES, _SPACE),
        ],
    ),
]


@lru_cache(maxsize=64)
def family_of(pattern: str) -> PatternFamily | None:
    """The scanner's options for a pattern, or None if it is in no family.

    >>> family_of(CL100K).most_digits
    3
    """
    # Some files hold the line breaks themselves in place of their escapes.
    pattern = pattern.replace("\r\n", r"\r\n")
    for family, slots in _FAMILIES:
        rest = pattern
        for slot in slots:
            spelling = max(filter(rest.startswith, slot), key=len, default=None)
            if spelling is None:
                break
            family, rest = family._replace(**slot[spelling]), rest.removeprefix(spelling)
        else:
            if not rest:
                return family
    return None
