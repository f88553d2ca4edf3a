"""Removing tokens by name, by script and by pattern."""

import pickle

import pytest
import regex

import lexigraft
from editing_support import ENGLISH, RUSSIAN, assert_portable, each_style, learned, tokens
from lexigraft import AddedToken, InvalidValueError, LexigraftWarning, Padding, Tokenizer, remove
from lexigraft_bpe import BPE
from lexigraft_text.word_level import WordLevel
from lexigraft_unigram import Unigram
from lexigraft_wordpiece import WordPiece
from support import corpus, shared_tokenizer


def removed(tok, **options):
    reports = []
    return remove(tok, report=reports.append, **options), reports[0]


@each_style
def test_a_script_goes_but_can_still_be_spelt(style):
    base = learned(style, *ENGLISH, *RUSSIAN)
    tok, report = removed(base, scripts=["Cyrillic"])
    assert not [at for at in range(tok.id_limit) if regex.search(r"\p{Cyrillic}{2}", tok.decode([at]))]
    assert {*report.removed, *report.dependent} == base.get_vocab().keys() - tok.get_vocab().keys()
    for text in RUSSIAN:
        assert tok.decode(tok.encode(text).ids) == base.decode(base.encode(text).ids) == text
        assert len(tokens(tok, text)) > len(tokens(base, text))
    assert [tokens(tok, text) for text in ENGLISH] == [tokens(base, text) for text in ENGLISH]
    assert sorted(tok.get_vocab().values()) == list(range(tok.get_vocab_size()))
    assert_portable(tok, ENGLISH + RUSSIAN)
    assert lexigraft.embedding_map(base, tok) == [[base.token_to_id(tok.id_to_token(i))] for i in range(tok.id_limit)]


@each_style
def test_with_keep_ids_no_id_moves(style):
    base = learned(style, *ENGLISH, *RUSSIAN).with_tokens(["<end>"])
    tok, _ = removed(base, pattern="ell", keep_ids=True)
    assert tok.get_vocab().items() < base.get_vocab().items()
    assert not [token for token in tok.get_vocab() if "ell" in token]
    assert_portable(tok, [*ENGLISH, "<end>"])


def test_what_is_built_from_a_removed_token_goes_too_and_a_warning_says_so():
    vocab = {token: at for at, token in enumerate([*"abc", "ab", "bc", "abc", "abcc", "cc"])}
    base = Tokenizer(BPE(vocab, ["a b", "b c", "a bc", "ab c", "abc c", "c c"]))
    with pytest.warns(LexigraftWarning, match='also removed 2 tokens .*"abc", "abcc"; kept 1 token .* spelt: "a"'):
        assert list(remove(base, ["ab", "a"]).get_vocab()) == [*"abc", "bc", "cc"]
    assert "abc" in remove(base, ["bc"]).get_vocab()  # its merge from "bc" never applies


@pytest.mark.parametrize(
    "model",
    [
        WordPiece({token: at for at, token in enumerate(["[UNK]", "a", "##b", "ab", "aõ"])}),
        Unigram([("[UNK]", 0.0), ("a", -3.0), ("b", -3.0), ("ab", -4.0), ("aõ", -4.0)], unk_id=0),
    ],
    ids=type,
)
def test_a_token_stays_if_it_alone_has_a_character(model):
    _, report = removed(Tokenizer(model), tokens=["ab", "aõ", "a"])
    assert (report.removed, report.needed) == (("ab",), ("a", "aõ"))
    assert pickle.loads(pickle.dumps(report)) == report


@pytest.mark.parametrize("style", ["sentencepiece", "llama2"])
def test_a_character_goes_where_bytes_can_spell_it_but_the_space_never(style):
    tok, report = removed(learned(style, *ENGLISH, *RUSSIAN), tokens=["м", "▁", "<0xD0>"])
    assert (report.removed, set(report.needed)) == (("м",), {"▁", "<0xD0>"})
    assert tok.decode(tok.encode("a м").ids) == "a м"


def test_the_start_of_a_character_counts_for_its_script():
    base = learned("gpt2", "a б в г д é è ê")
    assert {"ĠÐ", "ĠÃ"} <= base.get_vocab().keys()
    assert {"ĠÐ", "ĠÃ"} & removed(base, scripts=["Cyrl"])[0].get_vocab().keys() == {"ĠÃ"}


@each_style
def test_a_pattern_sees_text_and_not_markers(style):
    base = learned(style, *ENGLISH)
    _, report = removed(base, pattern="^sea$")
    assert tokens(base, "the sea")[-1] in report.removed
    with pytest.warns(LexigraftWarning, match="no token matches"):
        assert remove(base, pattern="^(Ġ|▁|##)") == base


def test_added_tokens_go_only_if_they_are_meant_and_nothing_needs_them():
    extra = [AddedToken(f"<extra_{n}>", special=True) for n in range(4)]
    settings = {"chat_template": "<extra_1>{{ text }}", "extra_special_tokens": ["<extra_0>", "<extra_1>"]}
    base = learned("bert", *ENGLISH).with_tokens(extra).replace(settings=settings)
    base = base.replace(padding=Padding(pad_token="<extra_3>"))
    assert removed(base, pattern=r"\d")[0].added_vocabulary.ids.keys() == base.added_vocabulary.ids.keys()
    tok, report = removed(base, tokens=["[CLS]"], pattern="extra_")
    assert (report.removed, report.in_use) == (("<extra_0>", "<extra_2>"), ("[CLS]", "<extra_1>", "<extra_3>"))
    assert tok.settings["extra_special_tokens"] == ["<extra_1>"]
    assert tok.padding.pad_id == tok.token_to_id("<extra_3>") == base.id_limit - 3
    assert_portable(tok, ["<extra_0> sea <extra_1>"])


def test_a_model_that_can_only_prune_takes_part():
    base = Tokenizer(WordLevel({"<unk>": 0, "tea": 1, "чай": 2, "sea": 3}))
    assert remove(base, scripts=["Cyrillic"]).get_vocab() == {"<unk>": 0, "tea": 1, "sea": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to remove"),
        ({"tokens": "sea"}, r"as in \['sea'\]"),
        ({"tokens": [7]}, "only str, not 7"),
        ({"tokens": ["Ġsea", "sofa"]}, 'cannot remove "sofa": the vocabulary has no such token'),
        ({"scripts": ["Elvish"]}, 'no script "Elvish"'),
        ({"scripts": ["Latin}|."]}, "no script"),
        ({"pattern": "(a"}, "not a regular expression"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InvalidValueError, match=message):
        remove(learned("gpt2", *ENGLISH), **options)


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize("name", ["qwen", "mistral", "mbert", "xlmr"])
def test_text_that_used_no_removed_token_keeps_its_tokens(name):
    base, texts = shared_tokenizer(name), corpus("multilingual")[::100]
    tok, report = removed(base, scripts=["Cyrillic", "Han"])
    gone, unchanged = {*report.removed, *report.dependent}, 0
    for text in texts:
        assert tok.decode(tok.encode(text).ids) == base.decode(base.encode(text).ids)
        if gone.isdisjoint(before := tokens(base, text)):
            assert tokens(tok, text) == before
            unchanged += 1
    assert 0 < unchanged < len(texts)
    assert_portable(tok, texts)
