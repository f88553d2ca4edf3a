import json
import random

import pytest
import tokenizers
from hypothesis import given, settings

import lexigraft
from bpe_support import both_paths, pure_and_native, random_counts, seeded, tokenizer_file
from effort import rounds
from lexigraft import InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import Training, limits
from lexigraft_bpe import BPE, BpeTrainer
from support import corpus, reference

BLANK = {"type": "BPE", "vocab": {}, "merges": []}
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}


def train(counts, model=None, reserved=(), **options):
    return BpeTrainer(**options).train(WordCounts(counts), Training(model=model, reserved=frozenset(reserved)))


def assert_learns_as_the_reference(file, texts, **options):
    theirs = tokenizers.Tokenizer.from_str(file)
    theirs.train_from_iterator(texts, tokenizers.trainers.BpeTrainer(show_progress=False, **options))
    if options.get("max_token_length", 0) > 2:  # the reference stays below such a bound, and we reach it
        options["max_token_length"] -= 1
    ours = lexigraft.train(Tokenizer.from_str(file), texts, BpeTrainer(**options))
    assert [list(pair) for pair in ours.model.merges] == json.loads(theirs.to_str())["model"]["merges"]
    assert ours.get_vocab() == theirs.get_vocab()


@settings(max_examples=rounds(60))
@given(seeded)
def test_the_merges_are_those_of_the_reference(rng):
    words = random_counts(rng, rng.sample("abcdé中", rng.randint(1, 4)))
    options = {"vocab_size": rng.choice([12, 30, 500]), "min_frequency": rng.choice([0, 2, 5])}
    options |= {"initial_alphabet": rng.sample("xa", rng.randint(0, 2)), "special_tokens": rng.choice([[], ["<s>"]])}
    options |= rng.choice([{}, {"max_token_length": rng.randint(2, 6)}])
    texts = [word for word, count in words.items() for _ in range(min(count, 5))]
    assert_learns_as_the_reference(tokenizer_file(BLANK), texts, **options)


@pytest.mark.parametrize("prefix", [None, "##"])
@pytest.mark.parametrize("length", [1, 2, 3, 4, 5])
def test_max_token_length_is_reached_and_not_passed(length, prefix):
    trainer = BpeTrainer(max_token_length=length, continuing_subword_prefix=prefix)
    tok = lexigraft.train(Tokenizer(BPE()), ["abcdefgh", "abcde", "abcd", "abc", "ab"], trainer)
    assert max(len(token.removeprefix("##")) for token in tok.get_vocab()) == length


def test_a_limited_alphabet_keeps_what_the_reference_keeps():
    texts = ["azb", "azb", "ab", "abba", "by"]
    options = {"vocab_size": 20, "limit_alphabet": 3, "initial_alphabet": ["q"]}
    assert_learns_as_the_reference(tokenizer_file(BLANK), texts, **options)


