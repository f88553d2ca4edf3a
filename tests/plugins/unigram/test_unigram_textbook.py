"""The textbook version of Unigram gives the same results as the fast one."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from lexigraft import Tokenizer, WordCounts
from lexigraft.plugin import Training
from lexigraft_unigram import Unigram, UnigramTrainer, fitting, textbook

LETTERS = "abé中"
words = st.text(LETTERS, min_size=1, max_size=8)
scores = st.integers(-24, -1).map(lambda quarters: quarters / 4)  # few values, so that splits tie


@given(st.fixed_dictionaries(dict.fromkeys(LETTERS, scores)), st.dictionaries(words, scores), st.lists(words))
def test_encoding_gives_the_same_pieces(characters, longer, unseen):
    pieces = characters | longer
    tok = Tokenizer(Unigram(list(pieces.items())))
    for word in *pieces, *unseen, "".join(longer):
        assert textbook.encode(word, pieces) == tok.encode(word).tokens


@given(st.dictionaries(words, st.integers(1, 50), min_size=3, max_size=10), st.integers(len(LETTERS), 16))
def test_training_gives_the_same_pieces_and_scores(counts, size):
    with mock.patch.object(fitting, "most_useful", wraps=fitting.most_useful) as rounds:
        model = UnigramTrainer(vocab_size=size).train(WordCounts(counts), Training())
    # If the last piece to stay and the first to go have equal losses, rounding decides, and either choice is right.
    for (is_optional, kept, losses, _), _ in rounds.call_args_list:
        ranked = np.sort(losses[is_optional])[::-1]
        assume(not kept or ranked[kept - 1] - ranked[kept] > 1e-9)
    assert textbook.train(counts, size) == pytest.approx(dict(model.pieces), abs=1e-4)
