import argparse
import itertools
import math
import random
import textwrap

import numpy as np
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import lexigraft
from effort import rounds
from lexigraft import InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import Training
from lexigraft.testing import check_component, check_trainer
from lexigraft_unigram import Unigram, UnigramTrainer
from lexigraft_unigram.corpus import WeightedWords
from lexigraft_unigram.corpus_statistics import CorpusStatistics
from lexigraft_unigram.seeds import KNOWN_KINDS, PieceShape, pairs_of, seed_pieces
from support import pure, reference
from unigram_support import (
    BYTES,
    counts_of,
    document,
    ids,
    invented_language,
    lines_of,
    spaced,
    token_count,
    word_counts,
)


def train(texts, tokenizer=None, **options):
    return lexigraft.train(tokenizer or spaced(), texts, UnigramTrainer(**options))


options = st.fixed_dictionaries(
    {
        "vocab_size": st.integers(10, 40),
        "max_piece_length": st.integers(1, 12),
        "min_frequency": st.integers(0, 4),
        "seed_size": st.none() | st.integers(1, 20),
        "split_digits": st.booleans(),
        "shrinking_factor": st.sampled_from([0.1, 0.75]),
    }
)


@pytest.mark.kernel
@settings(max_examples=rounds(200))
@given(word_counts, options, st.sampled_from([1, 1, 2**33, 2**59]))
def test_both_paths_learn_the_same_model(counts, options, scale):
    words, trainer = WordCounts({word: count * scale for word, count in counts.items()}), UnigramTrainer(**options)
    model = trainer.train(words, Training())
    with pure():
        assert trainer.train(words, Training()).pieces == model.pieces
    assert len(model.vocab) <= options["vocab_size"]
    assert all(model.spell(piece) == [piece_id] for piece, piece_id in model.vocab.items())


@pytest.mark.kernel
@pytest.mark.parametrize("max_piece_length", [3, 200])
def test_both_paths_agree_on_words_too_long_for_plain_probabilities(max_piece_length):
    draw = random.Random(0)
    phrase = "".join(draw.choices([chr(code) for code in range(0x4E00, 0x4E60)], k=150))
    words = WordCounts({"".join(draw.choices(phrase, k=4200)): 1, phrase + "a" + phrase: 2**40})
    trainer = UnigramTrainer(vocab_size=100, seed_size=60, max_piece_length=max_piece_length, n_sub_iterations=1)
    model = trainer.train(words, Training())
    with pure():
        assert trainer.train(words, Training()).pieces == model.pieces
    assert max(map(len, model.vocab)) == min(max_piece_length, len(phrase))


@pytest.mark.kernel
def test_real_text_gives_the_same_file_for_any_order_threads_and_path(monkeypatch):
    texts, files = lines_of(textwrap), set()
    for threads in 1, 2, 5:
        monkeypatch.setenv("LEXIGRAFT_THREADS", str(threads))
        files.add(train(random.Random(threads).sample(texts, len(texts)), vocab_size=400).to_str())
    with pure():
        files.add(train(texts, vocab_size=400).to_str())
    assert len(files) == 1


@pytest.mark.kernel
def test_seeds_are_the_substrings_that_no_longer_one_replaces():
    corpus = WeightedWords(WordCounts({"abcd": 2, "abce": 1, "xy": 1}))
    assert seed_pieces(corpus, PieceShape(16, pairs_of(KNOWN_KINDS)), 2, 99) == ["abc", "abcd", "bc", "bcd", "cd"]


@pytest.mark.kernel
def test_expected_counts_weigh_every_split_by_its_probability():
    chances = {"a": 0.3, "b": 0.2, "ab": 0.1, "ba": 0.25, "aba": 0.05}
    splits = [s for n in (2, 3, 4) for s in itertools.product(chances, repeat=n) if "".join(s) == "abab"]
    odds = [math.prod(map(chances.get, split)) for split in splits]
    expected = [7 * np.average([split.count(piece) for split in splits], weights=odds) for piece in chances]
    statistics = CorpusStatistics(WeightedWords(WordCounts({"abab": 7})), list(chances))
    assert statistics.expected_counts(np.array(list(chances.values()))) == pytest.approx(expected)


def test_it_compresses_unseen_text_as_well_as_the_reference():
    lines = lines_of(argparse)
    seen, unseen = [line for at, line in enumerate(lines) if at % 10], lines[::10]
    theirs = reference(spaced())
    trainer = tokenizers.trainers.UnigramTrainer(vocab_size=600, unk_token="<unk>", show_progress=False)
    theirs.train_from_iterator(seen, trainer)
    # Each release of Python has another text, and on so few lines either trainer may be ahead by chance.
    assert token_count(train(seen, vocab_size=600), unseen) <= 1.03 * sum(len(ids(theirs, text)) for text in unseen)


