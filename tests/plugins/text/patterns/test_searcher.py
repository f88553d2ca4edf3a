"""The native searcher finds what the Python definition finds, for any pattern."""

import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effort import rounds
from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import limits
from lexigraft_bpe import BPE
from lexigraft_text import decoders, normalizers
from lexigraft_text.pre_tokenizers import Regex, Split
from lexigraft_text.pre_tokenizers.behavior import SAVED_NAMES
from lexigraft_text.pre_tokenizers.kernels import pattern_kernel
from support import pure

pytestmark = pytest.mark.kernel

ATOMS = [*"aab .", r"\s", r"\S", r"\p{L}", r"\d", "[^a]", "[ab]", r"\n", "é", "[中😀]"]
ANCHORS = ["^", "$", r"\b", r"\B", r"\A", r"\z", r"\Z", r"(?!\S)", "(?<=a)", "(?<!b)", "(?=a)", r"\R", ""]
QUANTIFIERS = ["?", "*", "+", "??", "*?", "+?", "?+", "*+", "++", "{2}", "{1,2}", "{2,}", "{,3}?", "{3,1}", "{1,900}"]
GROUPS = ["(?:", "(?:", "(?:", "(?=", "(?!", "(?<=", "(?<!", "(?>"]


def random_pattern(generator, depth=3):
    """A pattern that is not refused."""
    while True:
        with suppress(InvalidValueError):
            return Regex(any_pattern(generator, depth)).pattern


def any_pattern(generator, depth):
    match generator.randrange(7 if depth else 3):
        case 0 | 1:
            return generator.choice(ATOMS) + generator.choice(["", generator.choice(QUANTIFIERS)])
        case 2:
            return generator.choice(generator.choice([ATOMS, ANCHORS]))
        case 3 | 4:
            return "".join(any_pattern(generator, depth - 1) for _ in range(generator.randint(2, 3)))
        case 5:
            return "(?:{})".format("|".join(any_pattern(generator, depth - 1) for _ in range(generator.randint(2, 3))))
    opening = generator.choice(GROUPS)
    return f"{opening}{any_pattern(generator, depth - 1)})" + generator.choice(QUANTIFIERS) * (opening == "(?:")


def random_text(generator, lengths=(1, 1, 1, 2, 3)):
    parts = generator.sample("aab  1\n\ré中😀", generator.randint(2, 6))
    return "".join(part * generator.choice(lengths) for part in generator.choices(parts, k=generator.randint(1, 10)))


class General(Split):
    """A Split that uses the general searcher even where a faster kernel could serve."""

    def kernel(self):
        return pattern_kernel(self.pattern, self.behavior, self.invert)


generators = st.integers(0, 1 << 32).map(random.Random)


@settings(max_examples=rounds(400))
@given(generators, st.sampled_from(list(SAVED_NAMES)), st.booleans())
def test_random_patterns_cut_alike(native, generator, behavior, invert):
    step = General(Regex(random_pattern(generator)), behavior, invert)
    split = native(step)
    for _ in range(8):
        text = random_text(generator)
        assert split(text) == step.split(text), (step, text)


@settings(max_examples=rounds(40))
@given(generators)
def test_a_long_list_of_words_keeps_its_order_of_preference(native, generator):
    words = ["".join(generator.choices("aaaabbb 1é中😀cdef", k=generator.randint(1, 4))) for _ in range(80)]
    words.insert(generator.randrange(80), generator.choice(["[ab]b", "a+", "", "b(?!a)"]))
    step = General(Regex(f"(?:{'|'.join(words)}){generator.choice(['', 'b', '+'])}"), "isolated")
    text = "".join(generator.choices([*words, "b"], k=40))
    assert native(step)(text) == step.split(text)


@settings(max_examples=rounds(60))
@given(generators, st.sampled_from([r"\1", r"(?i:\1)+", r"(?<=\1.)", r"\1|\Ga"]))
def test_back_references_match_alike(native, generator, ending):
    step = General(Regex(f"(a?.{random_pattern(generator, 1)}){random_pattern(generator, 0)}{ending}"), "isolated")
    split = native(step)
    for _ in range(8):
        text = random_text(generator) + "éÉaAkK\u212a"
        assert split(text) == step.split(text), (step, text)


@pytest.mark.parametrize("behavior", SAVED_NAMES)
@pytest.mark.parametrize("literal", ["", "aa", "a é"])
def test_a_string_cuts_alike(native, literal, behavior):
    for invert in (False, True):
        step = Split(literal, behavior, invert)
        for text in ("aaaaa", "b", "a éa é.aa é"):
            assert native(step)(text) == step.split(text)


