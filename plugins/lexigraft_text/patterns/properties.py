"""The characters that Oniguruma means by a name, and those that it takes for one another when it ignores case."""

import re
from contextlib import suppress
from functools import cache, lru_cache
from string import hexdigits

from lexigraft_text import unicode
from lexigraft_text.patterns.char_set import CODE_POINTS, CharSet

_CATEGORIES = {
    "L": "Letter Lu UppercaseLetter Ll LowercaseLetter Lt TitlecaseLetter Lm ModifierLetter Lo OtherLetter",
    "M": "Mark Mn NonspacingMark Mc SpacingMark Me EnclosingMark",
    "N": "Number Nd DecimalNumber Nl LetterNumber No OtherNumber",
    "P": "Punctuation Pc ConnectorPunctuation Pd DashPunctuation Ps OpenPunctuation Pe ClosePunctuation "
    "Pi InitialPunctuation Pf FinalPunctuation Po OtherPunctuation",
    "S": "Symbol Sm MathSymbol Sc CurrencySymbol Sk ModifierSymbol So OtherSymbol",
    "Z": "Separator Zs SpaceSeparator Zl LineSeparator Zp ParagraphSeparator",
    "C": "Other Cc Control Cf Format Co PrivateUse Cs Surrogate Cn Unassigned",
}
_TABLES = {"combiningmark": ["M"], "digit": ["Nd"], "punct": ["P"], "posixpunct": ["P", "S"], "cntrl": ["Cc"]}
_TABLES |= {"space": ["onig_space"], "whitespace": ["onig_space"], "wspace": ["onig_space"], "word": ["onig_word"]}
_TABLES |= {"extendedpictographic": ["onig_pictographic"], "extpict": ["onig_pictographic"]}
_TABLES |= {"lc": ["Lu", "Ll", "Lt"], "casedletter": ["Lu", "Ll", "Lt"]}
for _group, _names in _CATEGORIES.items():
    _row = [_group, *_names.split()]
    _TABLES |= {name.lower(): [_row[at - at % 2]] for at, name in enumerate(_row)}

_CASED_PLANES = 2  # the later planes hold only ideographs, tags and private characters

POSIX_NAMES = {"alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph"}
POSIX_NAMES |= {"lower", "print", "punct", "space", "upper", "word", "xdigit"}


@lru_cache(maxsize=256)
def property_set(name: str, *, in_brackets: bool) -> CharSet | None:
    r"""The members of `\p{name}`, or None if there is no such property."""
    key = re.sub("[ _-]", "", name).lower()
    if key == "word":
        # Outside brackets Oniguruma asks an older table about Latin-1.
        word, latin1_numbers = CharSet.named("onig_word"), CharSet.of("²³¹¼½¾")
        return word & ~latin1_numbers if in_brackets else word | latin1_numbers
    if key in _TABLES:
        return CharSet.named(*_TABLES[key])
    match key:
        case "any":
            return ~CharSet()
        case "assigned":
            return ~CharSet.named("Cn")
        case "xdigit":
            return CharSet.of(hexdigits)
        case "blank":
            return CharSet.named("Zs") | CharSet.of("\t")
        case "graph":
            return ~CharSet.named("onig_space", "Cc", "Cn", "Cs")
        case "print":
            return ~CharSet.named("Zl", "Zp", "Cc", "Cn", "Cs")
        case "unknown" | "zzzz":
            return CharSet.named("Cn", "Co", "Cs")
        case "ascii":
            return CharSet(((0, 0x7F),))
        case "alnum":
            return CharSet(unicode.property_ranges("alphabetic")) | CharSet.named("Nd")
        case "newline":
            return CharSet.of("\n")
    if ranges := unicode.property_ranges(key):
        return CharSet(ranges)
    return _borrowed(key) if key.isascii() and key.isalnum() else None


def _borrowed(key: str) -> CharSet | None:
    """A script or a block from `regex`, without the characters that are newer than our tables."""
    import regex

    with suppress(regex.error):
        return _members(f"script={key}") & ~CharSet.named("Cn")
    with suppress(regex.error):
        return _members(f"block={key[2:]}") if key.startswith("in") else None
    return None


def _members(name: str) -> CharSet:
    import regex

    runs = regex.compile(rf"\p{{{name}}}+").finditer(_every_character(CODE_POINTS >> 16))
    return CharSet(tuple((run.start(), run.end() - 1) for run in runs))


@cache
def _every_character(planes: int) -> str:
    plane = bytearray(4 << 16)
    plane[0::4], plane[1::4] = bytes(range(256)) * 256, b"".join(bytes([high]) * 256 for high in range(256))
    texts = []
    for number in range(planes):
        plane[2::4] = bytes([number]) * (1 << 16)
        texts.append(plane.decode("utf-32-le", "surrogatepass"))
    return "".join(texts)


@cache
def cased_set() -> CharSet:
    """The characters that have another case. Only Turkish pairs the dotted and the dotless I with others."""
    return CharSet(unicode.property_ranges("changeswhencasemapped")) & ~CharSet.of("İı")


@cache
def _cased() -> str:
    return "".join(chr(code) for first, last in cased_set().ranges for code in range(first, last + 1))


@lru_cache(maxsize=4096)
def in_any_case(members: CharSet) -> CharSet:
    """A set and every character that differs from one of its members only by case."""
    import regex

    cased = members & cased_set()
    return members | CharSet.of(regex.findall("(?i)" + cased.spelled(), _cased())) if cased.ranges else members


@cache
def long_folds() -> dict[str, str]:
    """Strings such as "ss", each with the single characters that equal it when case is ignored."""
    folds: dict[str, str] = {}
    for char in _cased() + "İ":
        if len(folded := char.casefold()) > 1:
            folds[folded] = folds.get(folded, "") + char
    return folds


@cache
def case_pairs() -> list[tuple[int, int]]:
    """Each character with each one that a back-reference takes for it when case is ignored, in order."""
    import regex

    cased = "".join(regex.findall(r"\p{Changes_When_Casemapped}", _every_character(_CASED_PLANES)))
    copies = regex.compile(r"(.)(?:.*?((?i:\1)))*", regex.V0)
    matches = filter(None, (copies.match(char + cased) for char in cased))
    return [(ord(match[1]), ord(copy)) for match in matches for copy in match.captures(2)]
