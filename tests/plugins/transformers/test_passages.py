"""Passages lose no text, and a sample of them can be kept out of training."""

from hypothesis import given, settings
from hypothesis import strategies as st

from graft_support import TEXTS
from lexigraft_transformers.calibration.passages import PASSAGE_BYTES, SetAside, cut, sample

LONG = [" ".join(TEXTS[at : at + 30]) for at in range(0, 300, 30)]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([" ", "word ", "漢", "😀", "\n", "é"]), st.integers(1, 200)), max_size=8))
def test_passages_are_short_and_join_up_to_the_text(runs):
    text = "".join(piece * count for piece, count in runs)
    assert "".join(cut(text)) == text
    assert all(0 < len(passage.encode()) <= PASSAGE_BYTES for passage in cut(text))


def test_no_word_is_cut():
    assert [word for passage in cut(LONG[0]) for word in passage.split()] == LONG[0].split()


def test_a_sample_depends_on_the_seed_and_not_on_order_or_repeats():
    assert sample(LONG, 10, 0) == sample(LONG[::-1] * 2, 10, 0) != sample(LONG, 10, 1)
    assert len(set(sample(LONG * 2, 10, 0))) == 10


def test_what_is_set_aside_is_in_no_other_text_and_the_rest_is_all_there():
    aside, rest = SetAside(LONG, 0).sections, list(SetAside(LONG, 0))
    assert len(aside) > 3
    assert not any(passage in text for passage in aside for text in rest)
    assert sorted(" ".join(rest + aside).split()) == sorted(" ".join(LONG).split())
