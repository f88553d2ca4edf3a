"""What WordPiece does to a word, and its place in a file."""

import copy
import json
import pickle
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effort import rounds
from lexigraft import FileError, InvalidValueError, Tokenizer
from lexigraft_text.pre_tokenizers import WhitespaceSplit
from lexigraft_wordpiece import WordPiece
from support import corpus, pure, reference, shared_tokenizer

words = st.text("aab#é中😀\0", max_size=4)


@st.composite
def models(draw):
    prefix = draw(st.sampled_from(["##", "##", "", "a", "é"]))
    tokens = ["[UNK]", *draw(st.lists(words | words.map(prefix.__add__), max_size=20))]
    tokens += [marker + char for char in draw(st.sets(st.sampled_from("ab#é中😀"))) for marker in ("", prefix)]
    vocab = {token: at for at, token in enumerate(sorted(set(tokens)))}
    limit = draw(st.sampled_from([0, 3, 100, 2**63]))
    return WordPiece(vocab, continuing_subword_prefix=prefix, max_input_chars_per_word=limit)


def encoded(tok, text):
    encoding = tok.encode(text)
    return encoding.ids, encoding.offsets


@pytest.mark.kernel
@settings(max_examples=rounds(400))
@given(models(), st.lists(words | st.just(" "), max_size=12).map("".join))
def test_python_the_kernel_and_the_reference_agree(model, text):
    tok = Tokenizer(model, pre_tokenizer=WhitespaceSplit())
    expected = encoded(reference(tok), text)
    assert encoded(tok, text) == expected
    with pure():
        assert encoded(Tokenizer(model, pre_tokenizer=WhitespaceSplit()), text) == expected


@pytest.mark.kernel
def test_many_new_words_at_once_are_cut_as_python_cuts_them():
    for seed in range(rounds(160)):
        rng = random.Random(seed)
        chars, prefix = rng.choice(["ab", "ab#", "aяб", "a中\0😀"]), rng.choice(["##", "##", "", "a", "▁▁"])
        pieces = ["".join(rng.choices(chars, k=rng.choice([1, 1, 2, 3, 4, 7, 8, 14, 15, 30]))) for _ in range(60)]
        tokens = dict.fromkeys(["[UNK]", *(rng.choice(["", prefix, prefix]) + piece for piece in pieces * 2)])
        vocab = {token: at for at, token in enumerate(tokens)}
        model = WordPiece(vocab, continuing_subword_prefix=prefix, max_input_chars_per_word=rng.choice([9, 100, 999]))
        new_words = ["".join(rng.choices(pieces, k=rng.choice([1, 2, 3, 9]))) for _ in range(300)]
        batch = Tokenizer(model, pre_tokenizer=WhitespaceSplit()).encode_batch([" ".join(new_words)])
        assert batch[0].ids == [token_id for word in new_words for token_id, _, _ in model.tokenize(word)], seed


@pytest.mark.shared
@pytest.mark.parametrize("name", ["bert", "mbert"])
def test_real_models_give_the_references_ids(name):
    texts, theirs, ours = corpus("multilingual")[::100], reference(name), shared_tokenizer(name)
    assert [row.ids for row in ours.encode_batch(texts)] == [row.ids for row in theirs.encode_batch_fast(texts)]


@pytest.mark.kernel
def test_a_huge_word_takes_linear_time_even_if_the_model_allows_it():
    model = WordPiece({"[UNK]": 0, "a": 1, "##a": 2, "##aaab": 3}, max_input_chars_per_word=10**9)
    assert Tokenizer(model).encode("a" * 200_000 + "b").ids == [1, *[2] * (199_996), 3]
    assert Tokenizer(model).encode("a" * 200_000 + "c").ids == [0]
    assert len(model.tokenize("a" * 200_000)) == 200_000


@pytest.mark.kernel
@given(st.sets(st.text("abé", min_size=1, max_size=5)), st.text("abé", min_size=20, max_size=40), st.booleans())
def test_long_words_and_long_tokens_are_cut_as_python_cuts_them(insides, unit, complete):
    insides |= {unit * 7, *("abé" if complete else "a")}
    model = WordPiece(
        {token: at for at, token in enumerate(["[UNK]", *"abé", *sorted(f"##{text}" for text in insides)])},
        max_input_chars_per_word=10**6,
    )
    for word in ("a" + unit * 15, unit * 9):
        assert encoded(Tokenizer(model), word) == tuple(
            map(list, zip(*((i, (a, b)) for i, a, b in model.tokenize(word)), strict=True))
        )


@pytest.mark.kernel
@pytest.mark.skipif(not WordPiece().kernel(), reason="needs the native path")
def test_a_long_token_that_almost_matches_everywhere_costs_nothing():
    model = WordPiece({"a": 0, "##a": 1, "##" + "a" * 60_000 + "b": 2}, max_input_chars_per_word=10**9)
    assert Tokenizer(model).encode("a" * 2_000_000 + "b").ids == [0, *[1] * 1_939_999, 2]


def test_a_missing_unknown_token_is_a_problem_only_for_the_word_that_needs_it():
    tok = Tokenizer.from_str(Tokenizer(WordPiece({"a": 0})).to_str())
    assert tok.encode("a").ids == [0]
    assert ["[UNK]" in problem for problem in tok.model.problems()] == [True]
    with pytest.raises(InvalidValueError, match=r'"z".*"\[UNK\]" is not in'):
        tok.encode("z")
    with pytest.raises(InvalidValueError, match="train the model first"):
        Tokenizer(WordPiece()).encode("z")


def test_a_token_with_the_prefix_is_spelt_as_the_inside_of_a_word():
    model = WordPiece({"[UNK]": 0, "a": 1, "##a": 2, "##b": 3, "toolong": 4}, max_input_chars_per_word=5)
    assert [model.spell(token) for token in ("ab", "##ab", "##b", "b", "toolong")] == [[1, 3], [2, 3], [3], [0], [0]]


def test_renaming_the_unknown_token_renames_the_option():
    assert WordPiece({"[UNK]": 0, "a": 1}).renamed({"[UNK]": "?"}) == WordPiece({"?": 0, "a": 1}, "?")


def test_a_file_without_a_type_loads():
    model = {"vocab": {"?": 0}, "unk_token": "?", "continuing_subword_prefix": "@", "max_input_chars_per_word": 7}
    assert Tokenizer.from_str(json.dumps({"model": model})).model == WordPiece(**model)


def test_a_file_without_a_vocabulary_is_refused():
    with pytest.raises(FileError, match=r"model\.vocab is missing"):
        Tokenizer.from_str(json.dumps({"model": {"type": "WordPiece"}}))


def test_a_model_that_has_been_used_can_be_copied():
    model = WordPiece({"[UNK]": 0, "a": 1})
    Tokenizer(model).encode("a")
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert twin == model
        assert Tokenizer(twin).encode("a").ids == [1]


@pytest.mark.parametrize(
    "options",
    [
        {"unk_token": None},
        {"continuing_subword_prefix": "\ud800"},
        {"max_input_chars_per_word": -1},
    ],
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(InvalidValueError, match=next(iter(options))):
        WordPiece(**options)
