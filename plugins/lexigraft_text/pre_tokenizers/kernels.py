"""The kernels of the splitters. Each function gives None on the Python path."""

from functools import cache
from typing import Any

from lexigraft.plugin import native_module
from lexigraft_text import unicode
from lexigraft_text.patterns.char_set import CharSet
from lexigraft_text.patterns.families import Family
from lexigraft_text.pre_tokenizers.behavior import Behavior, joins

_NOTHING = CharSet()


def compiled() -> Any:
    return native_module("lexigraft_text.pre_tokenizers")


def class_kernel(
    members: CharSet,
    behavior: Behavior,
    *,
    invert: bool = False,
    most: int = 1,
    dropped: CharSet = _NOTHING,
    words: bool = False,
) -> object:
    """`cut` for matches of up to `most` members each (0 for no limit), after the text is cut at what is `dropped`.

    `words` says that the pieces are about as long as words.
    """
    if (native := compiled()) is None:
        return None
    if behavior == "removed":
        dropped |= ~members if invert else members
    is_delimiter = not invert
    return native.class_splitter(
        members=members.ranges,
        dropped=dropped.ranges,
        cut_before=not joins(behavior, not is_delimiter, is_delimiter),
        cut_after=not joins(behavior, is_delimiter, not is_delimiter),
        most=0 if joins(behavior, is_delimiter, is_delimiter) else most,
        words=words,
    )


def scanner_kernel(family: Family) -> object:
    """The matches of a pattern of this family."""
    return None if compiled() is None else _scanner(family)


@cache
def _scanner(family: Family) -> object:
    options = family._asdict()
    marks = unicode.ranges("M")
    letters = unicode.ranges("L") + (marks if options.pop("marks_are_letters") else ())
    classes = {"letter": letters, "number": unicode.ranges("N"), "space": unicode.ranges("onig_space")}
    if family.name == "o200k":
        classes |= {"upper": unicode.ranges("Lu") + unicode.ranges("Lt"), "lower": unicode.ranges("Ll"), "mark": marks}
    return compiled().scanner(**options, **classes)
