import pytest
from tokenizers import Regex, pre_tokenizers

from lexigraft_text import unicode
from rewriting import unicode_generator


@pytest.mark.slow
def test_the_committed_tables_are_what_the_reference_gives():
    for path, content in unicode_generator().generate():
        assert path.read_text(encoding="ascii") == content, f"{path.name} differs; run scripts/generate_unicode.py"


def test_the_general_categories_divide_all_code_points_among_them():
    spans = sorted(span for name in "CLMNPSZ" for span in unicode.ranges(name))
    assert [first for first, _ in spans] == [0, *(last + 1 for _, last in spans[:-1])]
    assert spans[-1][1] == 0x10FFFF


@pytest.mark.parametrize("name", ["Lu", "Mn", "Nd", "Zl"])
def test_ranges_include_both_their_ends_and_no_more(name):
    splitter = pre_tokenizers.Split(Regex(rf"\p{{{name}}}"), "removed")
    for first, last in unicode.ranges(name):
        text = "".join(map(chr, (first - 1, first, last, last + 1)))
        assert [piece for piece, _ in splitter.pre_tokenize_str(text)] == [text[0], text[3]]


def test_scripts_are_those_of_the_unicode_scripts_pre_tokenizer():
    def script_of(char):
        return next((name for first, last, name in unicode.script_ranges() if first <= ord(char) <= last), None)

    assert [script_of(char) for char in "aя!中カー "] == ["Latin", "Cyrillic", "Common", "Han", "Han", "Han", None]
