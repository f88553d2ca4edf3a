import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effort import rounds
from lexigraft import AddedToken, LexigraftError, Padding, Tokenizer, Truncation
from small import TEXTS, trained
from support import pure, reference, shared_tokenizer

COLUMNS = ("ids", "tokens", "offsets", "word_ids", "type_ids", "special_tokens_mask", "attention_mask")
sentences = st.lists(st.sampled_from(" ".join(TEXTS[:4]).split()), max_size=9).map(" ".join)
directions = st.sampled_from(["right", "left"])


def columns(encoding):
    return {name: getattr(encoding, name) for name in COLUMNS}


@settings(max_examples=rounds(300))
@given(
    st.lists(sentences | st.tuples(sentences, sentences), min_size=1, max_size=3),
    st.builds(
        Truncation,
        st.integers(5, 16),
        st.integers(0, 2),
        st.sampled_from(["longest_first", "only_first", "only_second"]),
        directions,
    ),
    st.none()
    | st.builds(
        Padding, st.none() | st.integers(0, 20), pad_to_multiple_of=st.none() | st.just(4), direction=directions
    ),
    st.booleans(),
)
def test_truncation_overflow_and_padding_equal_the_reference(inputs, truncation, padding, special):
    tok = trained("bert").replace(truncation=truncation, padding=padding)
    try:
        batch = tok.encode_batch(inputs, add_special_tokens=special)
    except ValueError as error:
        assert "stride" in str(error) or "strategy" in str(error)  # noqa: PT017
        return
    for ours, theirs in zip(batch, reference(tok).encode_batch(inputs, add_special_tokens=special), strict=True):
        assert columns(ours) == columns(theirs)
        assert list(map(columns, ours.overflowing)) == list(map(columns, theirs.overflowing))
    assert Tokenizer.from_str(tok.to_str()).encode_batch(inputs, add_special_tokens=special)[:] == batch[:]


@pytest.mark.parametrize("style", ["gpt2", "bert", "sentencepiece"])
def test_pre_split_input_equals_the_reference(style):
    tok, words, more = trained(style), ["the", "sea shore", "", "is!"], ["she", "sells"]
    assert columns(tok.encode(words, is_pretokenized=True)) == columns(
        reference(tok).encode(words, is_pretokenized=True)
    )
    rows = tok.encode_batch([more, (words, more)], is_pretokenized=True)
    assert list(map(columns, rows)) == list(
        map(columns, reference(tok).encode_batch([more, (words, more)], is_pretokenized=True))
    )


def test_lookups_between_characters_words_and_tokens_equal_the_reference():
    tok = trained("bert")
    ours, theirs = tok.encode("surely silent", "sea shores"), reference(tok).encode("surely silent", "sea shores")
    assert ours.sequence_ids == theirs.sequence_ids
    for at in range(16):
        for name in ("token_to_chars", "token_to_word", "token_to_sequence"):
            assert getattr(ours, name)(at) == getattr(theirs, name)(at), (name, at)
        for name in ("char_to_token", "char_to_word", "word_to_tokens", "word_to_chars"):
            assert [getattr(ours, name)(at, which) for which in (0, 1)] == [
                getattr(theirs, name)(at, which) for which in (0, 1)
            ]


def test_a_call_overrides_or_turns_off_the_saved_truncation_and_padding():
    tok = trained("bert").replace(truncation=Truncation(4), padding=Padding(6))
    assert tok.encode(TEXTS[0]).attention_mask == [1, 1, 1, 1, 0, 0]
    assert tok.encode(TEXTS[0], truncation=Truncation(5)).attention_mask == [1, 1, 1, 1, 1, 0]
    assert tok.encode(TEXTS[0], truncation=None, padding=None) == trained("bert").encode(TEXTS[0])


def test_a_padded_batch_becomes_arrays():
    tok = trained("bert")
    batch = tok.encode_batch(["the", "the sea"], pair=["sea", "the"], padding=Padding(direction="left"))
    cls, sep, pad, the, sea = map(tok.token_to_id, ["[CLS]", "[SEP]", "[PAD]", "the", "sea"])
    for arrays in batch.to_numpy(), pickle.loads(pickle.dumps(batch)).to_numpy():
        assert arrays["input_ids"].tolist() == [[pad, cls, the, sep, sea, sep], [cls, the, sea, sep, the, sep]]
        assert arrays["attention_mask"].tolist() == [[0, 1, 1, 1, 1, 1], [1] * 6]
        assert arrays["token_type_ids"].tolist() == [[0, 0, 0, 0, 1, 1]] * 2
    with pytest.raises(ValueError, match="3 to 4 tokens; encode with padding"):
        tok.encode_batch(["the", "the sea"]).to_numpy()


def test_the_flat_batch_has_the_promised_shapes_even_when_empty():
    for texts in [], [""], ["the sea", "", "the"]:
        batch = trained("gpt2").encode_batch(iter(texts))
        total = sum(map(len, batch))
        assert (batch.flat_ids.dtype, batch.flat_ids.shape) == (np.uint32, (total,))
        assert batch.flat_offsets.shape == (total, 2)
        assert np.diff(batch.row_starts).tolist() == [len(row) for row in batch]


