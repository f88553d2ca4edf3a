"""The textbook version of WordPiece gives the same results as the fast one."""

from hypothesis import given
from hypothesis import strategies as st

from lexigraft import Tokenizer, WordCounts
from lexigraft.plugin import Training
from lexigraft_wordpiece import WordPiece, WordPieceTrainer, textbook

words = st.text("ab#中", min_size=1, max_size=12)
word_counts = st.dictionaries(words, st.integers(1, 9), min_size=1, max_size=12)
sizes = st.integers(9, 60)


@given(word_counts, sizes)
def test_training_gives_the_same_vocabulary(counts, size):
    model = WordPieceTrainer(vocab_size=size).train(WordCounts(counts), Training())
    assert textbook.train(counts, size) == dict(model.vocab)


@given(word_counts, sizes, st.lists(words))
def test_encoding_gives_the_same_tokens(counts, size, unseen):
    vocab = textbook.train(counts, size)
    tok = Tokenizer(WordPiece(vocab))
    for word in *counts, *unseen, "az":
        assert textbook.encode(word, vocab) == tok.encode(word).tokens
