"""Patterns mean here what they mean to Oniguruma, or are refused."""

import pickle
import subprocess
import sys

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from lexigraft import InvalidValueError
from lexigraft.plugin import limits
from lexigraft_text.patterns import Regex, find_spans
from support import awkward_text

DIALECT = r"""
    ^ $ \A \z \Z \Ga \b \B ^a|b$ \s+$ . (?m). \N \O \R \h+ \H \s \S \d \D \w+ \W [\w] [^\w] [\W\d]
    a{2} a{2}? a{,2} a{1,2}+ a{1,2}?b a{2,1}a a{,} a{x} a++a a*+ a?+a a** a+?+ (a|ab)+ (?>a|ab)b a*? |a (?:) a|
    (?i)ss (?i)ß (?i)[ß] (?i)k (?i)i (?i)İ (?i)σ (?i)ǆ (?i)[^a] (?i)[[^a]] (?i)\p{Lu} (?i)[\p{Lu}] a(?i)b|s (?i:a(?-i)b)
    (?<=a|bb). (?<![a-z]+)\d (?<=^a)b (.)\1 (?i)(a)\1 (?<x>\w)\k<x> (?<x>a)b (?#c)a a(?#c)+
    [[:alpha:]] [[:^alpha:]] [[:punct:]] \p{Punct} [[:space:][:digit:]] [:alpha:] [a-z&&[^b]] [^a-z&&b-c] [a&&] [[ab]s]
    []a] [^]a] [a-] [-a] [a-c-e] [\b] [a\-z] [a||b] [a~~b] [+--] [\x00-\x1f] [\u4e00-\u9fa5] [\x{1F600}-\x{1F64F}]
    \xc3\xa9 \x41 \101 \0 \o{141} \cJ \e \v \pL \Qa\E \< \p{^L} \P{^L} \p{Han} \p{Lowercase_Letter} \p{InBasicLatin}
    [\x7f-\x9f] [\x00-\xff] [^\xa0] [\x80-é] [é-\xff] [\200-\377a] \p{Diacritic} \p{STerm} \p{Gr_Base} \p{ASCII}
    (?i)s(?:s) (?i)ss{1} (?i)(?<=ss). (?i)(?<=ß). (a|$)+ ^.*b (?<=a).*b (?<=\ba). (?:a*|b)+ (?<=^|\s)a
"""
SPACED = ["(?x) a + # comment\n b", "(?x)[ ]", r"(?x)a\ b"]
REAL = {
    "bloom": r" ?[^(\s|[.,!?…。，、।۔،])]+",
    "clip": r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+",
    "falcon": "[0-9][0-9][0-9]",
    "digits from the right": r"\d{1,3}(?=(?:\d{3})*\b)",
    "deepseek": r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "deepseek punctuation": r"\s?[!-/:-~！-／：-～‘-‟　-。]+",
    "kimi": r"[\p{Han}]+|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*"
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|\p{N}{1,3}|\s+(?!\S)|\s+",
    "digits from the right, in blocks": r"\p{Nd}{1,510}(?=(?>\p{Nd}{510})*(?:\P{Nd}|$))|\G\p{Nd}{510}",
    "viking": r"(?i:'s|'t)| ?[^\s\p{L}\p{N}]+[\r\n]*|[^\S\r\n]*[\n\r]*|[^\S\r\n]+",
}
SAMPLE = "ab aab aaab AB aA ss ß ẞ ſS Kk\u212a iIİı σςΣ ǅ a{,} a{x} pL QaE<\n\nb\r\n"
SAMPLE += "bb1 1234567 ²é,-]|~:$€ 中、😀\0\b\v\x1b\x85\n"


def marked(pattern, text):
    parts, done = [], 0
    for start, end in find_spans(pattern, text):
        parts.append(text[done:start])
        done = end
    return "‹›".join([*parts, text[done:]])


def marked_by_reference(pattern, text):
    return tokenizers.normalizers.Replace(tokenizers.Regex(pattern), "‹›").normalize_str(text)


@pytest.mark.parametrize("pattern", [*DIALECT.split(), *SPACED, *REAL.values()])
def test_the_dialect_is_onigurumas(pattern):
    assert marked(Regex(pattern), SAMPLE) == marked_by_reference(pattern, SAMPLE)


@given(st.sampled_from(list(REAL.values())), awkward_text)
def test_the_patterns_of_real_tokenizers(pattern, text):
    assert marked(Regex(pattern), text) == marked_by_reference(pattern, text)


@pytest.mark.slow
@pytest.mark.parametrize(
    "members",
    [
        *(r"\w", r"[\w]", r"\p{Han}", r"\p{Latin}", r"\p{Hiragana}", r"\p{Arabic}", r"\p{Emoji}", r"(?i)[\p{Lu}]"),
        r"\p{Extended_Pictographic}",
        *(f"[[:{name}:]]" for name in ("alnum", "alpha", "blank", "graph", "lower", "print", "punct", "upper")),
    ],
)
def test_a_class_has_the_references_version_of_unicode(members):
    text = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200)]))
    missed = set(marked(Regex(members + "+"), text)) ^ set(marked_by_reference(members + "+", text))
    assert not sorted(map(ord, missed))


