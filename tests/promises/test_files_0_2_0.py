"""What the files of 0.2.0 hold beyond their ids, which test_files.py checks."""

from pathlib import Path

import pytest

import lexigraft
from lexigraft import InvalidValueError, Tokenizer, WordCounts

SAVED = Path(__file__).parent / "saved/0.2.0"


def test_former_names_are_read():
    assert Tokenizer.from_file(SAVED / "renamed.json").former_names == {"<tool>": ("<r0>",)}


def test_the_gaps_of_a_unigram_model_are_read():
    tok = Tokenizer.from_file(SAVED / "gaps.json")
    assert tok.id_limit > tok.get_vocab_size()


def test_word_counts_still_know_their_pipeline():
    counts = WordCounts.load(SAVED / "counts.json")
    assert "Ġnew" in lexigraft.retrain(Tokenizer.preset("gpt2"), counts).get_vocab()
    with pytest.raises(InvalidValueError, match="made by the pipeline"):
        lexigraft.retrain(Tokenizer.preset("bert"), counts)
