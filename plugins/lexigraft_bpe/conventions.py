"""The conventions of a vocabulary in the style of SentencePiece, such as keeping digits apart.

A file does not record the options that it was trained with, so they are inferred from which characters its merges join.
"""

import unicodedata
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from lexigraft_bpe.merges import Merges

SPACE = "▁"
USUAL_LENGTH = 16
# A convention may have one exception in this many merges: Gemma has ">▁</", and any model may have had words folded in.
_TOLERANCE = 1000

_JAPANESE = {"HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA", "IDEOGRAPHIC"}


@lru_cache(maxsize=1 << 16)
def script(char: str) -> str | None:
    """Name the script of a character.

    The result is the first word of a letter's Unicode name, such as "LATIN". It is "" for any character that is not a
    letter, and None for one that may stand beside any script.
    """
    if char in "▁\u200c\u200d":
        return None
    if unicodedata.category(char)[0] not in "LM":
        return ""
    name = unicodedata.name(char, "?").partition(" ")[0]
    return None if name in ("COMBINING", "VARIATION") else "CJK" if name in _JAPANESE else name


def _mixes_scripts(text: str) -> bool:
    return len(set(map(script, text)) - {None}) > 1


class Conventions(NamedTuple):
    space_leads: bool
    """A token has "▁" only as its first character, or has nothing else."""
    space_trails: bool
    """A token has "▁" only as its last character, or has nothing else."""
    digits_apart: bool
    lines_apart: bool
    """A line feed joins nothing but another."""
    scripts_apart: bool
    """A token holds letters of one script, or only signs."""

    @classmethod
    def of(cls, merges: Merges) -> "Conventions":
        """Infer the conventions that (almost) all of the merges follow."""
        counts = merges.boundary_counts
        scripts = {char: script(char) for char in set("".join(counts))}
        before_space = after_space = digits = lines = mixed = 0
        for boundary, count in counts.items():
            left, right = boundary[0], boundary[1]
            if (name := scripts[left]) and name == scripts[right]:
                continue  # two letters of one script, as most are
            if (left == SPACE) != (right == SPACE):
                before_space += count * (right == SPACE)
                after_space += count * (left == SPACE)
            if left.isdecimal() or right.isdecimal():
                digits += count
            if (left == "\n") != (right == "\n"):
                lines += count
            if scripts[left] != scripts[right] and None not in (scripts[left], scripts[right]):
                mixed += count
        most = len(merges) // _TOLERANCE
        return cls(
            space_leads=before_space <= most,
            space_trails=after_space <= most < before_space,
            digits_apart=digits <= most,
            lines_apart=lines <= most,
            scripts_apart=mixed <= most,
        )

    def allows(self, text: str) -> bool:
        """Whether a new token of several characters would follow the conventions."""
        if text.strip(SPACE) and (
            (self.space_leads and SPACE in text[1:]) or (self.space_trails and SPACE in text[:-1])
        ):
            return False
        if self.digits_apart and any(map(str.isdecimal, text)):
            return False
        if self.lines_apart and "\n" in text and text.strip("\n"):
            return False
        if self.scripts_apart and _mixes_scripts(text):
            return False
        return not any(
            self.separates(KINDS[first_byte(left)], KINDS[first_byte(right)]) for left, right in pairwise(text)
        )

    def separates(self, left: str, right: str) -> bool:
        """Whether the conventions keep two `KINDS` of character apart. This is a coarser test than `allows`."""
        return (
            (self.space_leads and right == "space" != left)
            or (self.space_trails and left == "space" != right)
            or (self.digits_apart and "digit" in (left, right))
            or (self.lines_apart and (left == "line") != (right == "line"))
            or (self.scripts_apart and {left, right} == {"letter", "sign"})
        )


def first_byte(char: str) -> int:
    """A character's first byte in UTF-8, or 255 for "▁"."""
    return 255 if char == SPACE else char.encode()[0]


def _kind(byte: int) -> str:
    if byte < 0x80:
        char = chr(byte)
        return "letter" if char.isalpha() else "digit" if char.isdigit() else "line" if char == "\n" else "sign"
    # These bytes start Latin letters; the alphabets from Greek to Vietnamese; and ideographs and Hangul.
    letter = 0xC3 <= byte <= 0xC9 or 0xCE <= byte <= 0xE1 or 0xE4 <= byte <= 0xED
    return "letter" if letter else "space" if byte == 255 else "other"


KINDS = tuple(map(_kind, range(256)))
"""The kind of character that each `first_byte` stands for."""


def usual_length(merges: Merges) -> int | None:
    """SentencePiece's default limit on a token's length, or None if a sample of the tokens shows that it was off."""
    sample = merges.ids[2 :: 3 * (len(merges) // 2000 + 1)]
    longer = sum(len((merges.vocab.token(made) or "").strip()) > USUAL_LENGTH for made in sample)
    return USUAL_LENGTH if longer * 200 <= len(sample) else None