def test_a_kernel_that_calls_itself_local_cuts_the_parts_of_a_text_as_it_cuts_the_whole(native):
    generator, local = random.Random(0), 0
    for _ in range(300):
        pattern = generator.choice(["", r"\s+(?!\S)|\s|"]) + random_pattern(generator, 2)
        step = General(Regex(pattern), generator.choice(["isolated", "removed"]), generator.random() < 0.5)
        split = native(step)
        local += split.is_local
        for _ in range(10 * split.is_local):
            left, right = (
                random_text(generator) + generator.choice("ab1é"),
                generator.choice("ab1é") + random_text(generator),
            )
            for one, other in ((left, " " + right), (left + "\n", right)):
                moved = [(start + len(one), end + len(one)) for start, end in split(other)]
                assert split(one + other) == split(one) + moved, (step, one, other)
    assert local > 20


@pytest.mark.parametrize(
    ("pattern", "makes_words"), [(r"\s?\p{L}+", True), (r" ?[a-z]+", False), (r"\p{N}{1,3}| +(?!\S)", False)]
)
def test_the_word_cache_goes_behind_a_pattern_that_cuts_words_in_any_script(native, pattern, makes_words):
    assert native(Split(Regex(pattern), "isolated")).makes_words == makes_words


CHARACTERS = BPE({c: i for i, c in enumerate("ab 1\n\ré中😀_")}, [])


@settings(max_examples=rounds(150))
@given(generators, st.sampled_from(["", "_", "中_"]))
def test_random_patterns_replace_alike(generator, content):
    pattern, texts = Regex(random_pattern(generator, 2)), [random_text(generator) for _ in range(4)]

    def results():
        replacers = {"normalizer": normalizers.Replace(pattern, content), "decoder": decoders.Replace(pattern, content)}
        tokenizer = Tokenizer(CHARACTERS, **replacers).with_tokens(["b a\n", "é1é"])
        encodings = [tokenizer.encode(text) for text in texts]
        decoded = tokenizer.decode(list(range(12)))
        return [(encoding.ids, encoding.offsets) for encoding in encodings], decoded, tokenizer.explain()

    with pure():
        expected = results()
    *found, explanation = results()
    assert found == list(expected[:2]), pattern
    assert "python" not in explanation


@pytest.mark.parametrize(
    ("pattern", "run", "pieces"),
    [
        (r"a+b", "a", 1),
        (r"(?:aaa)+b|a", "a", 300_000),
        (r"\s*[\r\n]+|\s", " ", 300_000),
        (r"\d{1,3}(?=(?:\d{3})*\b)", "1", 100_000),
        (r"(?=(\d{3})+(?!\d))", "1", 100_000),
        (r"\d{1,510}(?=(?>\d{510})*(?:\D|$))|\G\d{510}", "1", 589),
        (r"(?<=\d+x)\d", "1", 1),
        (r"(?<!bb)(?:a|aa)+b", "a", 1),
        (r"a*(?>b|bc)", "a", 1),
    ],
)
def test_a_huge_word_stays_within_the_kernels_linear_allowance(native, pattern, run, pieces):
    assert len(native(Split(Regex(pattern), "isolated"))(run * 300_000)) == pieces


@pytest.mark.parametrize(
    "pattern",
    [r"[ab]*a[ab]{20}c|b", "|".join(f"{chr(0x4E00 + n)}b" for n in range(4200)) + "|ab"],
    ids=["states", "classes"],
)
def test_a_pattern_too_large_for_the_automaton_still_matches(native, pattern):
    generator, step = random.Random(0), Split(Regex(pattern), "isolated")
    text = "".join(generator.choices("abc丁", [20, 20, 1, 1], k=500))
    assert native(step)(text) == step.split(text)


def test_a_runaway_pattern_is_stopped_on_the_native_path_too(monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.05)
    tokenizer = Tokenizer(CHARACTERS, pre_tokenizer=Split(Regex(r"(a|aa)+\1b$"), "isolated"))
    with pytest.raises(InvalidValueError, match=r"\(a\|aa\).* timed out"):
        tokenizer.encode("a" * 80 + "b1")


@pytest.mark.parametrize("run", [" ", "  ", " \n", "\n ", "\t", " \u3000", "\xa0 ", " —"])
def test_white_space_is_squeezed_wherever_a_block_ends(run):
    normalizer = normalizers.Replace(Regex(r"\s+"), " ")
    tokenizer = Tokenizer(CHARACTERS, normalizer=normalizer)
    for before in range(58, 68):
        text = "a" * before + run + "b a" + run
        assert tokenizer.encode(text).tokens == list(normalizer.normalize(text).replace("—", ""))