def test_an_encoding_pickles_without_its_tokenizer():
    encoding = trained("bert").encode(TEXTS[0], truncation=Truncation(6, 1))
    data = pickle.dumps(encoding)
    assert pickle.loads(data) == encoding
    assert pickle.loads(data).overflowing == encoding.overflowing
    assert b"WordPiece" not in data


@pytest.mark.parametrize(
    ("truncation", "message"),
    [(Truncation(5, 3), "stride is 3.*leaves 3 tokens"), (Truncation(1), "special tokens alone take 2")],
)
def test_impossible_truncation_is_refused(truncation, message):
    with pytest.raises(ValueError, match=message):
        trained("bert").encode(TEXTS[0], truncation=truncation)


def test_threads_with_different_truncation_each_get_their_own():
    tok = trained("bert")
    with ThreadPoolExecutor(2) as pool:
        lengths = pool.map(
            lambda n: {len(tok.encode(TEXTS[0] * 3, truncation=Truncation(n))) for _ in range(500)}, [8, 16]
        )
    assert list(lengths) == [{8}, {16}]


@pytest.mark.kernel
@pytest.mark.parametrize(
    "text", ["a\ud800", "😀" * 20 + "\udfff", "é " * 60_000 + "\ud800"], ids=["short", "wide", "long"]
)
def test_a_lone_surrogate_is_refused_with_its_position(text):
    with pytest.raises(ValueError, match=f"lone surrogate.*position {len(text) - 1}"):
        trained("gpt2").encode(text)
    with pytest.raises(ValueError, match=f"text 1 has a lone surrogate.*position {len(text) - 1}"):
        trained("gpt2").encode_batch(["fine", text])
    with pure(), pytest.raises(ValueError, match=f"position {len(text) - 1}"):
        trained("gpt2").replace().encode(text)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tok: tok.encode(b"sea"), "must be a str, not bytes"),
        (lambda tok: tok.encode(["the", "sea"]), "is_pretokenized=True"),
        (lambda tok: tok.encode("sea", is_pretokenized=True), "must be a list of str"),
        (lambda tok: tok.encode_batch("sea"), "for one text, use encode"),
        (lambda tok: tok.encode_batch(["sea", None]), "text 1 must be a str, not NoneType"),
        (lambda tok: tok.encode_batch(["a", "b"], pair=["c"]), "2 texts, but pair has 1"),
        (lambda tok: tok.encode("sea", truncation=12), "must be a Truncation"),
        (lambda tok: tok.encode("sea", padding=True), "no token to pad with"),
        (lambda tok: tok.encode("sea", padding=Padding(pad_token="<nope>")), '"<nope>" is not in the vocabulary'),
        (lambda tok: Truncation(4, strategy="longest"), 'did you mean "longest_first"'),
        (lambda tok: tok.replace(normaliser=None), 'did you mean "normalizer"'),
        (lambda tok: tok.replace(normalizer="NFC"), "must be an object with the method `normalize`"),
    ],
)
def test_a_wrong_argument_is_explained(call, message):
    with pytest.raises(LexigraftError, match=message):
        call(trained("gpt2"))


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "text", "offsets"),
    [("xlmr", "\x10\x10cat dog", [(2, 5), (6, 9)]), ("qwen", "xe\u0301 y", [(0, 1), (1, 3), (3, 5)])],
)
def test_a_span_covers_the_characters_that_made_the_token(name, text, offsets):
    assert shared_tokenizer(name).encode(text, add_special_tokens=False).offsets == offsets


@pytest.mark.shared
@pytest.mark.parametrize("name", ["t5", "xlmr", "o200k", "mistral", "bert"])
def test_text_never_yields_a_special_id_when_special_tokens_are_split(name):
    tok = shared_tokenizer(name).with_tokens([AddedToken("the", special=True)])
    special = {number: token.content for number, token in tok.added_tokens.items() if token.special}
    for content in special.values():
        for text in content, f"x{content}", f"{content} {content}{content}":
            assert set(tok.encode(text, add_special_tokens=False).ids) & special.keys()  # and it fills the cache
            ids = tok.encode(text, add_special_tokens=False, split_special_tokens=True).ids
            assert not set(ids) & special.keys() - ({tok.token_to_id("<unk>")} if name == "t5" else set())
            if name in ("o200k", "mistral"):
                assert tok.decode(ids) == text


@pytest.mark.kernel
def test_a_seed_repeats_dropout_on_both_paths_and_in_the_details():
    import attrs

    def run():
        tok = trained("gpt2").with_model(attrs.evolve(trained("gpt2").model, dropout=0.4))
        batch = tok.encode_batch([TEXTS[0]] * 4, seed=7)
        assert tok.encode(TEXTS[0], seed=7) == batch[0]
        unseeded = tok.encode(TEXTS[0])
        assert unseeded.tokens == [tok.id_to_token(number) for number in unseeded.ids]
        return [row.tokens for row in batch]

    rows = run()
    assert len(set(map(tuple, rows))) == 4
    with pure():
        assert run() == rows
