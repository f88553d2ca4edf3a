"""The shared tokenizers against the reference, on real text."""

import copy
import pickle
import unicodedata

import numpy as np
import pytest

from effort import rounds, sampled
from lexigraft import Tokenizer
from support import CORPORA, TOKENIZERS, corpus, pure, reference, shared_tokenizer, tokenizer_path

pytestmark = pytest.mark.shared


def sample():
    texts = [text[:1500] for name in CORPORA for text in corpus(name)[:: len(corpus(name)) // 12]]
    return [*texts, "", " ", "<s> a <mask> [MASK]</s><|endoftext|> <|im_end|>  [CLS]<extra_id_1>"]


def documents(name, step):
    """A share of each corpus. The reference is slow, so the tokenizers divide the documents between them."""
    return [text for source in CORPORA for text in sampled(corpus(source), step, TOKENIZERS.index(name))]


def batches(texts, size=200):
    return (texts[at : at + size] for at in range(0, len(texts), size))


@pytest.mark.slow
@pytest.mark.parametrize("name", TOKENIZERS)
def test_ids_and_decoded_text_equal_the_reference(name):
    ours, theirs = shared_tokenizer(name), reference(name)
    for texts in batches(documents(name, len(TOKENIZERS))):
        bare = theirs.encode_batch_fast(texts, add_special_tokens=False)
        assert [row.ids for row in ours.encode_batch(texts, add_special_tokens=False)] == [row.ids for row in bare]
        rows = [row.ids for row in ours.encode_batch(texts)]
        assert rows == [theirs.post_process(row).ids for row in bare]
        assert ours.decode_batch(rows) == theirs.decode_batch(rows)
        rows = sampled(rows, 12)
        assert ours.decode_batch(rows, False) == theirs.decode_batch(rows, False)


def covers_more_marks(text, ours, theirs):
    """Whether our span is the reference's and the rest of the characters that were composed into its ends."""
    start, end = ours
    extra = text[start : theirs[0]] + text[theirs[1] : end]
    joins = any(unicodedata.category(char)[0] == "M" or char in "\r\n" for char in text[start:end])
    return start <= theirs[0] and theirs[1] <= end and len(extra) <= 6 and joins


@pytest.mark.slow
@pytest.mark.parametrize("name", TOKENIZERS)
def test_offsets_word_ids_and_masks_equal_the_reference(name):
    ours, theirs = shared_tokenizer(name), reference(name)
    for texts in batches(documents(name, 48)):
        batch = ours.encode_batch(texts)
        flat = np.split(batch.flat_offsets, batch.row_starts[1:-1])
        for text, row, offsets, expected in zip(texts, batch, flat, theirs.encode_batch(texts), strict=True):
            for column in ("tokens", "word_ids", "type_ids", "attention_mask", "special_tokens_mask"):
                assert getattr(row, column) == getattr(expected, column), column
            assert offsets.ravel().tolist() == [bound for span in row.offsets for bound in span]
            # The reference misplaces offsets after a normalizer deletes the first character.
            if row.offsets != expected.offsets and ours.normalizer.normalize(text[0]):
                for span, other in zip(row.offsets, expected.offsets, strict=True):
                    assert span == other or covers_more_marks(text, span, other), (text[span[0] : span[1]], span, other)


@pytest.mark.kernel
@pytest.mark.parametrize("name", TOKENIZERS)
def test_python_gives_what_the_kernels_give(name):
    native = shared_tokenizer(name)
    expected = list(native.encode_batch(sample()))
    with pure():
        python = Tokenizer.from_file(tokenizer_path(name))
        assert not any(stage.native for stage in python.explain().stages)
        assert list(python.encode_batch(sample())) == expected
        decoded = python.decode_batch(row.ids for row in expected)
    assert decoded == native.decode_batch(row.ids for row in expected)


@pytest.mark.parametrize("name", TOKENIZERS)
def test_no_stage_runs_in_python(name):
    explanation = shared_tokenizer(name).explain()
    assert "python" not in explanation
    assert {"model", "decoder"} <= {stage.kind for stage in explanation.stages}


@pytest.mark.parametrize("name", TOKENIZERS)
def test_a_saved_pickled_or_copied_tokenizer_acts_like_its_source(name, tmp_path):
    tok = Tokenizer.from_file(tokenizer_path(name))
    expected = [row.ids for row in reference(name).encode_batch(sample())]
    tok.save(tmp_path / "once.json")
    reloaded = Tokenizer.from_file(tmp_path / "once.json")
    reloaded.save(tmp_path / "twice.json")
    assert (tmp_path / "once.json").read_bytes() == (tmp_path / "twice.json").read_bytes()
    assert [row.ids for row in reference(tok).encode_batch(sample())] == expected
    assert tok.get_vocab() == reference(name).get_vocab()
    for twin in reloaded, pickle.loads(pickle.dumps(tok)), copy.deepcopy(tok):
        assert twin == tok
        assert [row.ids for row in twin.encode_batch(sample())] == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bert", "o200k", "qwen", "xlmr"])
def test_code_points_alone_and_between_letters(name):
    ours, theirs = shared_tokenizer(name), reference(name)
    higher_planes = range(0x20000, 0x110000)  # nearly all ideographs, private or unassigned
    characters = [chr(code) for code in (*range(0xD800), *range(0xE000, 0x20000), *sampled(higher_planes, 16))]
    for some in batches(characters, 50_000):
        texts = [*some, *(f"a{char}b" for char in some)]
        expected = [row.ids for row in theirs.encode_batch_fast(texts, add_special_tokens=False)]
        batch = ours.encode_batch(texts, add_special_tokens=False)
        assert np.diff(batch.row_starts).tolist() == list(map(len, expected))
        assert batch.flat_ids.tolist() == [token for row in expected for token in row]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "o200k", "qwen", "mistral", "bert", "xlmr"])
@pytest.mark.parametrize("unit", ["a", " ", "7", "\n", "中", "\u0301"])
def test_one_huge_word_gives_the_reference_ids(name, unit):
    text = unit * (rounds(1_000_000) // len(unit.encode()))
    try:
        expected = reference(name).encode_batch_fast([text])[0].ids
    except BaseException as error:  # its regex engine gives up on some of these
        if type(error).__name__ != "PanicException":
            raise
        assert shared_tokenizer(name).decode(shared_tokenizer(name).encode(text).ids) == text
    else:
        assert shared_tokenizer(name).encode(text).ids == expected


@pytest.mark.kernel
@pytest.mark.parametrize("name", TOKENIZERS)
def test_a_long_text_that_threads_share_encodes_as_one(name):
    text = "\n".join([*corpus("multilingual")[::60], corpus("code")[3][:60_000], *corpus("estonian")[:60]])
    assert len(text) > 200_000
    ours, expected = shared_tokenizer(name).encode(text), reference(name).encode(text)
    assert ours.ids == expected.ids
    assert ours.word_ids == expected.word_ids
    assert [start for start, _ in ours.offsets] == [start for start, _ in expected.offsets]
