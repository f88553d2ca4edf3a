"""Each splitter cuts as the reference does, in Python and natively."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effort import rounds
from lexigraft import default_registry
from lexigraft.plugin import Fields
from lexigraft_text.patterns.families import CL100K
from lexigraft_text.pre_tokenizers import (
    BertPreTokenizer,
    CharDelimiterSplit,
    Digits,
    FixedLength,
    Metaspace,
    Punctuation,
    Regex,
    Split,
    UnicodeScripts,
    Whitespace,
    WhitespaceSplit,
)
from support import awkward_text, reference

BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
BY_CLASS = [BertPreTokenizer(), Whitespace(), WhitespaceSplit(), Digits(), Digits(individual_digits=True)]
NATIVE = [
    *BY_CLASS,
    *map(Punctuation, BEHAVIORS),
    *map(CharDelimiterSplit, " a中😀\U0010ffff"),
    *map(FixedLength, [1, 2, 5, 70, 2**40]),
]
CLASS_PATTERNS = [" ", "▁", *map(Regex, [r"\s", r"\s+", r"\p{N}{1,3}", "[a-z中]{1,2}", r"[^\p{L}]++", r"(?:\W)+"])]
OTHER_PATTERNS = [
    "",
    "ab",
    "  ",
    *map(Regex, ["a*", r"\b", "a|b+", r" ?\w+", "(?=a)", "a+?", r"\d{2,}", "(?:a{1,2})+"]),
]

texts = st.lists(awkward_text, min_size=1, max_size=5).map("".join).filter(bool)


def splits(patterns):
    return st.builds(Split, st.sampled_from(patterns), st.sampled_from(BEHAVIORS), st.booleans())


def in_reference(step):
    described = Fields.describe("pre_tokenizer", step, default_registry())
    theirs = reference({"pre_tokenizer": described, "model": {"type": "BPE", "vocab": {}, "merges": []}}).pre_tokenizer
    assert json.loads(theirs.__getstate__()) == described
    return lambda text: [span for _, span in theirs.pre_tokenize_str(text)]


@settings(max_examples=rounds(400))
@given(st.sampled_from([*NATIVE, UnicodeScripts()]) | splits(CLASS_PATTERNS + OTHER_PATTERNS), texts)
def test_the_definition_matches_the_reference(step, text):
    assert step.split(text) == in_reference(step)(text)


@pytest.mark.kernel
@settings(max_examples=rounds(400))
@given(st.sampled_from([*NATIVE, Metaspace().steps()[1]]) | splits(CLASS_PATTERNS), texts)
def test_the_kernel_matches_the_definition(native, step, text):
    assert native(step)(text) == step.split(text)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", BEHAVIORS)
@pytest.mark.parametrize("pattern", ["-", Regex("-+"), Regex("-{1,2}")], ids=repr)
def test_every_behavior_on_runs_of_delimiters(native, pattern, behavior, invert):
    step = Split(pattern, behavior, invert)
    for text in ["-", "a", "--a-bc-----d" * 12, "a" * 63 + "-" * 65, "-" * 64 + "a" * 64]:
        assert step.split(text) == native(step)(text) == in_reference(step)(text)


EVERY_CODE_POINT = [*BY_CLASS[:4], UnicodeScripts(), Split(Regex(CL100K), "isolated")]


@pytest.mark.slow
@pytest.mark.parametrize("step", EVERY_CODE_POINT, ids=lambda step: type(step).__name__)
def test_every_code_point_is_classed_as_in_the_reference(native, step):
    expected = in_reference(step)
    splitters = [step.split, native(step)] if hasattr(step, "kernel") else [step.split]
    for start in range(0, 0x110000, 0x400):
        if not 0xD800 <= start < 0xE000:
            # The higher planes have long runs of one class, in which a stray character shows by itself.
            text = "a" + ("a" if start < 0x20000 else "").join(map(chr, range(start, start + 0x400)))
            spans = expected(text)
            assert all(split(text) == spans for split in splitters), hex(start)
