"""What SentencePiece does to text before its model, as steps of tokenizer.json, and back."""

import base64
import re
from collections.abc import Mapping, Sequence
from typing import Final

from lexigraft_formats.documents import Json, fits
from lexigraft_formats.sentencepiece.rules import Rules
from lexigraft_formats.sentencepiece.schema import NormalizerSpec

SPACE: Final = "▁"

_CODE = "\ufdd0"  # Unicode reserves it for the internal use of programs
_COLLAPSE = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}
_TRIM = {"type": "Replace", "pattern": {"Regex": r"\A | \z"}, "content": ""}
_TRIM_MARKS = {"type": "Replace", "pattern": {"Regex": rf"(?<![ {SPACE}])[ {SPACE}]+\z|\A "}, "content": ""}
_PREPEND = {"type": "Prepend", "prepend": SPACE}
_APPEND = {"type": "Replace", "pattern": {"Regex": r"(?<=[\s\S])\z"}, "content": SPACE}
_ONE_AT_END = {"type": "Replace", "pattern": {"Regex": rf"(?<![ {SPACE}])[ {SPACE}]+\z"}, "content": SPACE}
_ESCAPE = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE}
_METASPACE = {"type": "Metaspace", "replacement": SPACE}
_ISOLATE = {"type": "Split", "behavior": "Isolated", "invert": False}
_CUT_BYTE_NAMES = {**_ISOLATE, "pattern": {"Regex": "<(?=0x[0-9A-F]{2}>)"}, "behavior": "MergedWithPrevious"}
_SPLIT_AT_SPACES = {"type": "Split", "pattern": {"String": " "}, "invert": False}
_SYNTAX = r"[\\^$.|?*+()\[\]{}]"
_LITERAL = rf"(?:\\{_SYNTAX}|(?!{_SYNTAX})[\s\S])+"


def normalizer_steps(spec: NormalizerSpec, rewrites: Mapping[str, str], as_suffix: bool = False) -> list[Json]:
    """Build the steps of the normalizer. `rewrites` is explained in rewrites.py.

    With `as_suffix`, the space that SentencePiece adds to a text goes at its end.
    """
    steps = _rule_steps(spec, rewrites)
    if spec.add_dummy_prefix and as_suffix:
        return [
            *steps,
            *([_COLLAPSE, _TRIM, _APPEND, _ONE_AT_END] if spec.remove_extra_whitespaces else [_APPEND]),
            _ESCAPE,
        ]
    if spec.remove_extra_whitespaces:
        # SentencePiece also trims a ▁ from the end. Most rules have already turned it into a space.
        keeps_marks = Rules(spec.precompiled_charsmap).apply(SPACE) != " " or SPACE in "".join(rewrites.values())
        steps += [_COLLAPSE, _TRIM_MARKS if keeps_marks else _TRIM]
    if spec.add_dummy_prefix:
        steps += [_PREPEND]
    return [*steps, _ESCAPE]


def _rule_steps(spec: NormalizerSpec, rewrites: Mapping[str, str]) -> list[Json]:
    """Apply the rules, while each string of `rewrites` hides behind a code that no rule touches.

    A code is two characters. The first is itself given a code, so a text that happens to hold it is not misread.
    """
    if not spec.precompiled_charsmap:
        return []
    table = {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(spec.precompiled_charsmap).decode()}
    hidden = [(_CODE, _CODE), *rewrites.items()] if rewrites else []
    codes = [(old, _CODE + chr(0xE000 + at), new) for at, (old, new) in enumerate(hidden)]
    hide = [_replace(old, code) for old, code, _ in codes]
    return [*hide, table, *(_replace(code, new) for _, code, new in reversed(codes))]


def _replace(old: str, new: str) -> Json:
    return {"type": "Replace", "pattern": {"String": old}, "content": new}


def pre_tokenizer_steps(symbols: Sequence[str], at_spaces: bool, in_byte_names: bool = False) -> list[Json]:
    """Cut around the user-defined symbols, and perhaps before each space.

    As added tokens, the symbols would each be followed by a dummy prefix, which SentencePiece writes only once.
    A cut `in_byte_names` keeps a model from taking the text "<0x41>" for the piece that stands for a byte.
    """
    steps: list[Json] = []
    if symbols:
        longest_first = sorted(symbols, key=len, reverse=True)
        pattern = "|".join(re.sub(_SYNTAX, r"\\\g<0>", symbol) for symbol in longest_first)
        steps += [{**_ISOLATE, "pattern": {"Regex": pattern}}]
    if at_spaces:
        steps += [{**_METASPACE, "prepend_scheme": "never", "split": True}]
    return [*steps, _CUT_BYTE_NAMES] if in_byte_names else steps


