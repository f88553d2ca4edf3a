"""Building the native kernels of the splitters. Each function returns None if native code is not in use."""

from functools import cache
from typing import TYPE_CHECKING

from lexigraft.plugin import native_module
from lexigraft_text import compiled, unicode
from lexigraft_text.patterns.char_set import CharSet
from lexigraft_text.pre_tokenizers.behavior import Behavior, joins

if TYPE_CHECKING:
    from lexigraft_text.patterns.families import PatternFamily
    from lexigraft_text.patterns.pattern import Pattern

_NOTHING = CharSet()


def class_kernel(
    members: CharSet,
    behavior: Behavior,
    *,
    invert: bool = False,
    most: int = 1,
    dropped: CharSet = _NOTHING,
    words: bool = False,
) -> object:
    """A kernel that does what `cut` does, for delimiters that are runs of characters from one class.

    The text is first cut at the `dropped` characters, which are removed. A match is then a run of at most `most`
    characters from `members`, where 0 means no limit. `words` says that the pieces are about as long as words, which
    makes it worthwhile to cache their tokens.
    """
    if behavior == "removed":
        dropped |= ~members if invert else members
    is_delimiter = not invert
    return compiled.pre_tokenizers.class_splitter(
        members=members.ranges,
        dropped=dropped.ranges,
        cut_before=not joins(behavior, not is_delimiter, is_delimiter),
        cut_after=not joins(behavior, is_delimiter, not is_delimiter),
        most=0 if joins(behavior, is_delimiter, is_delimiter) else most,
        words=words,
    )


def pattern_kernel(pattern: "Pattern", behavior: Behavior, invert: bool) -> object:
    """A kernel that does what `cut` does with the matches of any pattern."""
    from lexigraft_text.patterns.pattern import native_searcher

    if not (searcher := native_searcher(pattern)):
        return None
    is_delimiter = (not invert, invert)  # for a match, and for the text between matches
    return searcher.splitter(
        keeps=[not (delimiter and behavior == "removed") for delimiter in is_delimiter],
        joins=[joins(behavior, left, right) for left in is_delimiter for right in is_delimiter],
    )


def scanner_kernel(family: "PatternFamily") -> object:
    """A kernel whose pieces are the matches of a pattern of this family."""
    return _scanner(family) if native_module("lexigraft_text.pre_tokenizers") else None


@cache
def _scanner(family: "PatternFamily") -> object:
    splits_by_case = family.name == "o200k"
    marks = unicode.ranges("M") if splits_by_case or family.marks_are_letters else ()
    return compiled.pre_tokenizers.scanner(
        name=family.name,
        contractions=family.contractions,
        most_digits=family.most_digits,
        slash_follows_newline=family.slash_follows_newline,
        whole_trailing_space=family.whole_trailing_space,
        letter=unicode.ranges("L") + (marks if family.marks_are_letters else ()),
        number=unicode.ranges("N"),
        space=unicode.ranges("onig_space"),
        upper=unicode.ranges("Lu") + unicode.ranges("Lt") if splits_by_case else (),
        lower=unicode.ranges("Ll") if splits_by_case else (),
        mark=marks if splits_by_case else (),
    )
