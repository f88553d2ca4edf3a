"""Each normalizer against the reference, and each kernel against its definition."""

import json
import random
from base64 import b64decode
from functools import cache
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexigraft_text import normalizers, unicode
from lexigraft_text.patterns import Regex
from rewriting import assert_kernel_agrees, charsmap, reference_with, run_kernel, sources
from support import CORPORA, FRAGMENTS, awkward_text, corpus, tokenizer_path

# Marks of several classes, some of which BERT keeps; what composes; and every kind of character in a cluster.
MARKS = "\u0300\u0301\u0302\u0308\u0316\u0323\u0327\u0334\u0344\u0345\u034f\u0f71\u0f73\u1b44\u302e\U0001d165\U0001d16d"
BASES = "aAeo<\x00\x01 \xa8ÅậΑᾳཀ\u212b\u2000\uf900\U0001d15f\u09c7\u09be\u0dd9\u0dcf\u0dca\u304b\u3099\uff76\uff9e"
CLUSTERS = (
    "\r\n©\u200d\u200c\u0600\u0d4e\u1100\u1161\u11a7\u11a8가각\u3131\u314f\u0915\u094d\u093c\u093e😀🇪\u20d0\u0301a"
)
RULES = {
    "a": "x",
    "b\u0301": "ḃ",
    "e\u0301\u0323": "",
    "A": "BC",
    "B": "a",
    "\r": "",
    "\n": " ",
    "\x10": "",
    "ﬁ": "fi",
    **{char: f"<{ord(char):x}>" for char in "©\u0600\u0d4e\u1100\u1161\u11a8가각\u0915\u0301\u20d0\u200d😀"},
}
REPLACEMENTS = [
    *(
        (" ", "▁"),
        (" ", ""),
        ("a", "😀"),
        ("a", "a"),
        ("\n", "<br/>"),
        ("▁", " "),
        ("ab", "X"),
        ("aa", "b"),
        ("the", ""),
    ),
    *(("  ", " "), ("a" * 33, "long"), (".", r"\1")),
    *((Regex(" {2,}"), " "), (Regex(" {2,}"), "▁"), (Regex(r"\s+"), " "), (Regex(r"\s{2,}"), ""), (Regex(r"\n+"), "¶")),
    *((Regex("中{2,}"), "é"), (Regex(r"\.+"), "."), (Regex("a{3,}"), "aa")),
]
WHOLE = ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel", "BertNormalizer"]
CASES = {
    **{name: getattr(normalizers, name)() for name in WHOLE},
    **{f"Bert{flags}": normalizers.BertNormalizer(*flags) for flags in product((False, True), repeat=4)},
    **{f"Strip{flags}": normalizers.Strip(*flags) for flags in product((False, True), repeat=2)},
    **{f"Replace{pair}": normalizers.Replace(*pair) for pair in REPLACEMENTS},
    "Prepend": normalizers.Prepend("▁a"),
    "Precompiled": normalizers.Precompiled(charsmap(RULES)),
}
REAL = pytest.param("xlmr", marks=pytest.mark.shared)
every_case = pytest.mark.parametrize("name", [*CASES, REAL])


@cache
def case(name):
    if name in CASES:
        return CASES[name]
    return normalizers.Precompiled(
        b64decode(json.loads(tokenizer_path(name).read_bytes())["normalizer"]["precompiled_charsmap"])
    )


@cache
def reference_of(name):
    return reference_with(case(name))


@cache
def kernel_of(name):
    capsule = case(name).kernel()
    assert capsule is not None
    return capsule


@cache
def tangled_texts():
    """Short texts dense with characters that interact, and long ones that cross the kernels' blocks."""
    generator = random.Random(3)
    pools = [MARKS + BASES, CLUSTERS, [*FRAGMENTS, "a" * 20, "中中", "...", "plain text "]]
    sizes = [*range(1, 9)] * 25 + [40, 80, 300]
    return ["".join(generator.choices(pool, k=size)) for pool in pools for size in sizes]


@every_case
def test_text_is_the_references(name):
    for text in tangled_texts():
        assert case(name).normalize(text) == reference_of(name).normalizer.normalize_str(text), ascii(text)


@pytest.mark.kernel
@every_case
def test_kernel_gives_the_same_text_and_offsets(name):
    for text in tangled_texts():
        assert_kernel_agrees(case(name), kernel_of(name), text)


@pytest.mark.kernel
@given(st.lists(awkward_text, min_size=1, max_size=4).map("".join).filter(bool))
def test_definition_kernel_and_reference_agree_on_awkward_text(text):
    for name, normalizer in CASES.items():
        assert normalizer.normalize(text) == reference_of(name).normalizer.normalize_str(text), name
        assert_kernel_agrees(normalizer, kernel_of(name), text)


