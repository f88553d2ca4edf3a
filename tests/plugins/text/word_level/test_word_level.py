"""The word-level model, its trainer, and changes to its vocabulary."""

import json
import pickle

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

import lexigraft
from lexigraft import InvalidValueError, Tokenizer
from lexigraft_text.pre_tokenizers import WhitespaceSplit
from lexigraft_text.word_level import WordLevel, WordLevelTrainer
from support import awkward_text, pure, reference

TEXT = ["tea tea tea ice ice now", "and é é"]


def tokenizer(*words, unk_token="<unk>"):
    model = WordLevel({word: at for at, word in enumerate(dict.fromkeys(words))}, unk_token)
    return Tokenizer(model, pre_tokenizer=WhitespaceSplit())


def in_order(tok):
    vocab = tok.get_vocab()
    return sorted(vocab, key=vocab.get)


@pytest.mark.kernel
@given(st.lists(awkward_text, max_size=4), awkward_text)
def test_python_the_kernel_and_the_reference_agree(known, other):
    words, text = " ".join(known).split(), " ".join([*known, other])
    expected = reference(tokenizer("<unk>", *words)).encode(text)
    with pure():
        python = tokenizer("<unk>", *words).encode(text)
        assert (python.ids, python.offsets) == (expected.ids, expected.offsets)
    native = tokenizer("<unk>", *words).encode(text)
    assert (native.ids, native.offsets) == (expected.ids, expected.offsets)


def test_a_missing_unknown_token_is_named_when_a_word_needs_it():
    tok = tokenizer("tea")
    assert tok.encode("tea").ids == [0]
    with pytest.raises(InvalidValueError, match=r'"ice".*"<unk>"'):
        tok.encode("tea ice")


def test_a_file_without_a_type_loads_and_the_model_pickles():
    tok = Tokenizer.from_str(json.dumps({"model": {"vocab": {"?": 0, "a": 2}, "unk_token": "?"}}))
    assert tok.model == pickle.loads(pickle.dumps(tok.model)) == WordLevel({"?": 0, "a": 2}, "?")


@pytest.mark.parametrize("options", [{}, {"vocab_size": 4}, {"min_frequency": 2}])
def test_training_gives_the_references_vocabulary(options):
    options = {"special_tokens": ["<s>", "<unk>"], "show_progress": False, **options}
    theirs = reference(tokenizer())
    theirs.train_from_iterator(TEXT, tokenizers.trainers.WordLevelTrainer(**options))
    assert lexigraft.train(tokenizer(), TEXT, WordLevelTrainer(**options)).get_vocab() == theirs.get_vocab()


def test_the_declared_unknown_token_survives_training():
    tok = lexigraft.train(tokenizer(unk_token="?"), TEXT, WordLevelTrainer(vocab_size=2, max_token_length=2))
    assert in_order(tok) == ["?", "é"]
    assert tok.encode("z").ids == [0]


def test_vocab_size_is_a_ceiling():
    with pytest.raises(InvalidValueError, match="at least 2"):
        lexigraft.train(tokenizer(), TEXT, WordLevelTrainer(vocab_size=1, special_tokens=["<s>"]))


@pytest.mark.parametrize("options", [{"vocab_size": "9"}, {"min_frequency": -1}, {"special_tokens": "<s>"}])
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(InvalidValueError, match=next(iter(options))):
        WordLevelTrainer(**options)


def test_extension_adds_the_most_frequent_words_that_need_not_stay_unknown():
    tok = lexigraft.extend(tokenizer("<unk>", "tea"), TEXT, new_tokens=2, min_frequency=1, keep=["ice tea"])
    assert in_order(tok) == ["<unk>", "tea", "é", "and"]


def test_folding_adds_each_new_word_once():
    assert in_order(lexigraft.fold(tokenizer("<unk>", "tea"), ["ice", "tea", "ice"])) == ["<unk>", "tea", "ice"]


def test_pruning_removes_the_rarest_words_and_never_the_unknown_token():
    tok = tokenizer("now", "<unk>", "gone", "tea")
    assert in_order(lexigraft.prune(tok, TEXT, remove=2)) == ["<unk>", "tea"]
    with pytest.raises(InvalidValueError, match="at most 3"):
        lexigraft.prune(tok, TEXT, remove=4)


def test_renaming_the_unknown_token_renames_the_option():
    assert tokenizer("<unk>", "a").model.renamed({"<unk>": "?"}) == WordLevel({"?": 0, "a": 1}, "?")
