import json
import pickle
from collections import Counter
from copy import deepcopy

import pytest
import tokenizers
from hypothesis import given, settings

from bpe_support import both_paths, model_and_words, numbered, pure_and_native, tokenizer_file
from effort import rounds
from lexigraft import FileError, InvalidValueError, Tokenizer
from lexigraft_bpe import BPE
from support import reference


def load(**model):
    return Tokenizer.from_str(tokenizer_file(model))


@settings(max_examples=rounds(100))
@given(model_and_words())
def test_any_model_gives_the_ids_of_the_reference(case):
    spec, words = case
    ours, theirs = load(**spec), reference(json.loads(tokenizer_file(spec)))
    for word in words:
        expected = theirs.encode(word).ids
        assert [token[0] for token in ours.model.tokenize(word)] == expected
        assert ours.encode(word).ids == expected


@pytest.mark.kernel
@settings(max_examples=rounds(100))
@given(model_and_words(dropout=True, shared_ids=True))
@pytest.mark.filterwarnings("ignore::lexigraft.LexigraftWarning")
def test_the_kernel_equals_the_definition(case):
    spec, words = case

    def run():
        tokenizer = load(**spec)
        return [(encoding.ids, encoding.offsets) for encoding in tokenizer.encode_batch(words, seed=7)]

    python, native = pure_and_native(run)
    assert native == python


@both_paths
@pytest.mark.parametrize(
    ("options", "text", "tokens", "offsets"),
    [
        ({}, "zab", ["ab"], [(1, 3)]),
        ({}, "azb", ["ab"], [(0, 3)]),
        ({"unk_token": "?"}, "zzab", ["?", "?", "ab"], [(0, 1), (1, 2), (2, 4)]),
        ({"unk_token": "?", "fuse_unk": True}, "zzab", ["?", "ab"], [(0, 2), (2, 4)]),
        ({"byte_fallback": True}, "éa", ["<0xC3>", "<0xA9>", "a"], [(0, 1), (0, 1), (1, 2)]),
        ({"byte_fallback": True, "unk_token": "?"}, "zé", ["<0xC3>", "<0xA9>", "?"], [(1, 2), (1, 2), (0, 1)]),
    ],
)
def test_a_span_covers_the_characters_that_made_the_token(options, text, tokens, offsets):
    vocab = numbered("a", "b", "ab", "?", "<0xC3>", "<0xA9>")
    encoding = Tokenizer(BPE(vocab, [("a", "b")], **options)).encode(text)
    assert (encoding.tokens, encoding.offsets) == (tokens, offsets)


@both_paths
@pytest.mark.parametrize("merges", [[["a", "b"]], ["a b"], ["#version: 0.2", "a b", "#version 2"]])
def test_every_form_of_merges_loads(merges):
    assert load(vocab=numbered("a", "b", "ab"), merges=merges).model.merges == [("a", "b")]


@both_paths
def test_the_last_of_a_repeated_merge_gives_its_rank():
    tokenizer = load(vocab=numbered("a", "b", "c", "ab", "bc"), merges=["a b", "b c", "a b"])
    assert tokenizer.encode("abc").tokens == ["a", "bc"]
    assert list(tokenizer.model.problems()) == ['model.merges repeats "a b"; only the last of each counts']


@both_paths
@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"merges": ["sun set"]}, r'model.merges\[0\] joins "sun" and "set", but "sunset" is not in model.vocab'),
        ({"merges": ["#version", ["sun", "up"]]}, r'model.merges\[1\] joins "sun" and "up", but "up" is not'),
        ({"merges": ["sun  set"]}, r"model.merges\[0\] is 'sun  set', not two tokens"),
        ({"merges": [["sun"]]}, r"model.merges\[0\] is \['sun'\], not two tokens"),
        ({"merges": [3]}, r"model.merges\[0\]: Expected"),
        ({"merges": None}, "model.merges: Expected"),
        ({"merges": ["sun set"], "continuing_subword_prefix": "####"}, 'lacks the prefix "####"'),
        ({"merges": [], "dropout": 1.5}, "dropout must be a number from 0 to 1"),
        ({"merges": [], "fuse_unk": "yes"}, "model.fuse_unk: Expected"),
        ({"type": "BPE"}, "model.merges is missing"),
    ],
)
def test_an_inconsistent_file_fails_at_load_with_the_place_and_the_cause(model, message):
    with pytest.raises(FileError, match=message):
        load(vocab=numbered("sun", "set"), **model)


