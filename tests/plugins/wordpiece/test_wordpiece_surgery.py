"""Extending, folding and pruning WordPiece."""

import string
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lexigraft
from effort import rounds
from lexigraft import InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import Extension
from lexigraft_text.pre_tokenizers import WhitespaceSplit
from lexigraft_wordpiece import WordPiece
from support import corpus, reference, shared_tokenizer


def model_of(*tokens):
    return WordPiece({token: at for at, token in enumerate(dict.fromkeys(["[UNK]", *tokens]))})


def tokenizer(*tokens, letters=string.ascii_lowercase):
    model = model_of(*letters, *(f"##{letter}" for letter in letters), *tokens)
    return Tokenizer(model, pre_tokenizer=WhitespaceSplit())


def additions(old, new):
    vocab = new.get_vocab()
    return sorted(vocab.keys() - old.get_vocab().keys(), key=vocab.get)


def ids(tok, texts):
    return [row.ids for row in tok.encode_batch(texts, add_special_tokens=False)]


def size(tok, texts):
    return sum(map(len, ids(tok, texts)))


def test_extension_spends_no_id_on_a_token_that_longest_match_passes_over():
    old = tokenizer()
    assert additions(old, lexigraft.extend(old, ["kass kass ja"], new_tokens=2, min_frequency=1)) == ["kass", "ja"]


def test_a_small_corpus_gets_those_tokens_too():
    old = tokenizer()
    assert len(additions(old, lexigraft.extend(old, ["kass"], new_tokens=3, min_frequency=1))) == 3


def test_missing_characters_make_unknown_words_known():
    new = lexigraft.extend(tokenizer(), ["õun sõna õõ"], new_tokens=2)
    assert new.encode("õun sõna").tokens == ["õ", "##u", "##n", "s", "##õ", "##n", "##a"]


def test_rare_characters_leave_half_of_the_tokens_to_frequent_pairs():
    old = tokenizer()
    new = lexigraft.extend(old, ["ab cd " * 9, "α α β β γ δ ε"], new_tokens=4)
    assert additions(old, new) == ["α", "β", "ab", "cd"]


def test_min_frequency_and_max_token_length_hold():
    job = Extension(ids=range(100, 200), min_frequency=2, max_token_length=2)
    old = tokenizer().model
    new = old.extend(WordCounts({"abcd": 2, "xy": 1, "õ": 1}), job)
    assert new.vocab.keys() - old.vocab.keys() <= {"ab", "##bc", "##cd"}
    assert len(new.tokenize("abcd")) < 4


def test_kept_words_are_safe_from_a_token_that_they_would_match_without_having_its_pair():
    # The corpus makes "abc" of "ab" and "##c". The kept word is cut as "ab", "##cd", and "abc" would still change it.
    old = tokenizer("ab", "##cd")
    new = lexigraft.extend(old, ["abc abc xy"], new_tokens=1, min_frequency=1, keep=["abcd"])
    assert additions(old, new) == ["xy"]


def test_no_known_word_becomes_unknown_even_outside_the_corpus():
    old = tokenizer("##bõ")
    new = lexigraft.extend(old, ["ab cd"], new_tokens=2, min_frequency=1)
    assert new.encode("abõ").tokens == ["ab", "##õ"]


short_words = st.text("aab#c", min_size=1, max_size=6)


@settings(max_examples=rounds(400))
@given(
    st.lists(st.tuples(st.sampled_from(["", "##"]), st.text("ab#c", min_size=1, max_size=2)).map("".join)),
    st.dictionaries(short_words, st.integers(1, 5)),
    st.lists(short_words, max_size=4),
    st.integers(1, 12),
)
def test_extension_keeps_its_promises_on_any_vocabulary(tokens, counts, keep, wanted):
    old = model_of(*tokens)
    job = Extension(
        ids=range(500, 500 + wanted), keep=WordCounts(dict.fromkeys(keep, 1)), reserved=frozenset(["[UNK]"])
    )
    new = old.extend(WordCounts(counts), job)
    assert old.vocab.items() <= new.vocab.items()
    assert sorted(new.vocab.values())[len(old.vocab) :] == list(job.ids[: len(new.vocab) - len(old.vocab)])
    assert [new.tokenize(word) for word in keep] == [old.tokenize(word) for word in keep]
    assert all(new.tokenize(word)[0][0] for word in counts if old.tokenize(word)[0][0])


