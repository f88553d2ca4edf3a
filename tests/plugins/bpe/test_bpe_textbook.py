"""The textbook version of BPE gives the same results as the fast one."""

from hypothesis import given
from hypothesis import strategies as st

from lexigraft import Tokenizer, WordCounts
from lexigraft.plugin import Training
from lexigraft_bpe import BPE, BpeTrainer, textbook

LETTERS = "abé中"
words = st.text(LETTERS, min_size=1, max_size=12)
word_counts = st.dictionaries(words, st.integers(1, 9), max_size=12).map(lambda counts: {LETTERS: 1} | counts)
sizes = st.integers(len(LETTERS), 60)


@given(word_counts, sizes)
def test_training_gives_the_same_vocabulary_and_merges(counts, size):
    model = BpeTrainer(vocab_size=size).train(WordCounts(counts), Training())
    assert textbook.train(counts, size) == (dict(model.vocab), list(model.merges))


@given(word_counts, sizes, words, st.data())
def test_encoding_gives_the_same_tokens_with_merges_in_any_order(counts, size, unseen, data):
    vocab, learned = textbook.train(counts, size)
    for merges in learned, data.draw(st.permutations(learned)):
        tok = Tokenizer(BPE(vocab, merges))
        for word in *counts, unseen:
            assert textbook.encode(word, merges) == tok.encode(word).tokens