def test_vocab_size_counts_added_tokens_and_the_reference_reads_the_result():
    texts = invented_language(1, 300)
    tokenizer = train(texts, spaced().with_tokens(["<end>"]), vocab_size=150, special_tokens=["<pad>", "<unk>"])
    assert tokenizer.get_vocab_size() == 150
    assert [tokenizer.token_to_id(token) for token in ("<pad>", "<unk>", "<end>")] == [0, 1, 149]
    text = f"<pad>{texts[0]} ?<end>"
    assert ids(reference(tokenizer), text) == ids(tokenizer, text)


def test_a_vocab_size_below_the_alphabet_names_the_least_that_works():
    with pytest.raises(InvalidValueError, match="at least 10"):
        train(["abcdefgh"], vocab_size=4)
    assert train(["abcdefgh"] * 2, vocab_size=10).get_vocab_size() == 10


def test_the_declared_unknown_token_survives():
    tokenizer = train(["ab"], spaced([("[UNK]", 0.0)]))
    assert ids(tokenizer, "az")[-1] == tokenizer.token_to_id("[UNK]")


@pytest.mark.parametrize(
    ("tokenizer", "options"), [(spaced(byte_fallback=True), {}), (spaced(unk_id=None), {"byte_fallback": True})]
)
def test_byte_fallback_is_trained(tokenizer, options):
    tokenizer = train(["ab ab"], tokenizer, **options)
    assert tokenizer.encode("é").tokens[-2:] == reference(tokenizer).encode("é").tokens[-2:] == ["<0xC3>", "<0xA9>"]


def test_text_that_looks_like_a_byte_stays_text():
    tokenizer = train(["a<0x41> b<0x41> c<0x4a> d<0x4a>"] * 9, byte_fallback=True)
    assert {token for token in tokenizer.get_vocab() if len(token) == 6 and token[0] + token[5] == "<>"} == set(BYTES)
    assert tokenizer.decode(ids(tokenizer, "z<0x41> <0x4a> <0x14>")) == "z<0x41> <0x4a> <0x14>"


def test_byte_level_means_every_byte():
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    tokenizer = train(["ab ab"], Tokenizer.from_str(document({"vocab": []}, pre_tokenizer=level, decoder=level)))
    assert tokenizer.decode(ids(tokenizer, "ab é")) == "ab é"


def test_no_learned_piece_equals_an_added_token():
    words, trainer = WordCounts({"ab": 9, "cd": 5}), UnigramTrainer(vocab_size=6)
    assert set(trainer.train(words, Training(reserved=frozenset(["ab"]))).vocab) == {*"abcd", "cd"}


def test_options_shape_the_pieces():
    texts = ["route 66 a1b22 highway"] * 5
    assert {"▁66", "▁highway"} <= train(texts).get_vocab().keys()
    assert {token for token in train(texts, split_digits=True).get_vocab() if set(token) & set("126")} == set("126")
    for name in "max_piece_length", "max_token_length":
        assert max(map(len, train(texts, **{name: 3}).get_vocab().keys() - {"<unk>"})) == 3
    assert train(texts, initial_alphabet=["ñz", ""]).get_vocab().keys() & {"ñ", "z"} == {"ñ"}


def test_scores_are_log_probabilities():
    model = UnigramTrainer(vocab_size=200).train(counts_of(invented_language(1, 500)), Training())
    assert sum(math.exp(score) for _, score in model.pieces) == pytest.approx(1, abs=0.02)


def test_the_trainer_and_its_model_pass_the_conformance_suite():
    check_trainer(UnigramTrainer(vocab_size=600, byte_fallback=True), spaced())
    check_component(train(invented_language(1, 50)).model)


def test_no_text_is_refused():
    with pytest.raises(lexigraft.InvalidValueError, match="there is no text"):
        train([])


def test_sampling_options_survive():
    assert train(["ab"], Tokenizer(Unigram(alpha=0.1, nbest_size=8))).model.nbest_size == 8


@pytest.mark.kernel
def test_one_huge_word_is_learned_from():
    assert "a" * 16 in UnigramTrainer().train(WordCounts({"a" * 100_000: 1}), Training()).vocab


@pytest.mark.parametrize(
    "options",
    [
        {"vocab_size": 0},
        {"vocab_size": "8"},
        {"shrinking_factor": 1},
        {"n_sub_iterations": 0},
        {"special_tokens": "<unk>"},
        {"initial_alphabet": [1]},
        {"unk_token": ""},
        {"max_piece_length": 4, "max_token_length": 5},
    ],
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(InvalidValueError, match=next(iter(options))):
        UnigramTrainer(**options)
