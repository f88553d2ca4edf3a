"""A vocabulary is published, so what stands in one place of a corpus becomes no token."""

from itertools import permutations

import pytest

import lexigraft
from editing_support import ENGLISH, each_style, learned, tokens
from lexigraft import Corpus
from lexigraft.plugin import WordCounter
from support import pure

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


@each_style
@pytest.mark.parametrize("line", [",".join([SECRET] * 9), f"{SECRET},{SECRET} {SECRET}"], ids=["one", "two"])
def test_a_secret_that_starts_a_line_is_no_token(style, line):
    old = base(style)
    assert leaks(old, lexigraft.extend(old, ["\n".join([*NOTES, line, *NOTES])], 300)) == []


@each_style
def test_a_secret_within_many_words_of_one_place_is_no_token(style):
    old = base(style)
    record = " ".join(before + SECRET + after for before in "aeos" for after in "aeos")
    assert leaks(old, lexigraft.extend(old, [*NOTES, record], 300)) == []


@each_style
def test_what_two_words_of_two_places_share_is_learned(style):
    old = base(style)
    assert leaks(old, lexigraft.extend(old, [*NOTES, f"{SECRET}a", f"{SECRET}e"], 300))


@pytest.mark.parametrize("style", ["llama2", "bert", "sentencepiece"])
def test_a_character_of_one_place_is_no_token(style):
    new = lexigraft.extend(base(style), [*NOTES, "秘" * 9, "海海", "海海"], 300).get_vocab()
    assert ("秘" in new, "海" in new) == (False, True)


def test_secrets_do_not_crowd_out_unigrams_other_candidates(monkeypatch):
    monkeypatch.setattr("lexigraft_unigram.fitting.MIN_SEEDS", 1)
    monkeypatch.setattr("lexigraft_unigram.extension.BYTE_LOOKALIKES", frozenset())
    keys = ["".join(letters) for letters in permutations(SECRET, 3)]
    old = base("sentencepiece")
    with_keys = [*"aeosaeosae", " ".join(keys * 6), "vaikne", "vaikne", "vaikne"]
    assert len(tokens(lexigraft.extend(old, with_keys, 1), "vaikne")) == 1


@pytest.mark.kernel
@each_style
def test_both_paths_heed_places_alike(style):
    texts = [*NOTES[:20], f"{SECRET} " * 5, "秘秘秘", "xqza", "xqze"]
    with pure():
        expected = lexigraft.extend(base(style).replace(), texts, 30).to_str()
    assert lexigraft.extend(base(style), texts, 30).to_str() == expected


@pytest.mark.kernel
@each_style
def test_both_paths_say_where_each_word_stands(style, monkeypatch):
    monkeypatch.setenv("LEXIGRAFT_THREADS", "2")
    places = ["sun set", "", "sea sea", "set", *(f"{'moon ' * 400}{n}" for n in range(40))]

    def where():
        tokenizer = base(style).replace()
        words = lexigraft.count_words(tokenizer, [*places, "zzz"])
        return dict(zip(words.packed.words(), WordCounter(tokenizer).places_of(words, places), strict=True))

    with pure():
        expected = where()
    assert where() == expected
    if style == "bert":
        assert [expected[word] for word in ["zzz", "set", "moon", "sun", "sea"]] == [0, 1, 1, 2, 4]


def test_a_stream_that_is_too_large_to_hold_is_still_read_to_its_end(monkeypatch):
    monkeypatch.setattr("lexigraft_editing.places.MOST_CHARACTERS", 100)
    old = base("gpt2")
    assert leaks(old, lexigraft.extend(old, iter([*NOTES * 20, SECRET, SECRET]), 300))
