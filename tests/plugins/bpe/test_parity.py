"""Parity-aware training gives the merges of the reference's `ParityBpeTrainer`."""

import json
import os
from itertools import permutations
from unittest import mock

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import lexigraft
from effort import rounds
from lexigraft import InvalidValueError, Tokenizer
from lexigraft_bpe import BPE, BpeTrainer, parity_bpe
from lexigraft_text.pre_tokenizers import WhitespaceSplit
from small import TEXTS, trained

ESTONIAN = ["päike loojub mere taha ja meri on vaikne", "kala ujub vaikselt sügavas meres"]


def texts_of(letters):
    words = st.text(letters, min_size=1, max_size=7)
    return st.lists(st.lists(words, min_size=1, max_size=12).map(" ".join), min_size=1, max_size=4)


three_languages = st.tuples(texts_of("abc"), texts_of("bcdé"), texts_of("aя中")).map(list)


@pytest.mark.kernel
@settings(max_examples=rounds(60))
@given(
    languages=three_languages,
    judge=st.just({}) | st.fixed_dictionaries({"dev": three_languages}) | st.just({"ratios": [1.0, 1.3, 0.8]}),
    global_merges=st.sampled_from([0, 3]),
    window_size=st.sampled_from([0, 4]),
    min_frequency=st.integers(1, 2),
)
def test_the_merges_are_the_references_on_both_paths(languages, judge, global_merges, window_size, min_frequency):
    if window_size:  # with a window, the reference never ends once a language has run out of pairs
        languages = [[*texts, " ".join(map("".join, permutations("abcd")))] * 2 for texts in languages]
    shared = {"global_merges": global_merges, "min_frequency": min_frequency, "alpha": 1.0}
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE())
    theirs.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    window = {"variant": "window", "window_size": window_size} if window_size else {}
    trainer = tokenizers.trainers.ParityBpeTrainer(30, total_symbols=True, show_progress=False, **window, **shared)
    trainer.train_from_iterator(theirs, languages, dev_iterators=judge.get("dev"), ratio=judge.get("ratios"))
    for pure in "01":
        with mock.patch.dict(os.environ, LEXIGRAFT_PURE=pure):
            blank = Tokenizer(BPE(), pre_tokenizer=WhitespaceSplit())
            ours = parity_bpe(blank, languages, vocab_size=30, window_size=window_size, **judge, **shared)
            assert json.loads(ours.to_str())["model"]["merges"] == json.loads(theirs.to_str())["model"]["merges"]
            assert ours.get_vocab() == theirs.get_vocab()


@pytest.mark.parametrize("style", ["gpt2", "sentencepiece"])
def test_extending_serves_the_small_language_and_moves_no_id(style):
    base = lexigraft.train(Tokenizer.preset(style), TEXTS, BpeTrainer(vocab_size=300))
    languages = [TEXTS[:3] * 50, ESTONIAN]
    fair = parity_bpe(base, languages, new_tokens=10, dev=[TEXTS[:1], ESTONIAN[:1]])
    plain = lexigraft.extend(base, [*languages[0], *ESTONIAN], 10)
    assert base.get_vocab().items() < fair.get_vocab().items()
    assert fair.get_vocab_size() == plain.get_vocab_size()
    assert len(fair.encode(ESTONIAN[0])) < len(plain.encode(ESTONIAN[0]))
    assert tokenizers.Tokenizer.from_str(fair.to_str()).encode(ESTONIAN[1]).ids == fair.encode(ESTONIAN[1]).ids


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give vocab_size"),
        ({"new_tokens": 1, "ratios": [1.0]}, "there are 2 languages, but ratios has 1"),
        ({"new_tokens": 1, "ratios": [1.0, 0.0]}, "above 0"),
        ({"new_tokens": 1, "dev": [TEXTS, []]}, r"dev\[1\]: there is no text"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(InvalidValueError, match=message):
        parity_bpe(trained("gpt2"), [TEXTS, ESTONIAN], **options)
