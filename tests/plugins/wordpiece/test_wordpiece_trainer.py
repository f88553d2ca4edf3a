"""Training WordPiece from nothing."""

import pytest
import tokenizers

import lexigraft
from lexigraft import InvalidValueError, LexigraftWarning, Tokenizer
from lexigraft.testing import check_trainer
from lexigraft_text import decoders
from lexigraft_text.pre_tokenizers import ByteLevel, WhitespaceSplit
from lexigraft_text.word_level import WordLevel
from lexigraft_wordpiece import WordPiece, WordPieceTrainer
from support import corpus, pure, reference


def train(texts, model=None, **options):
    blank = Tokenizer(model or WordPiece(), pre_tokenizer=WhitespaceSplit())
    return lexigraft.train(blank, texts, WordPieceTrainer(**options))


@pytest.mark.kernel
def test_training_is_repeatable_for_any_order_and_path():
    words = ["cat", "cot", "cut", "bat", "bit"]
    files = {train(words[at:] + words[:at], vocab_size=18).to_str() for at in range(5)}
    with pure():
        assert files == {train(words, vocab_size=18).to_str()}


def test_the_declared_unknown_token_survives():
    tok = train(["ab"])
    assert tok.encode("z").ids == [tok.token_to_id("[UNK]")] == reference(tok).encode("z").ids


def test_the_replaced_models_options_stay_unless_the_trainer_has_its_own():
    old = WordPiece(unk_token="?", continuing_subword_prefix="@", max_input_chars_per_word=2)
    assert train(["abc ab"], old).model == WordPiece(
        {"?": 0, "a": 1, "b": 2, "c": 3, "@b": 4, "@c": 5, "ab": 6},
        "?",
        continuing_subword_prefix="@",
        max_input_chars_per_word=2,
    )
    model = train(["ab"], old, unk_token="!", continuing_subword_prefix="").model
    assert (model.unk_token, list(model.vocab)) == ("!", ["!", "a", "b", "ab"])
    assert train(["ab"], WordLevel(unk_token="?")).model.unk_token == "?"


def test_special_tokens_come_first_and_no_piece_of_them_is_learned():
    tok = train(["ab[CLS]ab"], special_tokens=["[PAD]", "[UNK]", "[CLS]"])
    assert tok.get_vocab() == {"[PAD]": 0, "[UNK]": 1, "[CLS]": 2, "a": 3, "b": 4, "##b": 5, "ab": 6}


def test_vocab_size_is_a_ceiling():
    with pytest.raises(InvalidValueError, match="at least 16"):
        train(["abcdefgh"], vocab_size=4)
    assert train(["abcdefgh"], vocab_size=17).get_vocab_size() == 17


def test_byte_level_means_every_byte():
    blank = Tokenizer(
        WordPiece(),
        pre_tokenizer=ByteLevel(add_prefix_space=False),
        decoder=decoders.Sequence([decoders.Replace("##", ""), decoders.ByteLevel()]),
    )
    tok = lexigraft.train(blank, ["ab ab"], WordPieceTrainer())
    assert tok.decode(tok.encode("ab é").ids) == "ab é"


@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_max_token_length_is_reached_and_not_passed(length):
    tok = train(["abcdefgh abc ab"], max_token_length=length)
    assert max(len(token.removeprefix("##")) for token in tok.get_vocab() if token != "[UNK]") == length


def test_digits_can_be_kept_apart():
    assert train(["ab123 ab123"], split_digits=True).encode("ab123").tokens == ["ab", "##1", "##2", "##3"]


def test_the_alphabet_and_rare_pairs_can_be_limited():
    tok = train(["ab ab ba z"], limit_alphabet=3, initial_alphabet=["q"], min_frequency=2)
    assert tok.encode("ab ba z q").tokens == ["ab", "b", "##a", "[UNK]", "q"]


def test_a_suffix_is_ignored_with_a_warning():
    with pytest.warns(LexigraftWarning, match="end_of_word_suffix"):
        assert train(["ab"], end_of_word_suffix="</w>").encode("ab").tokens == ["ab"]


@pytest.mark.parametrize(
    "options",
    [
        {"vocab_size": 1.5},
        {"min_frequency": -1},
        {"special_tokens": "[UNK]"},
        {"initial_alphabet": [1]},
        {"max_token_length": 0},
        {"split_digits": "yes"},
        {"unk_token": 0},
    ],
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(InvalidValueError, match=next(iter(options))):
        WordPieceTrainer(**options)


@pytest.mark.shared
def test_unseen_text_takes_no_more_tokens_than_with_the_references_trainer():
    seen, unseen = corpus("estonian")[1::2], corpus("estonian")[::10]
    options = {"vocab_size": 4000, "special_tokens": ["[UNK]"], "show_progress": False}
    blank = Tokenizer.preset("bert")
    theirs = reference(blank)
    theirs.train_from_iterator(seen, tokenizers.trainers.WordPieceTrainer(**options))
    ours = lexigraft.train(blank, seen, WordPieceTrainer(**options))
    expected = sum(len(row) for row in theirs.encode_batch_fast(unseen, add_special_tokens=False))
    assert len(ours.encode_batch(unseen, add_special_tokens=False).flat_ids) * 0.995 <= expected


def test_the_trainer_passes_the_conformance_suite():
    check_trainer(WordPieceTrainer(vocab_size=400), Tokenizer(WordPiece(), pre_tokenizer=WhitespaceSplit()))
