"""What a row knows from its layout alone, and the shapes in which texts and options may come."""

import attrs
import pytest

from lexigraft import Padding, Truncation
from small import trained
from support import reference

MASKS = ("attention_mask", "type_ids", "special_tokens_mask", "sequence_ids", "n_sequences")


@attrs.frozen
class Counting:
    calls: list = attrs.field(factory=list, eq=False)

    def normalize(self, text):
        self.calls.append(text)
        return text


@pytest.mark.parametrize("inputs", [["the sea", "sun"], [("the sea and the sun", "sun"), ("sea", "the")]])
@pytest.mark.parametrize("shaped", [False, True])
def test_masks_need_no_second_look_at_the_text(inputs, shaped):
    tok, counting = trained("bert"), Counting()
    theirs = reference(tok)
    if shaped:
        tok = tok.replace(truncation=Truncation(7), padding=Padding(9, pad_token="[SEP]"))
        theirs.enable_truncation(7)
        theirs.enable_padding(length=9, pad_id=tok.token_to_id("[SEP]"))
    tok = tok.replace(normalizer=counting)
    rows = [*tok.encode_batch(inputs), *(tok.encode(*([row] if isinstance(row, str) else row)) for row in inputs)]
    counting.calls.clear()
    for ours, expected in zip(rows, theirs.encode_batch(inputs) * 2, strict=True):
        ours.ids.append(0)  # the list is the caller's own
        assert [getattr(ours, name) for name in MASKS] == [getattr(expected, name) for name in MASKS]
    assert not counting.calls


def test_the_rows_of_an_array_are_pairs():
    np = pytest.importorskip("numpy")
    tok = trained("bert")
    pairs = [("the sea", "sun"), ("sea", "the sun")]
    assert list(tok.encode_batch(np.array(pairs))) == list(tok.encode_batch(pairs))
    for words in [["the", "sea"], ["sun", "set"]], [[["the", "sea"], ["sun", "set"]]]:
        given = tok.encode_batch(np.array(words), is_pretokenized=True)
        assert list(given) == list(tok.encode_batch(words, is_pretokenized=True))


def test_the_settings_say_whether_special_tokens_are_split_unless_the_call_does():
    plain = trained("bert")
    tok = plain.replace(settings={"split_special_tokens": True})
    whole, split = (plain.encode("[SEP]", split_special_tokens=flag).ids for flag in (False, True))
    assert plain.encode("[SEP]").ids == whole != split
    assert tok.encode("[SEP]").ids == tok.encode_batch(["[SEP]"])[0].ids == split
    assert tok.encode("[SEP]", split_special_tokens=False).ids == whole