def test_a_folded_word_is_one_token_and_splits_no_other():
    new = lexigraft.fold(tokenizer(), ["new", "new", "a"])
    assert additions(tokenizer(), new) == ["new"]
    assert new.encode("new anew").tokens == ["new", "a", "##n", "##e", "##w"]


def test_a_word_that_is_too_long_for_the_model_cannot_be_folded():
    with pytest.raises(InvalidValueError, match="max_input_chars_per_word"):
        lexigraft.fold(tokenizer(), ["a" * 101])


def test_pruning_removes_unused_tokens_and_then_those_that_save_least():
    old = tokenizer("unused", "ab", "abc", "##xyz")
    text = ["ab ab ab abc abc axyz axyz"]
    assert additions(lexigraft.prune(old, text, remove=1), old) == ["unused"]
    assert additions(lexigraft.prune(old, text, remove=2), old) == ["unused", "abc"]


def test_pruning_spares_a_token_without_which_a_word_is_unknown():
    old = tokenizer("aõ", "ab")
    assert additions(lexigraft.prune(old, ["aõ ab ab ab"], remove=1), old) == ["ab"]


def test_pruning_never_removes_characters_or_the_unknown_token():
    with pytest.raises(InvalidValueError, match="at most 1 "):
        lexigraft.prune(tokenizer("ab"), ["ab"], remove=2)


SEEN, UNSEEN = slice(1, None, 2), slice(None, None, 10)


@cache
def extended(name):
    return lexigraft.extend(shared_tokenizer(name), corpus("estonian")[SEEN], new_tokens=2000)


@pytest.mark.shared
@pytest.mark.parametrize("name", ["bert", "mbert"])
class TestRealTokenizers:
    def test_exactly_the_new_tokens_follow_the_old(self, name):
        old, new = shared_tokenizer(name).get_vocab(), extended(name).get_vocab()
        assert old.items() <= new.items()
        assert sorted(new.values()) == list(range(len(old) + 2000))

    def test_the_reference_produces_each_new_token(self, name):
        produced = {i for row in reference(extended(name)).encode_batch_fast(corpus("estonian")[SEEN]) for i in row.ids}
        first = shared_tokenizer(name).get_vocab_size()
        assert produced >= set(range(first, first + 2000))

    def test_unseen_text_is_shorter_and_loses_nothing(self, name):
        old, new, unseen = shared_tokenizer(name), extended(name), corpus("estonian")[UNSEEN]
        assert size(new, unseen) < 0.75 * size(old, unseen)
        for before, after in zip(ids(old, unseen), ids(new, unseen), strict=True):
            if old.token_to_id("[UNK]") not in before:
                assert new.decode(after) == old.decode(before)
        theirs = reference(new).encode_batch_fast(unseen, add_special_tokens=False)
        assert ids(new, unseen) == [row.ids for row in theirs]

    def test_kept_text_keeps_its_ids(self, name):
        old, keep = shared_tokenizer(name), corpus("english")[::200]
        new = lexigraft.extend(old, corpus("estonian")[SEEN], new_tokens=500, keep=keep)
        assert new.get_vocab_size() == old.get_vocab_size() + 500
        assert ids(new, keep) == ids(old, keep)

    def test_many_folded_words_are_each_one_token(self, name):
        words = [f"zq{number}x" for number in range(20_000)]
        new = lexigraft.fold(shared_tokenizer(name), words)
        expected = [new.token_to_id(word) for word in words]
        assert ids(new, [" ".join(words)]) == [expected]
        assert reference(new).encode(" ".join(words), add_special_tokens=False).ids == expected

    def test_pruning_a_third_costs_unseen_text_little(self, name):
        old, unseen = shared_tokenizer(name), corpus("estonian")[UNSEEN]
        remove = old.get_vocab_size() // 3
        new = lexigraft.prune(old, corpus("estonian")[SEEN], remove=remove)
        assert new.get_vocab_size() == old.get_vocab_size() - remove
        assert size(new, unseen) < 1.005 * size(old, unseen)
        assert new.get_vocab().keys() >= {token for token in old.get_vocab() if len(token.removeprefix("##")) == 1}
