"""The pipeline of byte-level BPE, which tiktoken files and vocab.json leave to the reader."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from os import PathLike
from typing import Any, Final

from lexigraft import FileError, Registry, Tokenizer
from lexigraft.plugin import abilities, listed
from lexigraft_formats import options
from lexigraft_formats.documents import Json, fits, sequence, steps_of
from lexigraft_formats.fancy_regex import to_oniguruma

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD, _UPPER, _LOWER = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_UPPER_NOT_HAN, _LOWER_NOT_HAN = (letters[:-1] + r"&&[^\p{Han}]]" for letters in (_UPPER, _LOWER))
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
PATTERNS: Final = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "cl100k": rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}",
    "o200k": rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}",
    "qwen2": rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}",
    "qwen3.5": rf"{_CONTRACTION}|{_LEAD}[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{_SPACES}",
    "kimi": rf"[\p{{Han}}]+|{_LEAD}{_UPPER_NOT_HAN}*{_LOWER_NOT_HAN}+{_CONTRACTION}?"
    rf"|{_LEAD}{_UPPER_NOT_HAN}+{_LOWER_NOT_HAN}*{_CONTRACTION}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}",
}
_JUDGED_TOKENS, _ENOUGH_EVIDENCE = 5000, 50
_TOLERATED_SHARE = 0.002
"""A few tokens may have been put in by hand, so a pattern that cuts only so many of them still fits."""
_ACROSS_WORDS = re.compile("[A-Za-z]Ġ[A-Za-z]")


class Alphabet:
    """The characters that stand for bytes in tokens."""

    def __init__(self, registry: Registry) -> None:
        [self._respelling] = abilities.flatten(registry.get("normalizer", "ByteLevel")())
        self._characters = {self._respelling.to_bytes(char)[0]: char for char in self._respelling.alphabet}

    def spell(self, data: bytes) -> str:
        return data.decode("latin-1").translate(self._characters)

    def to_bytes(self, token: str) -> bytes | None:
        data: bytes | None = self._respelling.to_bytes(token)
        return data


def byte_level(*, add_prefix_space: bool = False, use_regex: bool = False) -> Json:
    return {"type": "ByteLevel", "add_prefix_space": add_prefix_space, "trim_offsets": True, "use_regex": use_regex}


def pattern_option() -> Any:
    """Make an attrs field for a pattern or its name. A plain word is taken for a misspelt name."""
    return options.option(
        None,
        f"a regular expression or one of {', '.join(PATTERNS)}",
        lambda value: isinstance(value, str) and (value in PATTERNS or not re.fullmatch(r"(\w[\w.]*)?", value)),
    )


def pipeline(pattern: str, source: str | PathLike[str], add_prefix_space: bool = False, *, drops: bool = False) -> Json:
    """Build the pre-tokenizer and the decoder for a pattern, or for its name.

    With `drops`, text that the pattern does not match is left out, as in tiktoken. The named patterns match all text.
    """
    pattern = PATTERNS.get(pattern, pattern)
    steps = [byte_level(add_prefix_space=add_prefix_space, use_regex=pattern == PATTERNS["gpt2"])]
    if pattern != PATTERNS["gpt2"]:
        drops = drops and pattern not in PATTERNS.values()
        split = {"pattern": {"Regex": to_oniguruma(pattern, source)}, "behavior": "Removed" if drops else "Isolated"}
        steps.insert(0, {"type": "Split", **split, "invert": drops})
    return {"pre_tokenizer": sequence("pretokenizers", steps), "decoder": byte_level()}


def pattern_of(steps: Sequence[Json]) -> str | None:
    """Return the one pattern by which a byte-level pre-tokenizer cuts text, or None if it does more."""
    match steps:
        case [{"type": "ByteLevel"} as last]:
            return PATTERNS["gpt2"] if last["use_regex"] else r"[\s\S]+"
        case [
            {"type": "Split", "pattern": {"Regex": str(pattern)}} as split,
            {"type": "ByteLevel", "use_regex": False},
        ]:
            if split["behavior"] == "Isolated" or fits(split, {"behavior": "Removed", "invert": True}):
                return pattern
    return None


def pipeline_losses(tokenizer: Tokenizer, patterns: Mapping[str, str] | None = None) -> list[str]:
    """List what a byte-level tokenizer does to text besides cutting it by a pattern, or by one of `patterns`."""
    steps = steps_of(tokenizer, "pre_tokenizer")
    losses = [f"the normalizer {step['type']}" for step in steps_of(tokenizer, "normalizer")]
    pattern = pattern_of(steps)
    if pattern is None or (patterns is not None and pattern not in patterns.values()):
        losses.append(f"the pre-tokenizer {' + '.join(step['type'] for step in steps)}")
    if any(step.get("add_prefix_space") for step in steps):
        losses.append("add_prefix_space")
    return losses


def fitting_pattern(tokens: Sequence[bytes], names: Sequence[str], source: str | PathLike[str]) -> str:
    """Guess the pattern that some tokens were learned with, which cuts none of them in two. Refuse if none fits.

    Of the named patterns that fit equally, the first is taken.
    """
    import regex

    sample = [token.decode(errors="replace") for token in tokens[:: len(tokens) // _JUDGED_TOKENS + 1]]
    words = [word for word in sample if word.strip() and "\ufffd" not in word]

    @cache
    def cut_words(name: str) -> list[str]:
        first_word = regex.compile(PATTERNS[name], regex.V1).match
        return [word for word in words if (found := first_word(word)) is None or found.end() < len(word)]

    best = min(names, key=lambda name: len(cut_words(name)))
    # Kimi's pattern is o200k's with Chinese set apart, which shows only in a vocabulary with many Chinese words.
    has_chinese = sum(bool(regex.search(r"\p{Han}{2}", word)) for word in words) >= _ENOUGH_EVIDENCE
    if "o200k" in names and has_chinese and len(cut_words("kimi")) <= len(cut_words("o200k")) == len(cut_words(best)):
        best = "kimi" if best == "o200k" else best
    if len(cut := cut_words(best)) > _TOLERATED_SHARE * len(words):
        raise FileError(
            f"{source}: it does not say how text is cut into words, and no known pattern fits its tokens: the best, "
            f"{best}, cuts {len(cut)} of {len(words)} in two, such as {listed(cut, 3)}. "
            "Give its authors' pattern in the option pattern"
        )
    return best


def phrases_among(tokens: Iterable[str]) -> list[str]:
    """The byte-level tokens that plainly span words: they have a space between two ASCII letters."""
    return [token for token in tokens if _ACROSS_WORDS.search(token)]
