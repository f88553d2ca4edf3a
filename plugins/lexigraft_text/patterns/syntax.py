"""Reading Oniguruma's syntax into a tree.

Every character and class becomes an explicit set, so nothing depends on the flags or the Unicode version of the engine
that runs the pattern.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from lexigraft.plugin import limits
from lexigraft_text.patterns.char_set import CharSet
from lexigraft_text.patterns.properties import cased_set, in_any_case, long_folds, property_set
from lexigraft_text.patterns.reader import PatternReader
from lexigraft_text.patterns.shortcuts import skips_starts
from lexigraft_text.patterns.tree import (
    ANY,
    DOT,
    LINE_FEED,
    LINE_START,
    TEXT_START,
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
    written_size,
)

_TEXT_END = Look(ANY, negated=True)
_MOST_REPEATS = 100_000
_QUANTIFIER = r"[?*+]|\{(?:\d+,?\d*|,\d+)\}"
# Characters that stand for themselves under any flags, and are surely not followed by a quantifier.
_PLAIN_TEXT = r"[^\\()\[.^$|?*+{#\s]+(?![?*+{(#\s])"
_ONCE = r"\{1(?:,1)?\}"
_REFUSED = {
    r"\\K": r"\K",
    r"\\[XyY]": r"a text segment (\X, \y, \Y)",
    r"\\g[<']": r"a call of a group (\g)",
    r"\(\?~": "the absent operator (?~...)",
    r"\(\?\(": "a conditional (?(...)...)",
    r"\(\?\{|\(\*": "a callout",
}


def _in_turn(items: Iterable[Node]) -> Node:
    items = tuple(items)
    return items[0] if len(items) == 1 else Series(items)


def _either(options: list[Node]) -> Node:
    return options[0] if len(options) == 1 else Choice(tuple(options))


@lru_cache(maxsize=4096)
def _only(char: str) -> CharSet:
    return CharSet.of(char)


def _spelling_of(folded: str) -> Node:
    return _in_turn(in_any_case(CharSet.of(char)) if char in cased_set() else CharSet.of(char) for char in folded)


class PatternParser(PatternReader):
    """Reads a pattern by recursive descent. `flags` holds those of "i", "m" and "x" that are in force."""

    def __init__(self, pattern: str) -> None:
        super().__init__(pattern)
        self.groups: list[str] = []
        self.open_groups: list[int] = []
        self.groups_behind: list[int] = []
        self.references: list[str] = []
        self.captures = False
        self.copies = 0  # the elements that writing out the repeats adds
        self.uses_search_start = False
        self.behind: list[str] = []  # the openings of the look-behinds that the place is in
        self.is_anchor = False  # whether what was last read is a bare assertion, or has one among its alternatives
        self.text: str | None = None  # the alternatives that were last read, if they are only plain text
        self.word_boundaries = 0

    def parse(self) -> Node:
        self.check_size(len(self.pattern))
        # Groups need to capture only if something refers to them, which a first reading tells.
        tree = self._alternatives(frozenset(), 0)
        if self.at < len(self.pattern):
            self.fail('a ")" closes nothing')
        if self.uses_search_start and may_be_empty(tree):
            self.refuse(r"\G in a pattern that can match nothing")
        if self.references:
            self.at, self.copies, self.groups, self.captures = 0, 0, [], True
            tree = self._alternatives(frozenset(), 0)
            if any(self.groups) and any(name.isdigit() for name in self.references):
                self.fail("a reference by number cannot be used beside named groups")
        self.check_size(written_size(tree))
        if skips_starts(tree):
            self.refuse(r'an assertion such as \b before a leading ".*" or ".+"')
        return tree

    def _refuse_in_look_behind(self, construct: str) -> None:
        """Oniguruma steps back and matches forwards, where we match backwards. Only plain constructs agree."""
        if self.behind:
            self.refuse(f"{construct} in a look-behind")

    def _check_look_behind(self, body: Node, *, has_boundary: bool) -> None:
        if has_boundary and may_be_empty(body):  # at the start of a text Oniguruma then sees no character
            self.refuse(r"\b or \B in a look-behind that can match nothing")
        for option in body.options if isinstance(body, Choice) else [body]:
            items = option.items if isinstance(option, Series) else ()
            if items and all(isinstance(item, Repeat) and not item.least for item in items):
                self.refuse("a look-behind of nothing but optional parts")  # Oniguruma fails to compile it

    def check_size(self, size: int) -> None:
        if size > limits.MAX_PATTERN_SIZE:
            self.fail(f"written out in full it has more than {limits.MAX_PATTERN_SIZE} elements, which is the limit")

    def is_far_within_limits(self, tree: Node) -> bool:
        """Whether the limits that `CompiledPattern` checks are so far away that making it can wait."""
        sizes = [len(node.ranges) for node in walk(tree) if isinstance(node, CharSet)]
        ranges = self.ranges + self.copies * max(sizes, default=0)
        return 2 * sum(sizes) <= limits.MAX_PATTERN_SIZE and 2 * ranges <= limits.MAX_PATTERN_RANGES

    def _skip_comments(self, flags: frozenset[str]) -> None:
        while self.take(r"\(\?#(?:\\.|[^\\)])*\)") or ("x" in flags and self.take(r"[ \t\n\r\f]+|#[^\n]*")):
            pass

    def _alternatives(self, flags: frozenset[str], depth: int) -> Node:
        self.check_depth(depth)
        options = [self._sequence(flags, depth)]
        while self.take(r"\|"):
            is_anchor = self.is_anchor
            options.append(self._sequence(flags, depth))
            self.is_anchor, self.text = self.is_anchor or is_anchor, None
        return _either(options)

    def _sequence(self, flags: frozenset[str], depth: int) -> Node:
        items: list[Node] = []
        literal = ""
        while True:
            if plain := self.take(_PLAIN_TEXT):
                literal += plain[0]
            self._skip_comments(flags)
            if self.peek(r"[|)]|\Z"):
                self.is_anchor &= len(items) == 1 and not literal
                self.text = None if items else literal
                return _in_turn([*items, *self._literal(literal, flags)])
            self.is_anchor = False
            atom = self._atom(flags, depth)
            self._skip_comments(flags)
            if isinstance(atom, str):
                self.take(rf"{_ONCE}(?!{_QUANTIFIER})")
                if not self.peek(_QUANTIFIER):
                    literal += atom
                    continue
                atom = _in_turn(self._literal(atom, flags))
            items += *self._literal(literal, flags), self._repeated(atom, flags, depth)
            literal = ""

    def _literal(self, text: str, flags: frozenset[str]) -> list[Node]:
        if "i" not in flags:
            return list(map(_only, text))
        if self.behind:  # where Oniguruma takes no character for several
            return list(map(_spelling_of, text))
        items, at, folds = [], 0, long_folds()
        while at < len(text):
            size = next((size for size in (3, 2, 1) if text[at : at + size].casefold() in folds), 0)
            if folded := text[at : at + size].casefold():
                items.append(_either([_spelling_of(folded), CharSet.of(folds[folded])]))
            else:
                items.append(_spelling_of(text[at]))
            at += size or 1
        return items

    def _atom(self, flags: frozenset[str], depth: int) -> Node | str:
        if self.peek(_QUANTIFIER):
            self.fail("there is nothing to repeat")
        if self.peek(r"[^\\(\[.^$]"):
            return self.character()
        for syntax, construct in _REFUSED.items():
            if self.peek(syntax):
                self.refuse(construct)
        if self.take(r"\("):
            return self._group(flags, depth + 1)
        if self.take(r"\["):
            return self._class(flags, depth + 1)
        if found := self.take(r"\.|\\[NO]"):
            return ANY if found[0] == r"\O" or (found[0] == "." and "m" in flags) else DOT
        if self.take(r"\\R"):
            self._refuse_in_look_behind(r"\R")
            return Atomic(Choice((Series((CharSet.of("\r"), LINE_FEED)), CharSet.of("\n\v\f\r\x85\u2028\u2029"))))
        if found := self.take(r"[$^]|\\[AzZbBG]"):
            self.is_anchor = True
            return self._anchor(found[0])
        if found := self.take(r"\\k<([^>]*)>|\\k'([^']*)'|\\([1-9])(?!\d)"):
            return self._reference(found[1] or found[2] or found[3] or "", flags)
        if len(self.groups) > 9 and self.peek(r"\\[1-9]"):
            self.refuse(r"a reference such as \10, which may also be an octal code,")
        members = self.named_set(in_brackets=False)
        return self.character() if members is None else members

    def _class(self, flags: frozenset[str], depth: int) -> Node:
        members, negated = self.brackets(depth)
        if "i" in flags:
            self.counted(cased_set())  # which the class is compared with
            members = in_any_case(members)
        if "i" not in flags or negated:
            return ~members if negated else members
        longer = [folded for folded, chars in long_folds().items() if any(char in members for char in chars)]
        return _either([members, *map(_spelling_of, longer)])

    def _anchor(self, anchor: str) -> Node:
        if anchor in (r"\z", r"\Z"):
            self._refuse_in_look_behind(anchor)
        match anchor:
            case "^":
                return LINE_START
            case "$":
                return Look(DOT, negated=True)
            case r"\A":
                return TEXT_START
            case r"\z":
                return _TEXT_END
            case r"\Z":
                return Choice((_TEXT_END, Look(Series((LINE_FEED, _TEXT_END)))))
            case r"\b" | r"\B":
                self.word_boundaries += 1
                word = self.counted(property_set("word", in_brackets=False) or CharSet())
                after_word = Look(word, behind=True), Look(word, negated=anchor == r"\b")
                after_other = Look(word, behind=True, negated=True), Look(word, negated=anchor == r"\B")
                return Choice((Series(after_word), Series(after_other)))
        self.uses_search_start = True
        return SearchStart()

    def _reference(self, name: str, flags: frozenset[str]) -> Node:
        numbers = [at for at, group in enumerate(self.groups, 1) if name and name in (group, str(at))]
        if len(numbers) != 1 or numbers[0] in self.open_groups:
            self.fail(f"the reference to group {name} must follow exactly one such group")
        if numbers[0] in self.groups_behind:
            self.refuse("a reference to a group in a look-behind")
        self.references.append(name)
        return Reference(numbers[0], "i" in flags)

    def _group(self, flags: frozenset[str], depth: int) -> Node | str:
        opening, number = "", 0
        if found := self.take(r"\?(?:<?[=!]|>)"):
            opening = found[0]
        elif found := self.take(r"\?([imx]*)(?:-([imx]*))?(:|(?<!\?)\))"):
            flags = (flags | set(found[1])) - set(found[2] or "")
            if found[3] == ")":
                # It holds to the end of the enclosing group, and takes the later alternatives with it.
                rest, self.is_anchor = self._alternatives(flags, depth), False
                return rest
            opening = found[0] if found[0] == "?:" else ""
        elif found := self.take(r"(?!\?)|\?<([^\W\d]\w*)>|\?'([^\W\d]\w*)'"):
            if "?<!" in self.behind:
                self.refuse("a capturing group in a negative look-behind")
            self.groups.append(found[1] or found[2] or "")
            number = len(self.groups)
            self.groups_behind += [number] if self.behind else []
        else:
            self.refuse(f'the group "({self.pattern[self.at : self.at + 2]}"')
        if opening in ("?=", "?!", "?>"):
            self._refuse_in_look_behind("an atomic group" if opening == "?>" else "a look-ahead")
        if opening == "?<!" and "?<=" in self.behind:
            self._refuse_in_look_behind("a negative look-behind")
        outer, boundaries = self.behind, self.word_boundaries
        self.behind = [*outer, opening] if "<" in opening else outer
        self.open_groups.append(number)
        inner = self._alternatives(flags, depth)
        self.open_groups.pop()
        self.behind = outer
        if not self.take(r"\)"):
            self.fail('a "(" is not closed')
        if opening == "?:" and self.text is not None:
            return self.text  # it joins the text around it, which matters where "s(?:s)" is to match "ß"
        if "<" in opening:
            if opening == "?<!" and may_be_empty(inner):
                self._refuse_in_look_behind("a negative look-behind that can match nothing")
            self._check_look_behind(inner, has_boundary=self.word_boundaries > boundaries)
        is_look = opening.endswith(("=", "!"))
        self.is_anchor = is_look or (self.is_anchor and opening == "?:")
        if opening == "?>":
            return Atomic(inner)
        if is_look:
            return Look(inner, behind="<" in opening, negated="!" in opening)
        return Capture(inner, number) if number and self.captures else inner

    def _repeated(self, item: Node, flags: frozenset[str], depth: int) -> Node:
        while found := self.take(_QUANTIFIER):
            self.check_depth(depth := depth + 1)
            if self.is_anchor:
                self.fail("an anchor or a look-around cannot be repeated")
            if re.fullmatch(_ONCE, found[0]) and isinstance(item, Series) and self.peek(_QUANTIFIER):
                self.refuse("a repeat of {1}")  # Oniguruma would repeat only the last character
            if found[0] in "?*+":
                least, most = int(found[0] == "+"), 1 if found[0] == "?" else None
                manner = self.take(r"[?+]")
            else:
                low, comma, high = found[0][1:-1].partition(",")
                if max(len(low), len(high)) > 9 or max(int(low or 0), int(high or 0)) > _MOST_REPEATS:
                    self.fail(f"a repeat count is above {_MOST_REPEATS}")
                least, most = int(low or 0), int(high) if high else None if comma else int(low)
                # After "{n}" a "?" is one more quantifier, and so is a "+" after any braces.
                manner = self.take(r"\?") if comma else None
            suffix = manner[0] if manner else ""
            if most is not None and least > most:
                if suffix:
                    self.refuse("a lazy repeat whose counts run backwards")
                least, most, suffix = most, least, "+"
            if suffix == "+":
                self._refuse_in_look_behind("a possessive repeat")
            # Whether a round that takes nothing ends such a repeat depends on how large Oniguruma's code for it is.
            if max(least, most or 0) > 1 and may_be_empty(item):
                self.refuse("a counted repeat of something that can match nothing")
            if least:
                self.copies += written_size(item) * least
            item = Repeat(item, least, most, suffix)
            self._skip_comments(flags)
        return item


@lru_cache(maxsize=32)
def parse(pattern: str) -> tuple[Node, PatternParser]:
    """The tree of a pattern, and the parser that read it, which can report what else is wrong with the pattern."""
    parser = PatternParser(pattern)
    return parser.parse(), parser
