"""The native scanner finds what the pattern finds."""

import itertools
import random

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from lexigraft_text.patterns.families import family_of
from lexigraft_text.pre_tokenizers import Regex, Split
from support import CORPORA, awkward_text, corpus

CONTRACTIONS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
PREFIX, SPACES = r"[^\r\n\p{L}\p{N}]?", r"\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
CL100K = CONTRACTIONS + "|" + PREFIX + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + SPACES
O200K = (
    f"{PREFIX}{UPPER}*{LOWER}+{CONTRACTIONS}?|{PREFIX}{UPPER}+{LOWER}*{CONTRACTIONS}?|"
    r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + SPACES
)
MAIN = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "cl100k": CL100K,
    "o200k": O200K,
}
PATTERNS = MAIN | {
    "gpt2 possessive": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
    "cl100k possessive": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    "qwen": CL100K.replace("{1,3}", ""),
    "raw line breaks, two digits": CL100K.replace(r"\r\n", "\r\n").replace("{1,3}", "{1,2}"),
    "slashes, no contractions": CL100K.replace(CONTRACTIONS + "|", "").replace(r"[\r\n]*", r"[\r\n/]*"),
    "marks as letters": CL100K.replace(r"\p{L}+", r"[\p{L}\p{M}]+").replace(r"\s\p{L}", r"\s\p{L}\p{M}"),
    "tekken": O200K.replace(CONTRACTIONS + "?", "").replace("{1,3}", ""),
}
# One character of each class and each length in UTF-8, and what contractions are made of.
PARTS = [*"aA1. \t\n\r/'sSl", *"яЯǅſ中𐐀𐐨\u0301\u093e\U000e0100٣३𝟙«…😀\xa0\u3000", "'s", "'re", "'LL", "\n/", ".."]

every_pattern = pytest.mark.parametrize("pattern", PATTERNS.values(), ids=PATTERNS)
main_patterns = pytest.mark.parametrize("pattern", MAIN.values(), ids=MAIN)


def ours(pattern):
    return Split(Regex(pattern), "isolated")


def theirs(pattern):
    split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")
    return lambda text: [span for _, span in split.pre_tokenize_str(text)]


def dense_texts(count):
    """Each text draws on a few parts, so that rare combinations and long runs meet the ends of blocks."""
    generator = random.Random(0)
    for _ in range(count):
        parts = generator.sample(PARTS, generator.randint(2, 7))
        lengths = generator.choice([[1], [1], [1, 1, 2], [1, 1, 1, 70]])
        yield "".join(part * generator.choice(lengths) for part in generator.choices(parts, k=generator.randint(1, 90)))


@every_pattern
def test_the_definition_matches_the_reference(pattern):
    split, expected = ours(pattern).split, theirs(pattern)
    for text in dense_texts(100):
        assert split(text) == expected(text), text


@pytest.mark.kernel
@every_pattern
def test_the_scanner_matches_the_definition_across_blocks(native, pattern):
    step = ours(pattern)
    scan = native(step)
    for text, padding in zip(dense_texts(600), itertools.cycle(PARTS)):
        assert scan(text, padding) == step.split(text), text


@pytest.mark.kernel
@main_patterns
@given(texts=st.lists(awkward_text, max_size=4))
def test_the_scanner_matches_the_definition_on_awkward_text(native, pattern, texts):
    if text := "".join(texts):
        assert native(ours(pattern))(text) == ours(pattern).split(text)


@pytest.mark.kernel
@pytest.mark.parametrize("odd", [".\n/.\u0301\n/.\u0301.\n", "a's's's's", "中AB中AB.", "\n  \n \u3000x", "…中", "'ſa"])
@main_patterns
def test_a_rule_holds_wherever_a_block_ends(native, pattern, odd):
    scan, expected = native(ours(pattern)), theirs(pattern)
    for before in range(44, 65):
        text = "1" * before + odd
        assert scan(text) == expected(text)


@pytest.mark.parametrize(
    "pattern", [MAIN["gpt2"] + "|x", CL100K.replace("{1,3}", "{2,3}"), O200K.replace("?|", "|", 1), r"\s+(?!\S)|\s+"]
)
def test_a_pattern_that_only_resembles_a_family_is_not_scanned(pattern):
    assert family_of(pattern) is None


@pytest.mark.kernel
def test_keeping_only_the_matches_is_scanned_too(native):
    assert native(Split(Regex(CL100K), "removed", invert=True))("a b") == [(0, 1), (1, 3)]
    assert native(Split(Regex(CL100K), "removed"))("a b") == []
    assert native(Split(Regex(CL100K), "contiguous"))("a b") == [(0, 3)]


@pytest.mark.parametrize("run", ["a", "A", " ", "1", "\n", "中", "\u0301", "\n ", "."])
@main_patterns
def test_a_huge_run_is_cut_as_the_reference_cuts_it(native, pattern, run):
    text = run * 50_000 + "!x"
    assert native(ours(pattern))(text) == ours(pattern).split(text) == theirs(pattern)(text)


@pytest.mark.shared
@main_patterns
def test_real_text_is_cut_as_the_reference_cuts_it(native, pattern):
    scan, expected = native(ours(pattern)), theirs(pattern)
    for name in CORPORA:
        for text in corpus(name)[:: len(corpus(name)) // 20]:
            assert scan(text[:3000]) == expected(text[:3000])