@pytest.mark.parametrize(
    "arguments",
    [
        {"vocab": ["a"]},
        {"merges": "a b"},
        {"merges": 3},
        {"dropout": float("nan")},
        {"dropout": "0.1"},
        {"unk_token": 0},
        {"continuing_subword_prefix": 1},
        {"end_of_word_suffix": "\ud800"},
        {"byte_fallback": 1},
    ],
)
def test_a_bad_argument_is_refused_by_name(arguments):
    with pytest.raises(InvalidValueError, match=next(iter(arguments))):
        BPE(**arguments)


@both_paths
def test_an_absent_unknown_token_is_an_error_only_for_a_word_that_needs_it():
    tokenizer = load(vocab=numbered("a"), merges=[], unk_token="<unk>")
    assert tokenizer.encode("aa").ids == [0, 0]
    with pytest.raises(InvalidValueError, match='"<unk>" is not in'):
        tokenizer.encode("az")
    assert len(list(tokenizer.model.problems())) == 1


def test_dropout_draws_each_spelling_as_often_as_the_reference():
    vocab, merges = numbered("a", "b", "c", "ab", "bc", "abc"), [("a", "b"), ("b", "c"), ("ab", "c")]
    theirs, ours = tokenizers.models.BPE(vocab, merges, dropout=0.4), BPE(vocab, merges, dropout=0.4)
    draws = 20_000
    expected = Counter(tuple(token.id for token in theirs.tokenize("abcab")) for _ in range(draws))
    drawn = Counter(tuple(token[0] for token in ours.sample("abcab", seed)) for seed in range(draws))
    # The reference takes no seed. This bound is over six standard deviations.
    assert all(abs(drawn[ids] - expected[ids]) < 0.03 * draws for ids in drawn | expected)


@both_paths
def test_full_dropout_leaves_characters_even_of_a_word_in_the_vocabulary():
    model = BPE(numbered("a", "b", "ab"), ["a b"], dropout=1.0, ignore_merges=True)
    assert Tokenizer(model).encode("ab").tokens == ["a", "b"]


@both_paths
def test_copies_and_saved_files_equal_their_source():
    tokenizer = load(vocab=numbered("a", "## ", "a "), merges=[["a", "## "]], continuing_subword_prefix="##")
    assert tokenizer.encode("a ").ids == [2]
    model = tokenizer.model
    assert pickle.loads(pickle.dumps(model)) == deepcopy(model) == Tokenizer.from_str(tokenizer.to_str()).model == model
    assert hash(deepcopy(model)) == hash(model)


@both_paths
def test_merges_follow_their_tokens_to_other_ids():
    model = load(vocab=numbered("a", "b", "ab"), merges=["a b"]).model
    assert model.with_vocab(numbered("<s>", "ab", "b", "a")).tokenize("aba") == [(1, 0, 2), (3, 2, 3)]
    with pytest.raises(InvalidValueError, match='"ab" is not in'):
        model.with_vocab(numbered("a", "b"))


def test_only_entries_that_spell_no_text_can_be_renamed():
    model = BPE(numbered("a", "b", "ab", "<unk>"), ["a b"], unk_token="<unk>")
    renamed = model.renamed({"<unk>": "[UNK]"})
    assert (renamed.unk_token, renamed.tokenize("z")) == ("[UNK]", [(3, 0, 1)])
    with pytest.raises(InvalidValueError, match='cannot rename "ab"'):
        model.renamed({"ab": "ba"})


@both_paths
def test_a_token_is_spelt_where_its_markers_put_it():
    vocab = numbered("a", "##b", "##c</w>", "##bc</w>", "ab", "##bb", "<s>")
    model = BPE(vocab, ["##b ##c</w>", "a ##b"], continuing_subword_prefix="##", end_of_word_suffix="</w>")
    assert [model.spell(token) for token in vocab] == [[0], [1], [2], [3], [4], [1, 1], []]
    assert [token for token in vocab if not model.builds(token)] == ["##bb", "<s>"]
