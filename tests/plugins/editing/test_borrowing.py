"""Taking tokens from another tokenizer."""

import pytest

import lexigraft
from editing_support import ENGLISH, RUSSIAN, STYLES, assert_portable, each_style, learned, tokens
from lexigraft import InvalidValueError, LexigraftWarning, Tokenizer, borrow
from lexigraft_bpe import BPE
from lexigraft_text.pre_tokenizers import Whitespace
from lexigraft_text.word_level import WordLevel
from support import corpus, pure, shared_tokenizer

ALPHABET = " ".join(f"{char} {char}{char}" for char in sorted(set("".join(RUSSIAN))))


def new_tokens(base, tok):
    return [tok.id_to_token(at) for at in range(base.id_limit, tok.id_limit)]


def everything(base, donor, texts=None):
    with pytest.warns(LexigraftWarning, match="the donor gave only"):
        return borrow(base, donor, texts)


@each_style
@pytest.mark.parametrize("lender", STYLES)
@pytest.mark.parametrize("texts", [None, RUSSIAN], ids=["alone", "with-texts"])
def test_any_model_takes_the_words_of_any_other(style, lender, texts):
    base = learned(style, *ENGLISH).with_tokens(["<end>"])
    tok = everything(base, learned(lender, *RUSSIAN), texts)
    assert base.get_vocab().items() < tok.get_vocab().items()
    assert sorted(tok.get_vocab().values()) == list(range(tok.get_vocab_size()))
    assert len(tokens(tok, "the солнце светит")) == len(tokens(base, "the")) + 2
    assert [tokens(tok, text) for text in ENGLISH] == [tokens(base, text) for text in ENGLISH]
    assert tok.added_tokens == base.added_tokens
    assert_portable(tok, ENGLISH + RUSSIAN)


@each_style
@pytest.mark.parametrize("lender", ["gpt2", "bert", "sentencepiece"])
def test_the_corpus_decides_which_come_first(style, lender):
    base, donor = learned(style, *ENGLISH, ALPHABET), learned(lender, *RUSSIAN)
    for word, other in ("шумит", "светит"), ("светит", "шумит"):
        tok = borrow(base, donor, [f"the {word}"] * 50, new_tokens=6 if isinstance(base.model, BPE) else 1)
        assert len(tokens(tok, f"the {word}")) == len(tokens(base, "the")) + 1
        assert len(tokens(tok, f"the {other}")) > len(tokens(base, "the")) + 1


@each_style
@pytest.mark.parametrize("count", [0, 1, 7, 20])
def test_exactly_so_many_are_added_on_both_paths(style, count):
    base, donor = learned(style, *ENGLISH), learned("gpt2", *RUSSIAN)
    tok = borrow(base, donor, RUSSIAN[1:], new_tokens=count)
    assert tok.get_vocab_size() == base.get_vocab_size() + count
    assert borrow(base, donor, lexigraft.count_words(base, RUSSIAN[1:]), new_tokens=count).id_limit == tok.id_limit
    with pure():
        again = (Tokenizer.from_str(each.to_str()) for each in (base, donor))
        assert borrow(*again, RUSSIAN[1:], new_tokens=count).to_str() == tok.to_str()


def test_a_token_is_normalized_and_one_that_the_pipeline_cuts_is_passed_over():
    donor = learned("llama3", "the Põhja isn't -here").with_tokens(["<tool>"])
    base = learned("bert", *ENGLISH)
    new = new_tokens(base, everything(base, donor))
    assert "pohja" in new
    assert not [token for token in new if "tool" in token or ("-" in token and len(token) > 1)]


def test_the_end_of_a_word_is_marked_in_the_borrower_s_manner():
    letters = {token: at for at, token in enumerate([*"sea", "s</w>", "e</w>", "a</w>"])}
    base = Tokenizer(BPE(letters, end_of_word_suffix="</w>"), pre_tokenizer=Whitespace())
    tok = everything(base, learned("gpt2", "a sea"))
    assert tokens(tok, "sea seas") == ["sea</w>", "sea", "s</w>"]
    assert tokens(everything(learned("gpt2", "a"), tok), "sea sea") == ["sea", "Ġsea"]


def test_a_model_that_can_only_fold_takes_whole_words():
    base = Tokenizer(WordLevel({"<unk>": 0, "a": 1}), pre_tokenizer=Whitespace())
    tok = borrow(base, learned("gpt2", *ENGLISH), ["shore shore sea sofa sofa sofa"], new_tokens=2)
    assert new_tokens(base, tok) == ["shore", "sea"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"donor": "gpt2"}, "donor must be a Tokenizer"),
        ({"new_tokens": -1}, "at least 0"),
        ({"new_tokens": 10**12}, "limit"),
        ({"texts": iter([])}, "no text"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InvalidValueError, match=message):
        borrow(learned("gpt2", *ENGLISH), **{"donor": learned("bert", *RUSSIAN), **arguments})


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize(("name", "lender"), [("gpt2", "mbert"), ("bert", "mistral"), ("t5", "mbert")])
def test_unseen_text_is_shorter_and_the_new_tokens_graft(name, lender):
    base, texts = shared_tokenizer(name), corpus("estonian" if lender == "mbert" else "code")
    tok, unseen = borrow(base, shared_tokenizer(lender), texts[1::2], new_tokens=1000), texts[::20]
    assert tok.id_limit == base.id_limit + 1000
    assert len(tok.encode_batch(unseen).flat_ids) < 0.97 * len(base.encode_batch(unseen).flat_ids)
    assert_portable(tok, unseen)
    rows = lexigraft.embedding_map(base, tok)
    assert rows[: base.id_limit] == [[at] for at in range(base.id_limit)]
    assert all(rows)
