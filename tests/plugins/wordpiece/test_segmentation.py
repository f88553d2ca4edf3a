"""The corpus in pieces, as extending, pruning and borrowing keep it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexigraft import WordCounts
from lexigraft_wordpiece import WordPiece
from lexigraft_wordpiece.segmentation import Segmentation
from support import pure

texts = st.text("ab#é中😀", min_size=1, max_size=6)
token_lists = st.lists(st.tuples(st.sampled_from(["", "##"]), texts.map(lambda text: text[:3])).map("".join))


@pytest.mark.kernel
@given(
    st.sampled_from(["##", "#", ""]),
    st.dictionaries(texts, st.integers(1, 9)),
    st.lists(st.tuples(st.booleans(), token_lists), max_size=5),
)
def test_both_paths_cut_as_the_model_does_while_tokens_come_and_go(prefix, counts, changes):
    def model_of(tokens):
        vocab = {token: at for at, token in enumerate(tokens)}
        return WordPiece(vocab, continuing_subword_prefix=prefix, max_input_chars_per_word=5)

    start, words = model_of(["[UNK]", "a", "##a", "##b"]), WordCounts(counts)
    native = Segmentation(start, words)
    with pure():
        python = Segmentation(start, words)
    for comes, tokens in changes:
        for corpus in native, python:
            (corpus.add if comes else corpus.remove)(tokens)
        model, expected = model_of(native.tokens), {}
        for word, count in counts.items():
            for token in (model.vocab.token(token_id) for token_id, _, _ in model.tokenize(word)):
                expected[token] = expected.get(token, 0) + count
        expected.pop("[UNK]", None)
        assert native.usage() == python.usage() == expected
        assert (native.missing(), native.split_words()) == (python.missing(), python.split_words())
