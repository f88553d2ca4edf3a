"""Random compositions of every component: the Python path, the native path and the reference must agree."""

import json
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effort import rounds
from lexigraft import LexigraftWarning, Tokenizer
from pipelines import pipelines
from support import awkward_text, pure, reference

pytestmark = pytest.mark.kernel
COLUMNS = ("ids", "tokens", "offsets", "word_ids", "type_ids", "special_tokens_mask", "attention_mask", "sequence_ids")


def load(document):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LexigraftWarning)  # the ids in these added_tokens are arbitrary
        return Tokenizer.from_str(json.dumps(document))


def observe(tok, inputs, **options):
    batch = tok.encode_batch(inputs, **options)
    assert batch.flat_ids.tolist() == [token for row in batch for token in row.ids]
    assert batch.flat_offsets.tolist() == [list(span) for row in batch for span in row.offsets]
    return [{name: getattr(row, name) for name in COLUMNS} | {"text": tok.decode(row.ids)} for row in batch]


def unless_it_panics(call, *args, **kwargs):
    try:
        return call(*args, **kwargs)
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        return None


@settings(max_examples=rounds(600))
@given(pipelines(), st.lists(awkward_text, min_size=2, max_size=4), st.booleans())
def test_python_native_and_the_reference_agree(document, texts, special):
    texts = [*texts, " ".join(texts * 2)]
    options = {"add_special_tokens": special}
    native = load(document)
    singles, pairs = observe(native, texts, **options), observe(native, [tuple(texts[:2])], **options)
    plain = observe(native, texts, split_special_tokens=True)
    with pure():
        python = load(document)
        assert observe(python, texts, **options) == singles
        assert observe(python, [tuple(texts[:2])], **options) == pairs
        assert observe(python, texts, split_special_tokens=True) == plain

    theirs, saved = reference(document), reference(native)
    for ours, given_texts in zip([*singles, *pairs], [*zip(texts), texts[:2]], strict=True):
        if (expected := unless_it_panics(theirs.encode, *given_texts, **options)) is not None:
            for name in ("ids", "word_ids", "type_ids", "special_tokens_mask", "attention_mask"):
                assert ours[name] == getattr(expected, name), name
            assert saved.encode(*given_texts, **options).ids == ours["ids"]
