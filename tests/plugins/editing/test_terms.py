"""A term is one token with its space, and the text comes back here and in the reference; or it is named."""

import pytest

import lexigraft
from editing_support import ENGLISH, learned
from lexigraft import LexigraftWarning
from lexigraft_editing import add_terms
from support import SHARED, reference

PHRASE, ACCENTED, HAN = "heart attack", "Guillain-Barré", "心肌梗死"
TERMS = ["thrombectomy", "naïveté", PHRASE, ACCENTED, HAN, "инфаркт миокарда", "X-ray"]
PHRASES = (PHRASE, "инфаркт миокарда")


def assert_terms_work(old, left_out, after_a_space):
    reports = []
    new = add_terms(old, TERMS, report=reports.append)
    theirs, [report] = reference(new), reports
    assert (report.left_out, report.after_a_space) == (left_out, after_a_space)
    assert old.get_vocab().items() <= new.get_vocab().items()
    for term in set(TERMS).difference(left_out):
        for frame in ("the {}, she", "{} sells", *["sea{}sea"] * (term == HAN)):
            text, start = frame.format(term), frame.index("{")
            encoding = theirs.encode(text, add_special_tokens=False)
            assert new.encode(text, add_special_tokens=False).ids == encoding.ids
            if old.spelling.space:
                assert theirs.decode(encoding.ids) == new.decode(encoding.ids) == text
            spans = [(a, b) for a, b in encoding.offsets if a < start + len(term) and b > start - (" {" in frame)]
            assert len(spans) == 1 or (start == 0 and term in after_a_space)


@pytest.mark.parametrize(
    ("style", "left_out", "after_a_space"),
    [("gpt2", (), (ACCENTED,)), ("llama3", (), (ACCENTED,)), ("bert", (), ()), ("sentencepiece", PHRASES, ())],
)
def test_a_term_is_one_token_and_decodes(style, left_out, after_a_space):
    assert_terms_work(learned(style, *ENGLISH), left_out, after_a_space)


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "left_out", "after_a_space"), [("qwen", (), (ACCENTED,)), ("mistral", (), ()), ("t5", PHRASES, ())]
)
def test_so_it_is_in_published_tokenizers(name, left_out, after_a_space):
    assert_terms_work(lexigraft.load(SHARED / "tokenizers" / f"{name}.json"), left_out, after_a_space)


def test_a_term_that_is_left_out_is_named_and_leaves_nothing_behind():
    old = learned("sentencepiece", *ENGLISH)
    with pytest.warns(LexigraftWarning, match='left out: "sea shore"'):
        assert add_terms(old, ["sea shore"]) == old
