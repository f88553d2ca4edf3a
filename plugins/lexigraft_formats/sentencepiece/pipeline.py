"""What SentencePiece does to text before its model, as steps of tokenizer.json, and back."""

import base64
import re
from collections.abc import Sequence
from typing import Final

from lexigraft_formats.documents import Json, fits
from lexigraft_formats.sentencepiece.schema import NormalizerSpec

SPACE: Final = "▁"

_COLLAPSE = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}
_TRIM = {"type": "Replace", "pattern": {"Regex": r"\A | \z"}, "content": ""}
_STRIP = {"type": "Strip", "strip_left": True, "strip_right": True}
_PREPEND = {"type": "Prepend", "prepend": SPACE}
_ESCAPE = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE}
_METASPACE = {"type": "Metaspace", "replacement": SPACE}
_ISOLATE = {"type": "Split", "behavior": "Isolated", "invert": False}
_SYNTAX = r"[\\^$.|?*+()\[\]{}]"
_LITERAL = rf"(?:\\{_SYNTAX}|(?!{_SYNTAX})[\s\S])+"


def normalizer_steps(spec: NormalizerSpec) -> list[Json]:
    steps: list[Json] = []
    if spec.precompiled_charsmap:
        steps += [{"type": "Precompiled", "precompiled_charsmap": base64.b64encode(spec.precompiled_charsmap).decode()}]
    if spec.remove_extra_whitespaces:
        # These rules have already turned the other white space into spaces, so the faster step will do.
        steps += [_COLLAPSE, _STRIP if spec.name.startswith("nmt_") else _TRIM]
    if spec.add_dummy_prefix:
        steps += [_PREPEND]
    return [*steps, _ESCAPE]


def pre_tokenizer_steps(symbols: Sequence[str], at_spaces: bool) -> list[Json]:
    """Cuts around the user-defined symbols, and perhaps before each space.

    As added tokens, the symbols would each be followed by a dummy prefix, which SentencePiece writes only once.
    """
    steps: list[Json] = []
    if symbols:
        longest_first = sorted(symbols, key=len, reverse=True)
        pattern = "|".join(re.sub(_SYNTAX, r"\\\g<0>", symbol) for symbol in longest_first)
        steps += [{**_ISOLATE, "pattern": {"Regex": pattern}}]
    if at_spaces:
        steps += [{**_METASPACE, "prepend_scheme": "never", "split": True}]
    return steps


def decoder_steps(spec: NormalizerSpec, byte_fallback: bool) -> list[Json]:
    steps: list[Json] = [{"type": "Replace", "pattern": {"String": SPACE}, "content": " "}]
    if byte_fallback:
        steps += [{"type": "ByteFallback"}]
    steps += [{"type": "Fuse"}]
    if spec.add_dummy_prefix:
        steps += [{"type": "Strip", "content": " ", "start": 1, "stop": 0}]
    return steps


class Recognized:
    """The nearest that SentencePiece comes to the steps of a normalizer and a pre-tokenizer."""

    def __init__(self, normalizers: Sequence[Json], pre_tokenizers: Sequence[Json]) -> None:
        steps = [*normalizers, *pre_tokenizers]
        metaspaces = [step for step in pre_tokenizers if fits(step, _METASPACE)]
        tables = [step for step in normalizers[:1] if step["type"] == "Precompiled"]
        prefixes = [step for step in steps if step == _PREPEND or step.get("prepend_scheme") in ("always", "first")]
        squeezes = [step for step in steps if _squeezes_spaces(step)]
        isolations = [step for step in pre_tokenizers if _symbols(step)]
        known = [*metaspaces, *tables, *prefixes, *squeezes, *isolations, _ESCAPE]

        table = base64.b64decode(tables[0]["precompiled_charsmap"] or "") if tables else b""
        self.spec = NormalizerSpec("user_defined" if table else "identity", table, bool(prefixes), bool(squeezes))
        self.symbols = {symbol for step in isolations for symbol in _symbols(step)}
        self.cuts_at_spaces = any(step["split"] for step in metaspaces)
        self.writes_spaces = bool(metaspaces) or _ESCAPE in normalizers
        self.losses = [
            f"the {kind} {step['type']}"
            for kind, members in (("normalizer", normalizers), ("pre-tokenizer", pre_tokenizers))
            for step in members
            if step not in known
        ]


def _squeezes_spaces(step: Json) -> bool:
    return step in (_COLLAPSE, _TRIM, {**_COLLAPSE, "content": SPACE}) or step["type"] in ("Strip", "WhitespaceSplit")


def _symbols(step: Json) -> list[str]:
    """The strings that a step isolates, if it does nothing else."""
    pattern = step["pattern"].get("Regex", "") if fits(step, _ISOLATE) else ""
    literals = re.findall(_LITERAL, pattern)
    return [re.sub(r"\\(.)", r"\1", literal) for literal in literals] if "|".join(literals) == pattern else []
