"""Patterns of the fancy-regex library, which tiktoken and version 2.0 files have, in the dialect of tokenizer.json."""

import re
from os import PathLike

from lexigraft import FileError
from lexigraft.plugin import quoted

_ELEMENT = re.compile(
    # What this module writes for \w is one element, so a pattern can be read, written and read again.
    r"""\[\\w\\x\{200C\}\\x\{200D\}\]
    | \\[pPxu]\{[^}]*\} | \\[pP]\w | \\x[0-9a-fA-F]{2} | \\u[0-9a-fA-F]{4} | \\. | \[\^?\]? | \{\d+(?:,\d*)?\}[+?]?
    | \(\?P< | \(\?[a-zA-Z-]+[:)] | .""",
    re.VERBOSE | re.DOTALL,
)
# Oniguruma's \w lacks the two joiners, and outside brackets it also has "²" and five more such numbers.
_WORD = r"[\w\x{200C}\x{200D}]"
_ANYWHERE = {r"\w": _WORD, r"\W": f"[^{_WORD}]"}
_OUTSIDE_CLASSES = {
    "^": r"\A",
    "$": r"\z",
    "(?P<": "(?<",
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
}


def to_oniguruma(pattern: str, place: str | PathLike[str]) -> str:
    r"""Rewrite the parts of a pattern that the two dialects read differently. `place` is for errors.

    >>> print(to_oniguruma(r"\p{N}{1,3}+|\s++$", "an example"))
    (?>\p{N}{1,3})|\s++\z
    """
    written: list[str] = []
    groups: list[int] = []
    atom = classes = 0  # where the last thing that can be repeated starts; how many classes are open
    for element in _ELEMENT.findall(pattern):
        if re.fullmatch(r"\\[pP]\w", element):
            element = f"{element[:2]}{{{element[2]}}}"
        element = _ANYWHERE.get(element, element)
        if element in _ANYWHERE.values():
            atom = atom if classes else len(written)
        elif classes or element[0] == "[":
            atom = atom if classes else len(written)
            classes += (element[0] == "[") - (element == "]")
        elif element[0] == "{" and element.endswith("}+"):  # possessive here, a second repetition there
            written[atom:] = ["(?>", *written[atom:]]
            element = element[:-1] + ")"
        elif re.fullmatch(r"\{\d+\}\?", element):  # lazy here, optional there
            element = element[:-1]
        elif element == ")":
            atom = groups.pop() if groups else 0
        else:
            if re.fullmatch(r"\(\?[a-zA-Z-]+[:)]", element):
                if not set(element[2:-1]) <= set("is-"):
                    raise FileError(f"{place}: the flags {element} of the pattern {quoted(pattern)} are not supported")
                element = element.replace("s", "m")
            if element[0] == "(" and element[-1] != ")":
                groups.append(len(written))
            atom, element = len(written), _OUTSIDE_CLASSES.get(element, element)
        written.append(element)
    return "".join(written)
