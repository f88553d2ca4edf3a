"""Pre-tokenizers inside a tokenizer: composites, options and files."""

import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effort import rounds
from lexigraft import FileError, InvalidValueError, Tokenizer
from lexigraft_text import pre_tokenizers
from lexigraft_text.pre_tokenizers import (
    BertPreTokenizer,
    ByteLevel,
    CharDelimiterSplit,
    Digits,
    FixedLength,
    Metaspace,
    Punctuation,
    Regex,
    Sequence,
    Split,
    WhitespaceSplit,
)
from support import FRAGMENTS, awkward_text, pure, reference

CHARACTERS = sorted({*"".join(FRAGMENTS), *ByteLevel.alphabet(), "<unk>"})
MODEL = {"type": "BPE", "vocab": {char: at for at, char in enumerate(CHARACTERS)}, "merges": [], "unk_token": "<unk>"}

byte_levels = st.builds(ByteLevel, st.booleans(), st.booleans(), st.booleans())
metaspaces = st.builds(Metaspace, st.sampled_from("▁_ a"), st.sampled_from(["always", "first", "never"]), st.booleans())
splitters = st.sampled_from(
    [WhitespaceSplit(), BertPreTokenizer(), Digits(), Punctuation("removed"), Split(Regex("a+|b"), "merged_with_next")]
)
composites = (
    byte_levels
    | metaspaces
    | st.builds(lambda *steps: Sequence(steps), splitters, byte_levels | metaspaces)
    | st.builds(lambda first, *rest: Sequence([first, Sequence(rest)]), metaspaces, splitters, byte_levels)
)


def load(pre_tokenizer):
    return Tokenizer.from_str(json.dumps({"version": "1.0", "pre_tokenizer": pre_tokenizer, "model": MODEL}))


BASE = load(None).with_tokens(["<#>"])


@settings(max_examples=rounds(200))
@given(composites, awkward_text)
def test_a_composite_gives_the_references_words(pre_tokenizer, text):
    ours = load(None).replace(pre_tokenizer=pre_tokenizer)
    assert ours.pre_tokenize(text) == reference(ours).pre_tokenizer.pre_tokenize_str(text)


@pytest.mark.kernel
@given(composites, st.lists(awkward_text, max_size=3).map("<#>".join))
def test_a_composite_encodes_alike_on_both_paths_and_in_the_reference(pre_tokenizer, text):
    def encode(tokenizer):
        encoding = tokenizer.encode(text)
        return encoding.ids, encoding.offsets, encoding.word_ids

    with pure():
        in_python = encode(BASE.replace(pre_tokenizer=pre_tokenizer))
    ours = BASE.replace(pre_tokenizer=pre_tokenizer)
    assert encode(ours) == in_python == encode(reference(ours))


@pytest.mark.parametrize("name", sorted(set(pre_tokenizers.__all__) - {"Regex"}))
def test_each_is_saved_loaded_and_pickled(name):
    arguments = {
        "Split": (Regex("a+"), "MergedWithNext", True),
        "CharDelimiterSplit": ("-",),
        "Sequence": ([Digits()],),
    }
    component = getattr(pre_tokenizers, name)(*arguments.get(name, ()))
    ours = BASE.replace(pre_tokenizer=component)
    ours.encode("a b")
    assert Tokenizer.from_str(reference(ours).to_str()).pre_tokenizer == component
    assert pickle.loads(pickle.dumps(component)) == component


@pytest.mark.parametrize(
    ("saved", "meaning"),
    [
        ({"type": "Metaspace", "replacement": "_", "add_prefix_space": False}, Metaspace("_", "never")),
        ({"type": "Metaspace", "replacement": "_", "str_rep": "_", "add_prefix_space": True}, Metaspace("_")),
        ({"type": "Metaspace", "add_prefix_space": True, "prepend_scheme": "first"}, Metaspace("▁", "first")),
        ({"type": "Metaspace", "add_prefix_space": None, "split": None}, Metaspace()),
        ({"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}, ByteLevel(add_prefix_space=False)),
        ({"type": "Punctuation"}, Punctuation("isolated")),
        ({"type": "FixedLength"}, FixedLength(5)),
        ({"type": "Split", "pattern": ".", "behavior": "removed"}, Split(".", "removed")),
    ],
)
def test_old_and_short_spellings_load(saved, meaning):
    assert load(saved).pre_tokenizer == meaning


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ({"type": "Metaspace", "add_prefix_space": False, "prepend_scheme": "always"}, "add_prefix_space is false"),
        ({"type": "Metaspace", "replacement": "ab"}, "one character"),
        ({"type": "Split", "pattern": {"Regex": "("}, "behavior": "Removed"}, "not closed"),
        ({"type": "Split", "pattern": {"regex": "a"}, "behavior": "Removed"}, '"String" or "Regex"'),
        ({"type": "Split", "pattern": "a", "behavior": "Isolate"}, 'did you mean "isolated"'),
        ({"type": "Sequence", "pretokenizers": [{"type": "FixedLength", "length": 0}]}, r"pretokenizers\[0\].*above 0"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(saved, message):
    with pytest.raises(FileError, match=f"pre_tokenizer.*{message}"):
        load(saved)


@pytest.mark.parametrize(
    ("cls", "arguments", "option"),
    [
        (ByteLevel, ["yes"], "add_prefix_space"),
        (Metaspace, ["▁", True], "prepend_scheme"),
        (CharDelimiterSplit, ["\ud800"], "delimiter"),
        (FixedLength, [True], "length"),
        (Split, [1, "removed"], "pattern"),
        (Punctuation, [None], "behavior"),
        (Sequence, [Digits()], "pretokenizers"),
        (Sequence, [[Digits]], "pretokenizers"),
    ],
)
def test_a_bad_option_is_named(cls, arguments, option):
    with pytest.raises(InvalidValueError, match=option):
        cls(*arguments)
