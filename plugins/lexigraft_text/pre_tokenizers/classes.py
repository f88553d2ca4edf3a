"""The classes of characters that splitters share, and a search for them."""

import re
import string
from collections.abc import Iterator
from functools import cache

from lexigraft.plugin import Span
from lexigraft_text.patterns.char_set import CharSet


@cache
def named(name: str) -> CharSet:
    """A table of `lexigraft_text.unicode`. Punctuation also holds the symbols of ASCII, such as "$" and "+"."""
    members = CharSet.named(name)
    return members | CharSet.of(string.punctuation) if name == "punctuation" else members


@cache
def _compiled(template: str, names: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(template.format(*(named(name).spelled()[1:-1] for name in names)))


def find(text: str, template: str, *names: str) -> Iterator[Span]:
    """The matches of a pattern in which `{0}`, `{1}`... list the members of the named classes.

    >>> list(find("a 12", "[{0}]+", "numeric"))
    [(2, 4)]
    """
    return map(re.Match.span, _compiled(template, names).finditer(text))
