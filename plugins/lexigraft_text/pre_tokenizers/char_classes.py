"""The classes of characters that splitters share, and a search for them."""

import re
import string
from collections.abc import Iterator
from functools import cache

from lexigraft_text.aliases import Span
from lexigraft_text.patterns.char_set import CharSet


@cache
def char_class(name: str) -> CharSet:
    """The characters of a table in `lexigraft_text.unicode`. Punctuation includes ASCII symbols such as "$"."""
    members = CharSet.named(name)
    return members | CharSet.of(string.punctuation) if name == "punctuation" else members


@cache
def _compiled(template: str, names: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(template.format(*(char_class(name).spelled()[1:-1] for name in names)))


def find_by_class(text: str, template: str, *names: str) -> Iterator[Span]:
    """The matches of a pattern in which `{0}`, `{1}`... list the members of the named classes.

    >>> list(find_by_class("a 12", "[{0}]+", "numeric"))
    [(2, 4)]
    """
    return map(re.Match.span, _compiled(template, names).finditer(text))