def decoder_steps(spec: NormalizerSpec, byte_fallback: bool, as_suffix: bool = False) -> list[Json]:
    steps: list[Json] = [{"type": "Replace", "pattern": {"String": SPACE}, "content": " "}]
    if byte_fallback:
        steps += [{"type": "ByteFallback"}]
    steps += [{"type": "Fuse"}]
    if spec.add_dummy_prefix:
        steps += [{"type": "Strip", "content": " ", "start": int(not as_suffix), "stop": int(as_suffix)}]
    return steps


class Recognized:
    """The nearest that SentencePiece comes to the steps of a normalizer and a pre-tokenizer."""

    def __init__(self, normalizers: Sequence[Json], pre_tokenizers: Sequence[Json]) -> None:
        steps = [*normalizers, *pre_tokenizers]
        metaspaces = [step for step in pre_tokenizers if fits(step, _METASPACE)]
        tables = [step for step in normalizers if step["type"] == "Precompiled"]
        prefixes = [step for step in steps if step == _PREPEND or step.get("prepend_scheme") in ("always", "first")]
        self.as_suffix = _APPEND in normalizers and not prefixes
        prefixes += [_APPEND, _ONE_AT_END] * self.as_suffix
        squeezes = [step for step in steps if _squeezes_spaces(step)]
        isolations = [step for step in pre_tokenizers if _symbols(step)]

        table = base64.b64decode(tables[0]["precompiled_charsmap"] or "") if tables else b""
        self.spec = NormalizerSpec("user_defined" if table else "identity", table, bool(prefixes), bool(squeezes))
        rewrites = _hidden_strings(normalizers)
        protected = {old for old, new in rewrites.items() if old == new}
        rule_steps = _rule_steps(self.spec, rewrites) or tables[:1]
        rules = Rules(table)
        starts_with_rules = list(normalizers[: len(rule_steps)]) == rule_steps and all(
            new in (old, rules.apply(old)) for old, new in rewrites.items()
        )
        known = [*metaspaces, *rule_steps * starts_with_rules, *prefixes, *squeezes, *isolations, _ESCAPE]
        known.append(_CUT_BYTE_NAMES)
        if normalizers and normalizers[-1] == _ESCAPE:  # Gemma splits at spaces when none is left
            known += [step for step in pre_tokenizers if fits(step, _SPLIT_AT_SPACES)]

        self.symbols = protected.union(*map(_symbols, isolations))
        """The user-defined symbols that the pipeline shows."""
        self.cuts_at_spaces = any(step["split"] for step in metaspaces)
        self.cuts_byte_names = _CUT_BYTE_NAMES in pre_tokenizers
        self.writes_spaces = bool(metaspaces) or _ESCAPE in normalizers
        losses = [
            f"the {kind} {step['type']}"
            for kind, members in (("normalizer", normalizers), ("pre-tokenizer", pre_tokenizers))
            for step in members
            if step not in known
        ]
        self.losses = list(dict.fromkeys(losses))


def _hidden_strings(normalizers: Sequence[Json]) -> dict[str, str]:
    """Read back the rewrites from the steps that `_rule_steps` made of them."""
    replaced = {step["pattern"].get("String"): step["content"] for step in normalizers if step["type"] == "Replace"}
    codes = {old: code for old, code in replaced.items() if old and code.startswith(_CODE) and _CODE not in old}
    return {old: replaced[code] for old, code in codes.items() if code in replaced}


def handles_only_spaces(step: Json) -> bool:
    """Whether all that a step does is to trim, join, mark or cut at spaces."""
    trims_end = {**_TRIM, "pattern": {"Regex": r" +\z"}}
    return _squeezes_spaces(step) or step in (_PREPEND, _ESCAPE, trims_end) or fits(step, _METASPACE)


def _squeezes_spaces(step: Json) -> bool:
    replacements = (_COLLAPSE, _TRIM, _TRIM_MARKS, {**_COLLAPSE, "content": SPACE})
    return step in replacements or step["type"] in ("Strip", "WhitespaceSplit")


def _symbols(step: Json) -> list[str]:
    """Return the strings that a step isolates, if it does nothing else."""
    pattern = step["pattern"].get("Regex", "") if fits(step, _ISOLATE) else ""
    literals = re.findall(_LITERAL, pattern)
    return [re.sub(r"\\(.)", r"\1", literal) for literal in literals] if "|".join(literals) == pattern else []
