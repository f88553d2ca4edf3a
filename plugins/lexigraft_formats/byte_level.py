"""The pipeline of byte-level BPE, which tiktoken files and vocab.json leave to the reader."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Final

from lexigraft import Registry, Tokenizer
from lexigraft.plugin import StrPath, flatten
from lexigraft_formats import options
from lexigraft_formats.documents import Json, fits, sequence, steps_of
from lexigraft_formats.fancy_regex import to_oniguruma

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD, _UPPER, _LOWER = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
PATTERNS: Final = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "cl100k": rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}",
    "o200k": rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}",
    "qwen2": rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}",
    "qwen3.5": rf"{_CONTRACTION}|{_LEAD}[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{_SPACES}",
}
_JUDGED_TOKENS = 5000


class Alphabet:
    """The characters that stand for bytes in tokens."""

    def __init__(self, registry: Registry) -> None:
        [self._respelling] = flatten(registry.get("normalizer", "ByteLevel")())
        self._characters = {self._respelling.to_bytes(char)[0]: char for char in self._respelling.alphabet}

    def spell(self, data: bytes) -> str:
        return data.decode("latin-1").translate(self._characters)

    def to_bytes(self, token: str) -> bytes | None:
        data: bytes | None = self._respelling.to_bytes(token)
        return data


def byte_level(*, add_prefix_space: bool = False, use_regex: bool = False) -> Json:
    return {"type": "ByteLevel", "add_prefix_space": add_prefix_space, "trim_offsets": True, "use_regex": use_regex}


def pattern_option() -> Any:
    """An attrs field for a pattern or its name. A plain word is no useful pattern, so it is taken for a wrong name."""
    return options.option(
        None,
        f"a regular expression or one of {', '.join(PATTERNS)}",
        lambda value: isinstance(value, str) and (value in PATTERNS or not re.fullmatch(r"(\w[\w.]*)?", value)),
    )


def pipeline(pattern: str, source: StrPath, add_prefix_space: bool = False) -> Json:
    """The pre-tokenizer and the decoder for a pattern, or for its name. Text that it does not match is dropped."""
    pattern = PATTERNS.get(pattern, pattern)
    steps = [byte_level(add_prefix_space=add_prefix_space, use_regex=pattern == PATTERNS["gpt2"])]
    if pattern != PATTERNS["gpt2"]:
        drops = pattern not in PATTERNS.values()
        split = {"pattern": {"Regex": to_oniguruma(pattern, source)}, "behavior": "Removed" if drops else "Isolated"}
        steps.insert(0, {"type": "Split", **split, "invert": drops})
    return {"pre_tokenizer": sequence("pretokenizers", steps), "decoder": byte_level()}


def pattern_of(steps: Sequence[Json]) -> str | None:
    """The one pattern by which the steps of a byte-level pre-tokenizer cut text, or None if they do more."""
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
    """What a byte-level tokenizer does to text beyond cutting it by a pattern, or by one of `patterns`."""
    steps = steps_of(tokenizer, "pre_tokenizer")
    losses = [f"the normalizer {step['type']}" for step in steps_of(tokenizer, "normalizer")]
    pattern = pattern_of(steps)
    if pattern is None or (patterns is not None and pattern not in patterns.values()):
        losses.append(f"the pre-tokenizer {' + '.join(step['type'] for step in steps)}")
    if any(step.get("add_prefix_space") for step in steps):
        losses.append("add_prefix_space")
    return losses


def fitting_pattern(tokens: Sequence[bytes], names: Sequence[str]) -> str:
    """The first of the named patterns that cuts fewest tokens in two; the one that they were learned with cuts none."""
    import regex

    sample = [token.decode(errors="replace") for token in tokens[:: len(tokens) // _JUDGED_TOKENS + 1]]
    words = [word for word in sample if word.strip() and "\ufffd" not in word]

    def cuts(name: str) -> int:
        first_word = regex.compile(PATTERNS[name]).match
        return sum((found := first_word(word)) is None or found.end() < len(word) for word in words)

    return min(names, key=cuts)
