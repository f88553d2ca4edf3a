"""The Unicode tables that Python and the kernels share. `scripts/generate_unicode.py` writes them.

Hugging Face `tokenizers` is built from libraries that know different versions of Unicode, and token ids depend on
those versions. So each table records the behaviour of one of its components. Python's own tables would give other ids.
"""

import os
from functools import cache

__all__ = ["characters", "mapping", "ranges", "script_ranges", "table"]


@cache
def _tables(file: str) -> dict[str, str]:
    with open(os.path.join(os.path.dirname(__file__), "tables", f"{file}.txt"), encoding="utf-8") as source:
        sections = [section.partition("]") for section in source.read().split("[")[1:]]
    return {name: entries for name, _, entries in sections}


def table(name: str) -> str:
    """A table as it is stored: hexadecimal entries such as `41-5A` or `C0:41,300`, with white space between them."""
    for file in ("categories",) if len(name) <= 2 else ("classes", "normalization"):
        if name in _tables(file):
            return _tables(file)[name]
    raise KeyError(name)


def _parse_ranges(entries: str) -> tuple[tuple[int, int], ...]:
    pairs = (entry.partition("-") for entry in entries.split())
    return tuple((int(first, 16), int(last or first, 16)) for first, _, last in pairs)


@cache
def ranges(name: str) -> tuple[tuple[int, int], ...]:
    """The code points of a general category or another class, as sorted, inclusive ranges.

    >>> ranges("Zl")
    ((8232, 8232),)
    """
    return _parse_ranges(table(name))


def property_ranges(key: str) -> tuple[tuple[int, int], ...]:
    """The ranges of a binary property of patterns, by any of its names in lower case without "_". Empty if unknown.

    >>> property_ranges("joinc")
    ((8204, 8205),)
    """
    found = (
        entries for names, entries in _tables("properties").items() if key in names.lower().replace("_", "").split()
    )
    return _parse_ranges(next(found, ""))


@cache
def characters(name: str) -> frozenset[str]:
    """The members of a class."""
    return frozenset(chr(code) for first, last in ranges(name) for code in range(first, last + 1))


@cache
def mapping(name: str) -> dict[str, str]:
    """A table from characters to text.

    >>> mapping("lowercase")["Ä"]
    'ä'
    """
    pairs = (entry.split(":") for entry in table(name).split())
    return {chr(int(key, 16)): "".join([chr(int(code, 16)) for code in value.split(",")]) for key, value in pairs}


@cache
def script_ranges() -> tuple[tuple[int, int, str], ...]:
    """Sorted, inclusive ranges, each with its script as `UnicodeScripts` sees it.

    Kana count as "Han". The space is in no range, and neither is any other character that goes with every script.
    """
    return tuple(
        sorted((*span, name) for name, entries in _tables("scripts").items() for span in _parse_ranges(entries))
    )