@pytest.mark.parametrize(
    ("literal", "spans"), [("aa", [(0, 2)]), ("", [(0, 0), (1, 1), (2, 2), (3, 3)]), (".", []), ("aaaa", [])]
)
def test_a_string_is_literal(literal, spans):
    assert list(find_spans(literal, "aaa")) == spans


@pytest.mark.parametrize(
    "pattern",
    [
        *("(", "a)", "[a", "[]", "*", "{1}", "\\", "[z-a]", r"[\w-a]", r"[a-\d]", r"\p{Nope}", r"\p{L", r"\p{sc=Han}"),
        *("[[:nope:]]", r"\xe9", r"\u12", "(?s).", "(?P<x>a)", r"\1", r"(?<x>a)\1", "a{100001}", "(?"),
        *(r"\b?", "(?:a|$)+", "(?=a)*", "(?<=a(?=b))", r"(?<=a\z)", "(?<=(?<!a)b)", "(?<!(a))", "(?<=a*b*)"),
    ],
)
def test_what_the_reference_refuses_is_refused(pattern):
    with pytest.raises(Exception, match="Oniguruma"):
        tokenizers.Regex(pattern)
    with pytest.raises(InvalidValueError, match=r"the pattern .*near character"):
        Regex(pattern)


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        (r"a\Kb", r"\\K"),
        (r"\X", "text segment"),
        (r"(a)\g<1>", "call"),
        ("(?~a)", "absent"),
        ("(?W)a", r"\(\?W"),
        (r"\Ga*", r"\\G"),
        (r"\p{Other_Math}", "Other_Math"),
        (r"(?<=\R)b", r"\\R in a look-behind"),
        ("(?<=(?>a|ab))c", "an atomic group in a look-behind"),
        ("(?<!a++)a", "a possessive repeat in a look-behind"),
        (r"(?<=(a+))\1", "a reference to a group in a look-behind"),
        (r"(?<=(\b)+)", "a look-behind that can match nothing"),
        ("(?<!(?<!))", "a negative look-behind that can match nothing"),
        (r"\b\O*", "an assertion .* before a leading"),
        ("(?=b).*a", "an assertion .* before a leading"),
        ("(b|^){2}", "a counted repeat of something that can match nothing"),
        ("(?:ab){1}?", "a repeat of"),
    ],
)
def test_what_we_cannot_run_is_refused_by_name(pattern, name):
    with pytest.raises(InvalidValueError, match=f"{name}.* is not supported"):
        Regex(pattern)


@pytest.mark.parametrize(
    "pattern",
    [
        "((a{1000}){1000}){1000}",
        "(" * 10_000,
        "[" * 10_000,
        "a" + "{1}" * 10_000,
        "a" * 200_000,
        r"(a)\1\p{L}{49000}",
        r"\W" * 2000,
    ],
    ids=["repeats", "groups", "classes", "quantifiers", "length", "repeated ranges", "ranges"],
)
def test_a_pattern_too_large_to_compile_is_refused(pattern):
    with pytest.raises(InvalidValueError, match="which is the limit"):
        Regex(pattern)


@pytest.mark.parametrize("pattern", [None, b"a", "a\ud800"])
def test_a_pattern_must_be_text(pattern):
    with pytest.raises(InvalidValueError, match=r"takes a string|surrogate at position 1"):
        Regex(pattern)


@pytest.mark.parametrize("pattern", ["(a|aa)+b$", "(?:(a|aa)+b$)?"])
def test_endless_backtracking_times_out_and_names_the_pattern(monkeypatch, pattern):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.05)
    with pytest.raises(InvalidValueError, match=r"\(a\|aa\).* timed out"):
        list(find_spans(Regex(pattern), "a" * 80 + "b!"))


def test_a_long_text_gets_more_time(monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0)
    assert len(list(find_spans(Regex(r"\w+ ?"), "word " * 100_000))) == 100_000


def test_a_pattern_pickles_without_what_it_compiled():
    pattern = Regex(r"\p{L}+")
    assert len(pickle.dumps(pattern)) < 200
    assert list(find_spans(pickle.loads(pickle.dumps(pattern)), "a é")) == [(0, 1), (2, 3)]


def test_a_scanned_pattern_does_not_import_regex():
    code = "import sys; from lexigraft_text.pre_tokenizers import ByteLevel; ByteLevel().steps()[1].kernel(); "
    subprocess.run([sys.executable, "-c", code + "assert 'regex' not in sys.modules"], check=True)


def test_a_negated_range_of_bytes_is_refused_with_the_right_spelling():
    with pytest.raises(InvalidValueError, match=r"for U\+00FF write \\x\{FF\}"):
        Regex(r"[^\x00-\xff]")
