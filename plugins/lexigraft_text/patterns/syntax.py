"""Oniguruma's syntax, read into that of the `regex` package.

Every character and class becomes an explicit set, so nothing depends on the flags or the Unicode version of `regex`.
"""

from collections.abc import Iterable
from typing import NamedTuple

from lexigraft.plugin import limits
from lexigraft_text.patterns.char_set import CharSet
from lexigraft_text.patterns.properties import cased_set, in_any_case, long_folds, property_set
from lexigraft_text.patterns.reader import PatternReader

_ANY, _LINE_FEED = ~CharSet(), CharSet.of("\n")
_MOST_REPEATS = 100_000
_QUANTIFIER = r"[?*+]|\{(?:\d+,?\d*|,\d+)\}"
_REFUSED = {
    r"\\K": r"\K",
    r"\\[XyY]": r"a text segment (\X, \y, \Y)",
    r"\\g[<']": r"a call of a group (\g)",
    r"\(\?~": "the absent operator (?~...)",
    r"\(\?\(": "a conditional (?(...)...)",
    r"\(\?\{|\(\*": "a callout",
}


class Expression(NamedTuple):
    """A translated pattern, or a part of one."""

    parts: tuple[str | CharSet, ...]
    size: int = 1
    """How many elements it compiles to: `regex` writes out the repeats that must match."""
    may_be_empty: bool = False
    run: tuple[CharSet, int] | None = None
    """If it only matches from one to n members of a set, greedily: that set and n, which is 0 for no limit."""


def _one_of(members: CharSet) -> Expression:
    return Expression((members,), run=(members, 1))


def _assertion(*parts: str | CharSet) -> Expression:
    return Expression(parts, may_be_empty=True)


def _enclosed(opening: str, inner: Expression) -> Expression:
    return inner._replace(parts=(opening, *inner.parts, ")"))


def _in_turn(items: Iterable[Expression]) -> Expression:
    items = list(items)
    if len(items) == 1:
        return items[0]
    parts = tuple(part for item in items for part in item.parts)
    return Expression(parts, sum(item.size for item in items) or 1, all(item.may_be_empty for item in items))


def _either(options: list[Expression]) -> Expression:
    if len(options) == 1:
        return options[0]
    parts = tuple(part for option in options for part in ("|", *option.parts))
    size = sum(option.size for option in options)
    return Expression(("(?:", *parts[1:], ")"), size, any(option.may_be_empty for option in options))


def _spelling_of(folded: str) -> Expression:
    return _in_turn(
        _one_of(in_any_case(CharSet.of(char)) if char in cased_set() else CharSet.of(char)) for char in folded
    )


