"""The definition of a search: the pattern is translated for the `regex` package, and run within a time limit."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import lru_cache
from itertools import pairwise

import regex

from lexigraft import InvalidValueError
from lexigraft.plugin import limits, quoted
from lexigraft_text.aliases import Span
from lexigraft_text.patterns.char_set import CODE_POINTS, CharSet
from lexigraft_text.patterns.syntax import parse
from lexigraft_text.patterns.tree import (
    Atomic,
    Capture,
    Choice,
    Look,
    Node,
    Reference,
    Repeat,
    SearchStart,
    Series,
    may_be_empty,
    walk,
)

_FEW_RANGES, _MANY_SETS = 8, 1000
_ROW = 256


class CompiledPattern:
    """A compiled pattern.

    The `regex` package tries the ranges of a class one by one, and a class such as the letters has hundreds. So before
    a search, each group of characters that the pattern treats alike is replaced by one character that represents the
    group. That makes every class small.
    """

    def __init__(self, pattern: str) -> None:
        tree, parser = parse(pattern)
        self.pattern = pattern
        leaves = [node for node in walk(tree) if isinstance(node, CharSet)]
        sets = {members: members for members in leaves}
        self._reduction = ""
        # A back-reference tells all characters apart.
        if not parser.references and len(sets) <= _MANY_SETS and any(len(part.ranges) > _FEW_RANGES for part in sets):
            self._reduction, sets = _reduce_alphabet(sets)
        parser.check_size(sum(len(sets[members].ranges) for members in leaves))
        parser.check_ranges(parser.copies * max((len(members.ranges) for members in sets.values()), default=0))
        source = _translated(tree, sets)
        # Each call into `regex` reads a slow clock, so one call takes a whole row of adjacent matches if it can.
        by_rows = not (may_be_empty(tree) or parser.references or parser.uses_search_start)
        self._search = self._search_rows if by_rows else self._search_singly
        try:
            self._regex = regex.compile(f"({source}){{1,{_ROW}}}" if by_rows else source, regex.V0)
        except (regex.error, RecursionError) as error:
            parser.fail(f"it cannot be compiled: {error}")

    def find(self, text: str) -> list[Span]:
        """The matches, as `find_spans` defines them."""
        if self._reduction:
            text = text.translate(self._reduction)
        seconds = limits.PATTERN_SECONDS + len(text) * limits.PATTERN_SECONDS_PER_CHAR
        try:
            return self._search(text, seconds)
        except TimeoutError:
            return self._search_again(text, seconds)

    def _search_again(self, text: str, seconds: float) -> list[Span]:
        """Retry after a timeout, since `regex` counts the time of all threads and others may have used it up."""
        timeout, start = seconds, time.thread_time()
        while time.thread_time() - start < seconds / 2:
            try:
                return self._search(text, timeout)
            except TimeoutError:
                timeout *= 2
        raise InvalidValueError(
            f"the pattern {quoted(self.pattern)} timed out after {seconds:.0f} s on a text of {len(text)} characters; "
            "it backtracks too much, so make its repeats possessive or unambiguous"
        ) from None

    def _search_rows(self, text: str, seconds: float) -> list[Span]:
        spans: list[Span] = []
        for row in self._regex.finditer(text, concurrent=False, timeout=seconds):
            spans += row.spans(1)
        return spans

    def _search_singly(self, text: str, seconds: float) -> list[Span]:
        spans: list[Span] = []
        at, empty_at, deadline = 0, -1, time.process_time() + seconds
        while True:
            for found in self._regex.finditer(text, at, concurrent=False, timeout=seconds):
                start, end = found.span()
                # After an empty match `regex` tries for a longer one in the same place, where Oniguruma moves on.
                if start == empty_at:
                    break
                if start == end:
                    empty_at = start
                if not spans or end > spans[-1][1]:
                    spans.append((start, end))
            else:
                return spans
            at, seconds = start + 1, max(deadline - time.process_time(), 0)


@lru_cache(maxsize=32)
def compile_pattern(pattern: str) -> CompiledPattern:
    return CompiledPattern(pattern)


def _translated(node: Node, sets: Mapping[CharSet, CharSet]) -> str:
    """A tree in the syntax of `regex`, with each set replaced by its entry in `sets`."""
    match node:
        case CharSet():
            return _spelled(sets[node])
        case Series(items):
            return "".join(_translated(item, sets) for item in items)
        case Choice(options):
            return f"(?:{'|'.join(_translated(option, sets) for option in options)})"
        case Repeat(body, least, most, manner):
            return f"(?:{_translated(body, sets)}){{{least},{'' if most is None else most}}}{manner}"
        case Look(body, behind, negated):
            return f"(?{'<' if behind else ''}{'!' if negated else '='}{_translated(body, sets)})"
        case Atomic(body):
            return f"(?>{_translated(body, sets)})"
        case Capture(body):
            return f"({_translated(body, sets)})"
        case Reference(number, any_case):
            return rf"(?{'i' if any_case else ''}:\g<{number}>)"
        case SearchStart():
            return r"\G"


def _spelled(members: CharSet) -> str:
    others = ~members
    return "[^" + others.spelled()[1:] if 0 < len(others.ranges) < len(members.ranges) else members.spelled()


def _reduce_alphabet(sets: Collection[CharSet]) -> tuple[str, dict[CharSet, CharSet]]:
    """Group the characters that belong to the same sets, and represent each group by one new character.

    Returns the table for `str.translate`, and each set written in the new characters.
    """
    changes: defaultdict[int, int] = defaultdict(int, {0: 0, CODE_POINTS: 0})
    for number, members in enumerate(sets):
        for first, last in members.ranges:
            changes[first] ^= 1 << number
            changes[last + 1] ^= 1 << number
    letters: dict[int, str] = {}
    table, memberships = [], 0
    for start, end in pairwise(sorted(changes)):
        memberships ^= changes[start]
        table.append(letters.setdefault(memberships, chr(len(letters))) * (end - start))
    reduced = {
        members: CharSet.of(letter for memberships, letter in letters.items() if memberships >> number & 1)
        for number, members in enumerate(sets)
    }
    return "".join(table), reduced