@every_case
def test_offsets_are_the_references_where_it_has_them_right(name):
    # Nothing in this text is composed, reordered or replaced together with a neighbour.
    normalizer, text = case(name), " The İ ﬁ²\tÉé 中 한\u200b.\n"
    assert sources(text, normalizer.edits(text)) == reference_of(name).encode(text).offsets


@pytest.mark.parametrize("name", [name for name in CASES if name != "Precompiled"])
def test_offsets_cover_the_references(name):
    normalizer = case(name)
    for text in tangled_texts():
        # The reference keeps spans in place while it sorts marks, so those of a sorted run are not comparable.
        if name.startswith(("NF", "Bert")) and set(text) & set(MARKS + CLUSTERS[:-1]):
            continue
        ours, theirs = sources(text, normalizer.edits(text)), reference_of(name).encode(text).offsets
        assert all(a <= c and d <= b for (a, b), (c, d) in zip(ours, theirs, strict=True)), ascii(text)


@pytest.mark.parametrize(
    "pattern", ["", Regex("b*"), Regex(r"\b"), Regex("$"), Regex("(?=a)"), Regex("a+?"), Regex(r"\d+")]
)
def test_general_patterns_give_the_references_text_and_offsets(pattern):
    normalizer, text = normalizers.Replace(pattern, "<>"), "cab 1\naé"
    reference = reference_with(normalizer)
    assert normalizer.normalize(text) == reference.normalizer.normalize_str(text)
    assert sources(text, normalizer.edits(text)) == reference.encode(text).offsets


@cache
def code_points():
    return [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*WHOLE, REAL])
def test_every_code_point_alone_and_between_letters(name):
    normalizer, reference = case(name), reference_of(name).normalizer
    capsule = normalizer.kernel()
    unused = unicode.ranges("Cn") + unicode.ranges("Co")
    for start in range(0, len(code_points()), 4096):
        chars = code_points()[start : start + 4096]
        text = "\n".join(["", *chars, "a"]) + "a".join([*chars, ""])
        expected = reference.normalize_str(text)
        assert capsule is None or run_kernel(capsule, text, with_edits=False)[0] == expected
        # The definition takes its time, so it is spared the context in blocks where nothing is assigned.
        if any(first <= ord(chars[0]) and ord(chars[-1]) <= last for first, last in unused):
            text = "".join(chars)
            expected = reference.normalize_str(text)
        assert normalizer.normalize(text) == expected


@pytest.mark.slow
@pytest.mark.kernel
@pytest.mark.parametrize("name", ["NFC", "NFKC", "NFKD", "BertNormalizer"])
def test_every_mark_and_composite_in_the_company_of_marks(name):
    tables = ("combining_class", "canonical", "compatible")
    chars = sorted({char for table in tables for char in unicode.mapping(table)})
    text = "".join(f"a\u0301{char}\u0323 {char}\U0001d16d{char}\u1b44 {char}{char} " for char in chars)
    assert case(name).normalize(text) == reference_of(name).normalizer.normalize_str(text)
    assert_kernel_agrees(case(name), kernel_of(name), text)


@pytest.mark.slow
@pytest.mark.kernel
def test_clusters_end_where_the_references_do():
    texts = ("".join(chars) for chars in product(CLUSTERS, repeat=3))
    text = "".join(f"{three}\u0301\x01\u0915{three}\u0301\x01" for three in texts)
    assert case("Precompiled").normalize(text) == reference_of("Precompiled").normalizer.normalize_str(text)
    assert_kernel_agrees(case("Precompiled"), kernel_of("Precompiled"), text)


@pytest.mark.shared
@pytest.mark.kernel
@pytest.mark.parametrize("name", [*WHOLE, "xlmr"])
def test_kernel_gives_the_references_text_on_real_documents(name):
    text = "".join(document[:1000] for source in CORPORA for document in corpus(source)[::40])
    assert run_kernel(kernel_of(name), text, with_edits=False)[0] == reference_of(name).normalizer.normalize_str(text)


@pytest.mark.slow
@pytest.mark.kernel
@pytest.mark.parametrize(
    ("name", "marks"),
    [
        ("NFC", "\u0301\u0323"),
        ("NFD", "\u0344\u0323"),
        ("BertNormalizer", "\U0001d16d\x01\U0001d165"),
        ("Precompiled", "\u094d\u0915"),
        ("Precompiled", "\u0301\u200d"),
    ],
)
def test_a_huge_run_of_marks_takes_no_quadratic_time(name, marks):
    text = "a" + marks * 100_000
    expected = reference_of(name).normalizer.normalize_str(text)
    assert run_kernel(kernel_of(name), text)[0] == case(name).normalize(text) == expected
