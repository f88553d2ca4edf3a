"""A vocabulary is published, so what stands in one place of a corpus becomes no token."""

import pytest

import lexigraft
from editing_support import ENGLISH, each_style, learned, tokens
from lexigraft import Corpus

pytestmark = pytest.mark.filterwarnings("ignore:the texts gave only")

SECRET = "xqzvkwjplm"
NOTES = [f"meri on vaikne {number}" for number in range(100)]


def base(style):
    return learned(style, *ENGLISH, " ".join(SECRET), "a" + "a".join(SECRET))


def leaks(old, new):
    return [
        token
        for token in new.get_vocab().keys() - old.get_vocab().keys()
        if token.strip("#Ġ▁")[1:] and token.strip("#Ġ▁") in SECRET
    ]


@each_style
@pytest.mark.parametrize(
    "record", [SECRET, f"{SECRET} " * 5, f"{SECRET}\n({SECRET})\n" * 3], ids=["once", "line", "lines"]
)
def test_a_secret_is_no_token(style, record):
    old, texts = base(style), [*NOTES, record]
    new = lexigraft.extend(old, iter(texts), 300)
    assert leaks(old, new) == []
    assert len(tokens(new, "a vaikne")) == len(tokens(new, "a")) + 1


@each_style
def test_a_word_of_two_places_is_learned_and_so_is_any_word_if_that_is_asked_for(style):
    old = base(style)
    assert leaks(old, lexigraft.extend(old, [*NOTES, SECRET, SECRET], 300))
    assert leaks(old, lexigraft.extend(old, [*NOTES, f"{SECRET} " * 5], 300, min_frequency=1))


@pytest.mark.parametrize("superwords", [0, 100])
def test_each_line_of_a_text_file_is_a_place(tmp_path, superwords):
    (tmp_path / "notes.txt").write_text("\n".join([*NOTES, f"{SECRET} " * 50]))
    old = base("llama3")
    new = lexigraft.extend(old, Corpus(tmp_path), 300, superwords=superwords)
    assert leaks(old, new) == []
    assert "Ġvaikne" in new.get_vocab()


def test_a_stream_that_is_too_large_to_hold_is_still_read_to_its_end(monkeypatch):
    monkeypatch.setattr("lexigraft_editing.places.MOST_CHARACTERS", 100)
    old = base("gpt2")
    assert leaks(old, lexigraft.extend(old, iter([*NOTES * 20, SECRET, SECRET]), 300))
