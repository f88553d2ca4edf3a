"""The pipelines of published tokenizers run wholly in native code, and give the reference's ids."""

import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lexigraft
from effort import rounds
from lexigraft_bpe import BPE
from lexigraft_text.patterns.families import CL100K
from lexigraft_text.pre_tokenizers import ByteLevel, Digits, Regex, Sequence, Split
from support import SHARED, awkward_text, reference

CHAINS = {
    "deepseek-coder": [r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[一-龥ࠀ-一가-퟿]+"],
    "deepseek-v3": [
        r"\p{N}{1,3}",
        "[一-龥぀-ゟ゠-ヿ]+",
        r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"
        r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ],
    "digits from the right": [r"\d+", r"\A\d{1,2}(?=\d{3}+\z)", r"\A\d{3}|\G\d{3}", r"\s+$", CL100K],
    "runs of words": [rf"(?:{CL100K})(?:(?= \p{{L}})(?:{CL100K}))*"],
}
BYTES = BPE({char: at for at, char in enumerate(ByteLevel.alphabet())}, [])
FILES = sorted(path for folder in ("tokenizers", "wild") for path in SHARED.glob(f"{folder}/*") if path.suffix != ".md")


def python_stages(tokenizer):
    return [stage for stage in tokenizer.explain().stages if not stage.native]


@pytest.fixture(scope="module", params=CHAINS.values(), ids=CHAINS)
def chain(request):
    splits = [Split(Regex(pattern), "isolated") for pattern in request.param]
    byte_level = ByteLevel(add_prefix_space=False, use_regex=False)
    ours = lexigraft.Tokenizer(BYTES, pre_tokenizer=Sequence([*splits, Digits(), byte_level]))
    return ours, reference(ours)


@pytest.mark.kernel
@settings(max_examples=rounds(50))
@given(st.lists(awkward_text | st.sampled_from(["1234567", " two words", "中文 "]), max_size=4).map("".join))
def test_a_chain_of_splits_is_native_and_gives_the_references_words(chain, text):
    ours, theirs = (tokenizer.encode(text) for tokenizer in chain)
    assert (ours.ids, ours.offsets, ours.word_ids) == (theirs.ids, theirs.offsets, theirs.word_ids)
    assert python_stages(chain[0]) == []


@pytest.mark.shared
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_no_stage_of_a_published_tokenizer_runs_in_python(path):
    with warnings.catch_warnings(action="ignore"):  # a file that holds no pattern is loaded with a guess
        assert python_stages(lexigraft.load(path)) == []