@pytest.mark.shared
@pytest.mark.parametrize("name", ["estonian", "multilingual"])
def test_real_text_gives_the_merges_of_the_reference(name):
    texts = [text[:5000] for text in corpus(name)[:: len(corpus(name)) // 100]]
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    file = tokenizer_file(BLANK, pre_tokenizer=BYTE_LEVEL)
    assert_learns_as_the_reference(file, texts, vocab_size=8000, initial_alphabet=alphabet)


@pytest.mark.kernel
@settings(max_examples=rounds(60))
@given(seeded)
def test_both_paths_learn_the_same_model(rng):
    counts = random_counts(rng, rng.sample("ab#1é😀", rng.randint(1, 4)))
    model = BPE(unk_token=rng.choice([None, "<unk>"]), byte_fallback=rng.random() < 0.2)
    options = {
        "vocab_size": rng.choice([275, 1000]),
        "continuing_subword_prefix": rng.choice([None, "##"]),
        "end_of_word_suffix": rng.choice([None, "</w>"]),
        "limit_alphabet": rng.choice([None, 2]),
        "split_digits": rng.random() < 0.3,
    }
    python, native = pure_and_native(lambda: train(counts, model, ["ab"], **options))
    assert native == python
    assert BPE(dict(python.vocab), list(python.merges), continuing_subword_prefix=python.continuing_subword_prefix)


def test_the_order_of_the_documents_does_not_matter():
    words = ["cat", "cot", "cut", "bat", "bit"]
    trainer = BpeTrainer(vocab_size=18, continuing_subword_prefix="##")
    orders = [random.Random(seed).sample(words, 5) for seed in range(20)]
    assert len({lexigraft.train(Tokenizer(BPE()), order, trainer).to_str() for order in orders}) == 1


def test_vocab_size_is_a_ceiling():
    with pytest.raises(InvalidValueError, match="at least 8"):
        train({"abcdefgh": 1}, vocab_size=4)
    assert len(train({"abcdefgh": 1}, reserved=["<s>"], vocab_size=11).vocab) == 10


def test_an_added_token_shares_no_id_with_a_learned_one():
    tokenizer = lexigraft.train(Tokenizer(BPE()).with_tokens(["<x>"]), ["ab ab"], BpeTrainer())
    ids = tokenizer.encode("a <x>").ids
    assert len(set(ids)) == 3
    assert ids == Tokenizer.from_str(tokenizer.to_str()).encode("a <x>").ids == reference(tokenizer).encode("a <x>").ids


@pytest.mark.parametrize("options", [{}, {"limit_alphabet": 2}])
def test_byte_level_means_every_byte(options):
    blank = Tokenizer.from_str(tokenizer_file(BLANK, pre_tokenizer=BYTE_LEVEL, decoder=BYTE_LEVEL))
    tokenizer = lexigraft.train(blank, ["ab ab"], BpeTrainer(**options))
    assert tokenizer.decode(tokenizer.encode("ab é").ids) == "ab é"


def test_byte_level_means_every_byte_in_every_place():
    blank = Tokenizer.from_str(tokenizer_file(BLANK, pre_tokenizer=BYTE_LEVEL))
    tokenizer = lexigraft.train(blank, ["ab"], BpeTrainer(continuing_subword_prefix="##", end_of_word_suffix="</w>"))
    assert tokenizer.encode("xyz").tokens == ["x", "##y", "##z</w>"]


def test_byte_fallback_is_trained():
    tokenizer = lexigraft.train(Tokenizer(BPE(byte_fallback=True)), ["ab ab"], BpeTrainer())
    assert tokenizer.encode("é").tokens == reference(tokenizer).encode("é").tokens == ["<0xC3>", "<0xA9>"]


def test_no_merge_takes_or_imitates_a_byte_token():
    model = train({"aéa": 1, "<0xab>": 9, "<0x41>": 9}, BPE(byte_fallback=True), limit_alphabet=8)
    assert "é" not in model.vocab
    assert not [token for token in list(model.vocab)[256:] if token.startswith("<0x") and ">" in token]


def test_the_options_of_the_replaced_model_survive():
    options = {"unk_token": "<unk>", "fuse_unk": True, "dropout": 0.1, "ignore_merges": True}
    options |= {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}
    model = train({"ab": 1}, BPE(**options))
    assert {name: getattr(model, name) for name in options} == options
    assert list(model.vocab) == ["<unk>", "a", "b", "##b</w>", "ab</w>"]


def test_split_digits_keeps_each_digit_whole_and_alone():
    tokenizer = lexigraft.train(Tokenizer.preset("gpt2"), ["in 2024 ٣٣ ó ó"], BpeTrainer(split_digits=True))
    pieces = [tokenizer.decode([token_id]) for token_id in tokenizer.encode("in 2024 ٣٣ ó").ids]
    assert pieces == ["in", " ", "2", "0", "2", "4", " ", "٣", "٣", " ó"]


@both_paths
def test_counts_have_64_bits():
    assert list(train({"ab": 2**32, "cd": 2**61, "ef": 7}).merges) == [("c", "d"), ("a", "b"), ("e", "f")]
    with pytest.raises(InvalidValueError, match="scale the counts down"):
        train({"aaaa": 2**63 - 1})


@both_paths
def test_no_words_give_an_empty_model():
    assert train({}) == BPE()


def test_a_huge_word_gives_no_token_past_the_limit():
    assert max(map(len, train({"a" * 1_000_000: 1}).vocab)) == limits.MAX_TOKEN_BYTES


@pytest.mark.parametrize(
    "options",
    [
        {"vocab_size": -1},
        {"vocab_size": 1.5},
        {"min_frequency": True},
        {"special_tokens": "<s>"},
        {"special_tokens": [1]},
        {"initial_alphabet": [1]},
        {"initial_alphabet": ["\ud800"]},
        {"initial_alphabet": ["a\ud800"]},
        {"limit_alphabet": -1},
        {"max_token_length": 0},
        {"split_digits": "yes"},
        {"end_of_word_suffix": 1},
    ],
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(InvalidValueError, match=next(iter(options))):
        BpeTrainer(**options)


@both_paths
@pytest.mark.parametrize(
    ("options", "merges"),
    [
        ({}, [("un", "##do"), ("undo", "##ne")]),
        ({"new_tokens": 1}, [("un", "##do")]),
        ({"forbidden": {"undo"}}, [("##do", "##ne"), ("un", "##done")]),
        ({"keep": [["un", "##do", "##ing"]]}, [("##do", "##ne"), ("un", "##done")]),
        ({"min_frequency": 2}, [("un", "##do")]),
        ({"max_token_length": 4, "forbidden": {"undo"}}, [("##do", "##ne")]),
    ],
)
def test_merges_are_learned_from_words_that_are_already_cut(options, merges):
    words = [["un", "##do"], ["un", "##do", "##ne"], []]
    assert BpeTrainer.learn_merges(words, [3, 1, 1], **{"new_tokens": 9, "prefix": "##"} | options) == merges


def test_two_merges_never_make_one_token():
    assert BpeTrainer.learn_merges([["a", "bc"], ["ab", "c"]], [2, 1], new_tokens=9) == [("a", "bc")]


@pytest.mark.parametrize("name", ["BPE", "Unigram", "WordPiece", "WordLevel"])
def test_a_set_of_special_tokens_has_one_order_in_every_process(name):
    tokens = [f"<{letter}>" for letter in "abcdefgh"]
    trainer = lexigraft.default_registry().get("trainer", name)(special_tokens=set(tokens))
    assert list(trainer.special_tokens) == tokens
