"""The smaller units of Oniguruma's syntax: escapes, and classes in brackets."""

import re
from typing import NoReturn

from lexigraft import InvalidValueError
from lexigraft.plugin import limits, quoted
from lexigraft_text.patterns.char_set import CODE_POINTS, CharSet
from lexigraft_text.patterns.properties import POSIX_NAMES, property_set

_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "v": "\v", "a": "\a", "b": "\b", "e": "\x1b"}
_STRAY_BYTE = r"\\(?:x(?i:[89ab][\da-f]|f[5-9a-f])|2[0-7]{2}|36[5-7]|37[0-7])"  # it starts no character of UTF-8
_SHORTHANDS = {"d": "digit", "h": "xdigit", "s": "space", "w": "word"}


class PatternReader:
    """A pattern and a place in it."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.at = 0
        self.ranges = 0

    def fail(self, cause: str) -> NoReturn:
        raise InvalidValueError(f"the pattern {quoted(self.pattern)}, near character {self.at}: {cause}")

    def refuse(self, construct: str) -> NoReturn:
        self.fail(f"{construct} is not supported; write the pattern without it")

    def check_depth(self, depth: int) -> None:
        if depth > limits.MAX_NESTING:
            self.fail(f"it is nested more than {limits.MAX_NESTING} deep, which is the limit")

    def counted(self, members: CharSet) -> CharSet:
        """A few characters can name hundreds of ranges, and the time to compile follows those."""
        self.ranges += len(members.ranges)
        self.check_ranges()
        return members

    def check_ranges(self, more: int = 0) -> None:
        if self.ranges + more > limits.MAX_PATTERN_RANGES:
            self.fail(f"its classes have more than {limits.MAX_PATTERN_RANGES} ranges, which is the limit")

    def peek(self, syntax: str) -> re.Match[str] | None:
        return re.compile(syntax, re.DOTALL | re.ASCII).match(self.pattern, self.at)

    def take(self, syntax: str) -> re.Match[str] | None:
        """Move past `syntax`, if that is what comes next."""
        if found := self.peek(syntax):
            self.at = found.end()
        return found

    def named_set(self, *, in_brackets: bool) -> CharSet | None:
        r"""A set such as `\d` or `\p{Han}`, if one comes next."""
        if found := self.take(r"\\([dhswDHSW])"):
            name, negated = _SHORTHANDS[found[1].lower()], found[1].isupper()
        elif found := self.take(r"\\([pP])\{(\^?)([^}]*)(\}?)"):
            if not found[4]:
                self.fail("the name of a property is not closed")
            name, negated = found[3], (found[1] == "P") != bool(found[2])
        elif in_brackets and (found := self.take(r"\[:(\^?)(\w+):\]")):
            if found[2] not in POSIX_NAMES:
                self.fail(f"{found[0]} is not a POSIX class")
            name, negated = found[2].replace("punct", "posixpunct"), bool(found[1])
        else:
            return None
        if (members := property_set(name, in_brackets=in_brackets)) is None:
            self.fail(f"the property {quoted(name)} is not supported; use a category, a script or ranges")
        return self.counted(~members if negated else members)

    def character(self) -> str:
        """One character, written plainly or as an escape."""
        if found := self.take(r"[^\\]"):
            return found[0]
        if found := self.take(r"\\x\{([\da-fA-F]{1,8})\}|\\u([\da-fA-F]{4})|\\o\{([0-7]{1,11})\}"):
            code = int(found[3], 8) if found[3] else int(found[1] or found[2], 16)
            if code >= CODE_POINTS:
                self.fail(f"{found[0]} is past the last code point")
            return chr(code)
        if (byte := self._byte()) is not None:
            return self._character_from(byte)
        if found := self.take(r"\\(?:c|C-)([^\\])"):
            return "\x7f" if found[1] == "?" else chr(ord(found[1]) & 0x9F)
        if not (found := self.take(r"\\(?![cuCM]|[xo]\{)(.)")):
            self.fail(f"the escape {self.pattern[self.at : self.at + 4]} is incomplete or not supported")
        return _CONTROLS.get(found[1], found[1])

    def _byte(self) -> int | None:
        found = self.take(r"\\x([\da-fA-F]{1,2})|\\([0-3][0-7]{2}|[0-7]{1,2})")
        return None if not found else int(found[1], 16) if found[1] else int(found[2], 8)

    def _character_from(self, lead: int) -> str:
        more = (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)
        try:
            return bytes([lead, *(self._byte() or 0 for _ in range(more))]).decode()
        except UnicodeDecodeError:
            self.fail(rf"\x{lead:02X} is a byte that starts no character here; for U+{lead:04X} write \x{{{lead:X}}}")

    def brackets(self, depth: int, in_negation: bool = False) -> tuple[CharSet, bool]:
        """The members of a class whose "[" has been taken, and whether it is negated."""
        self.check_depth(depth)
        negated, start = bool(self.take(r"\^")), self.at
        in_negation |= negated
        common = ~CharSet()
        ranges: list[tuple[int, int]] = []
        while self.at == start or not self.take(r"\]"):
            if self.at == len(self.pattern):
                self.fail('a "[" is not closed')
            if self.take("&&"):
                common, ranges = self.counted(common & CharSet.merged(ranges)), []
            elif (members := self._inner_set(depth, in_negation)) is not None:
                ranges += members.ranges
            else:
                ranges += self._range(in_negation)
        return self.counted(common & CharSet.merged(ranges)), negated

    def _inner_set(self, depth: int, in_negation: bool) -> CharSet | None:
        members = self.named_set(in_brackets=True)
        if members is not None and self.peek(r"-(?!\]|&&)"):
            self.fail('a range starts with a set; write "\\-" for a hyphen')
        if members is None and self.take(r"\["):
            members, negated = self.brackets(depth + 1, in_negation)
            return ~members if negated else members
        return members

    def _range(self, in_negation: bool) -> list[tuple[int, int]]:
        ends = [self._range_end()]
        if self.take(r"-(?!\]|&&|\Z)"):
            if self.peek(r"\[|\\[dhswDHSW]|\\[pP]\{"):
                self.fail('a range ends with a set; write "\\-" for a hyphen')
            ends.append(self._range_end())
        first, last = ends[0][0], ends[-1][0]
        if last < first:
            self.fail("a range runs backwards")
        if not all(is_byte for _, is_byte in ends):
            return [(first, last)]
        # This is a range of bytes, as in [\x7f-\x9f], and only those of ASCII are characters.
        if in_negation and first < 0xF5 <= last:  # Oniguruma's result then depends on the rest of the pattern
            self.fail(
                rf"\x{last:02X} is a byte, which a negated range cannot end with; for U+{last:04X} write \x{{{last:X}}}"
            )
        return [(first, min(last, 0x7F))] if first < 0x80 else []

    def _range_end(self) -> tuple[int, bool]:
        """The number of a character or a byte, and whether it is a single byte."""
        if self.peek(_STRAY_BYTE):
            return self._byte() or 0, True
        code = ord(self.character())
        return code, code < 0x80
