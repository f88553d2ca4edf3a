"""The strings that a `Precompiled` normalizer would treat differently from SentencePiece.

SentencePiece leaves user-defined symbols as they are, and its rules may match any number of characters. `Precompiled`
knows no symbols, and looks at one grapheme at a time, of which CRLF is one. So such strings are replaced one after
another in steps of their own, in an order that gives what SentencePiece's single pass from the left gives.
"""

import graphlib
from collections.abc import Collection, Mapping
from typing import Final, NamedTuple

from lexigraft_formats.sentencepiece.rules import Rules
from lexigraft_formats.sentencepiece.schema import NormalizerSpec

MAX_REWRITES: Final = 90
"""Each takes two steps, and a normalizer may have 200."""

_BUILT_IN_RULES = ("nfkc", "nfkc_cf", "nmt_nfkc", "nmt_nfkc_cf")


class Rewrites(NamedTuple):
    ordered: dict[str, str]
    """Each string with what SentencePiece makes of it, in the order in which to replace them."""
    left_out: list[str]
    """The strings beyond the limit."""
    entangled: list[str]
    """Strings that can each start inside another of them, so that no order is right for every text."""


def rewrites_of(spec: NormalizerSpec, symbols: Collection[str]) -> Rewrites:
    if not spec.precompiled_charsmap:
        return Rewrites({}, [], [])
    rules = Rules(spec.precompiled_charsmap)
    results = {} if spec.name in _BUILT_IN_RULES else dict(rules.across_characters())
    needed = sorted([*(symbol for symbol in symbols if rules.apply(symbol) != symbol), *results.keys() - set(symbols)])
    # Of the strings that start at one place, a symbol wins over a rule, and then the longer wins.
    priority = {text: (False, len(text)) for text in results} | {symbol: (True, len(symbol)) for symbol in symbols}
    results |= {symbol: symbol for symbol in symbols}

    # A symbol that no rule changes is needed too, if it can take characters from one of the others.
    earlier: dict[str, list[str]] = {}
    for text in needed:
        if len(earlier) < MAX_REWRITES:
            earlier[text] = [other for other in sorted(priority) if _precedes(other, text, priority)]
            needed += [other for other in earlier[text] if other not in needed]
    try:
        order, entangled = list(graphlib.TopologicalSorter(earlier).static_order()), []
    except graphlib.CycleError as error:
        order, entangled = sorted(earlier, key=priority.__getitem__, reverse=True), error.args[1][1:]
    ordered = {text: results[text] for text in order if text in earlier}
    first, both = rules.apply("\r"), rules.apply("\r\n")
    if first not in ("\r", both) and not (spec.remove_extra_whitespaces and (first, both) == (" ", "  ")):
        ordered.setdefault("\r\n", both)  # it is no match of its own, so it comes last
    return Rewrites(ordered, [text for text in needed if text not in ordered], entangled)


def _precedes(first: str, second: str, priority: Mapping[str, tuple[bool, int]]) -> bool:
    """Whether there is a text in which a match of `first` takes characters from a match of `second`."""
    if first == second or second[0] not in first:
        return False
    if (first.startswith(second) or second.startswith(first)) and priority[first] > priority[second]:
        return True
    overlaps = (at for at in range(1, len(first)) if second.startswith(first[at : at + len(second)]))
    # In a run such as "aaaa", `second` may match at the start of `first` as well, and win there.
    return any(not (first[:at] + second).startswith(second) for at in overlaps)
