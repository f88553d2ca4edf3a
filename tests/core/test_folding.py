"""Where a folded word works, and what folding leaves as it was."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lexigraft
from editing_support import ENGLISH, STYLES, assert_portable, learned
from lexigraft import InvalidValueError, Tokenizer
from lexigraft_text.pre_tokenizers import Metaspace
from lexigraft_unigram import Unigram
from support import awkward_text, pure


def unigram(*pieces):
    letters = [(char, -5.0) for char in "▁abcx()"]
    return Tokenizer(Unigram([("<unk>", 0.0), *letters, *pieces], unk_id=0), pre_tokenizer=Metaspace())


@pytest.mark.parametrize("base", [unigram, lambda: learned("bert", *ENGLISH, "x ax ( )")], ids=["unigram", "wordpiece"])
def test_a_folded_word_is_known_anywhere(base):
    texts = ["{x}", "(жук)", "xжукx", "x{}"]
    tok = lexigraft.fold(base(), ["{", "}", "жук"])
    assert tok.token_to_id(tok.model.unk_token) not in tok.encode_batch(texts).flat_ids
    assert "##{" not in tok.get_vocab()  # BERT's pre-tokenizer never leaves it inside a word
    assert_portable(tok, texts)


def test_a_folded_piece_leads_its_split_by_more_than_single_precision_loses():
    assert dict(lexigraft.fold(unigram(), ["ab"]).model.pieces)["▁ab"] == pytest.approx(-14.95)


def test_the_lead_of_a_folded_piece_hides_no_old_piece():
    tok = lexigraft.fold(unigram(("▁abc", -19.99)), ["a", "ab", "abc"])
    assert tok.encode("a ab abc").tokens == ["▁a", "▁ab", "▁abc"]


@pytest.mark.kernel
@given(st.sampled_from(STYLES), st.lists(awkward_text.map(lambda text: text[:3]) | st.just("<end>"), max_size=3))
def test_both_paths_fold_alike(style, words):
    saved = learned(style, *ENGLISH).with_tokens(["<end>"]).to_str()

    def outcome():
        reports = []
        try:
            return lexigraft.fold(Tokenizer.from_str(saved), words, report=reports.append).to_str(), reports
        except InvalidValueError as error:
            return str(error)

    with pure():
        expected = outcome()
    assert outcome() == expected