class PatternParser(PatternReader):
    """Reads a pattern by recursive descent. `flags` holds those of "i", "m" and "x" that are in force."""

    def __init__(self, pattern: str) -> None:
        super().__init__(pattern)
        self.groups: list[str] = []
        self.references: list[str] = []
        self.captures = False
        self.copies = 0  # the elements that writing out the repeats adds
        self.uses_search_start = False

    def parse(self) -> Expression:
        self.check_size(len(self.pattern))
        # Groups need to capture only if something refers to them, which a first reading tells.
        expression = self._alternatives(frozenset(), 0)
        if self.at < len(self.pattern):
            self.fail('a ")" closes nothing')
        if self.uses_search_start and expression.may_be_empty:
            self.refuse(r"\G in a pattern that can match nothing")
        if self.references:
            self.at, self.copies, self.groups, self.captures = 0, 0, [], True
            expression = self._alternatives(frozenset(), 0)
            if any(self.groups) and any(name.isdigit() for name in self.references):
                self.fail("a reference by number cannot be used beside named groups")
        return expression

    def check_size(self, size: int) -> None:
        if size > limits.MAX_PATTERN_SIZE:
            self.fail(f"written out in full it has more than {limits.MAX_PATTERN_SIZE} elements, which is the limit")

    def _checked(self, expression: Expression) -> Expression:
        self.check_size(expression.size)
        return expression

    def _skip_comments(self, flags: frozenset[str]) -> None:
        while self.take(r"\(\?#(?:\\.|[^\\)])*\)") or ("x" in flags and self.take(r"[ \t\n\r\f]+|#[^\n]*")):
            pass

    def _alternatives(self, flags: frozenset[str], depth: int) -> Expression:
        self.check_depth(depth)
        options = [self._sequence(flags, depth)]
        while self.take(r"\|"):
            options.append(self._sequence(flags, depth))
        return self._checked(_either(options))

    def _sequence(self, flags: frozenset[str], depth: int) -> Expression:
        items: list[Expression] = []
        literal = ""
        while True:
            self._skip_comments(flags)
            if self.peek(r"[|)]|\Z"):
                return _in_turn([*items, *self._literal(literal, flags)])
            atom = self._atom(flags, depth)
            self._skip_comments(flags)
            if isinstance(atom, str):
                if not self.peek(_QUANTIFIER):
                    literal += atom
                    continue
                atom = _in_turn(self._literal(atom, flags))
            items += *self._literal(literal, flags), self._repeated(atom, flags, depth)
            literal = ""

    def _literal(self, text: str, flags: frozenset[str]) -> list[Expression]:
        if "i" not in flags:
            return [_one_of(CharSet.of(char)) for char in text]
        items, at, folds = [], 0, long_folds()
        while at < len(text):
            size = next((size for size in (3, 2, 1) if text[at : at + size].casefold() in folds), 0)
            if folded := text[at : at + size].casefold():
                items.append(_either([_spelling_of(folded), _one_of(CharSet.of(folds[folded]))]))
            else:
                items.append(_spelling_of(text[at]))
            at += size or 1
        return items

    def _atom(self, flags: frozenset[str], depth: int) -> Expression | str:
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
            return _one_of(_ANY if found[0] == r"\O" or (found[0] == "." and "m" in flags) else ~_LINE_FEED)
        if self.take(r"\\R"):
            return Expression(("(?>", CharSet.of("\r"), _LINE_FEED, "|", CharSet.of("\n\v\f\r\x85\u2028\u2029"), ")"))
        if found := self.take(r"[$^]|\\[AzZbBG]"):
            return self._anchor(found[0])
        if found := self.take(r"\\k<([^>]*)>|\\k'([^']*)'|\\([1-9])(?!\d)"):
            return self._reference(found[1] or found[2] or found[3] or "", flags)
        if len(self.groups) > 9 and self.peek(r"\\[1-9]"):
            self.refuse(r"a reference such as \10, which may also be an octal code,")
        members = self.named_set(in_brackets=False)
        return self.character() if members is None else _one_of(members)

    def _class(self, flags: frozenset[str], depth: int) -> Expression:
        members, negated = self.brackets(depth)
        if "i" in flags:
            self.counted(cased_set())  # which the class is compared with
            members = in_any_case(members)
        if "i" not in flags or negated:
            return _one_of(~members if negated else members)
        longer = [folded for folded, chars in long_folds().items() if any(char in members for char in chars)]
        return _either([_one_of(members), *map(_spelling_of, longer)])

    def _anchor(self, anchor: str) -> Expression:
        match anchor:
            case "^":
                return _assertion(r"(?:\A|(?<=", _LINE_FEED, r")(?!\Z))")
            case "$":
                return _assertion("(?!", ~_LINE_FEED, ")")
            case r"\z":
                return _assertion(r"\Z")
            case r"\Z":
                return _assertion("(?=", _LINE_FEED, r"?\Z)")
            case r"\b" | r"\B":
                word = self.counted(property_set("word", in_brackets=False) or CharSet())
                after_word, after_other = ("(?!", "(?=") if anchor == r"\b" else ("(?=", "(?!")
                return _assertion("(?:(?<=", word, ")", after_word, word, ")|(?<!", word, ")", after_other, word, "))")
        self.uses_search_start |= anchor == r"\G"
        return _assertion(anchor)

    def _reference(self, name: str, flags: frozenset[str]) -> Expression:
        numbers = [at for at, group in enumerate(self.groups, 1) if name and name in (group, str(at))]
        if len(numbers) != 1:
            self.fail(f"the reference to group {name} must follow exactly one such group")
        self.references.append(name)
        return Expression((rf"(?{'i' if 'i' in flags else ''}:\g<{numbers[0]}>)",), may_be_empty=True)

    def _group(self, flags: frozenset[str], depth: int) -> Expression:
        opening = "(?:"
        if found := self.take(r"\?(?:<?[=!]|>)"):
            opening = "(" + found[0]
        elif found := self.take(r"\?([imx]*)(?:-([imx]*))?(:|(?<!\?)\))"):
            flags = (flags | set(found[1])) - set(found[2] or "")
            if found[3] == ")":
                # It holds to the end of the enclosing group, and takes the later alternatives with it.
                return self._alternatives(flags, depth)
        elif found := self.take(r"(?!\?)|\?<([^\W\d]\w*)>|\?'([^\W\d]\w*)'"):
            self.groups.append(found[1] or found[2] or "")
            opening = "(" if self.captures else opening
        else:
            self.refuse(f'the group "({self.pattern[self.at : self.at + 2]}"')
        inner = self._alternatives(flags, depth)
        if not self.take(r"\)"):
            self.fail('a "(" is not closed')
        if opening[-1] in "=!":
            return Expression((opening, *inner.parts, ")"), inner.size, may_be_empty=True)
        return inner if opening == "(?:" else _enclosed(opening, inner)

    def _repeated(self, item: Expression, flags: frozenset[str], depth: int) -> Expression:
        while found := self.take(_QUANTIFIER):
            self.check_depth(depth := depth + 1)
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
            is_run = item.run and item.run[1] == 1 and least == 1 and suffix != "?"
            parts = ("(?:", *item.parts, f"){{{least},{'' if most is None else most}}}{suffix}")
            self.copies += item.size * least
            size, may_be_empty = item.size * (least + 1), item.may_be_empty or least == 0
            run = (item.run[0], most or 0) if item.run and is_run else None
            item = self._checked(Expression(parts, size, may_be_empty, run))
            self._skip_comments(flags)
        return item
