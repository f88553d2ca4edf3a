"""What the core promises of extend, fold, prune and rename, whatever the model."""

import pytest

import lexigraft
from lexigraft import AddedToken, LexigraftWarning, Padding, Tokenizer
from small import TEXTS, trained
from support import reference, shared_tokenizer

NEW = ["lumi sajab tasa, lumi katab maa", "tasa sajab lumi ja tuul puhub", "tuul puhub, maa magab"] * 4
each_style = pytest.mark.parametrize("style", ["gpt2", "llama3", "bert", "sentencepiece"])


def assert_portable(tok):
    assert reference(tok).get_vocab() == tok.get_vocab()
    assert [row.ids for row in reference(tok).encode_batch(NEW + TEXTS)] == [
        row.ids for row in tok.encode_batch(NEW + TEXTS)
    ]


@each_style
def test_extension_pins_what_exists_and_comes_after_it(style):
    base = trained(style).with_tokens(["<end>"])
    tok = lexigraft.extend(base, iter(NEW), new_tokens=6)
    assert base.get_vocab().items() < tok.get_vocab().items()
    assert sorted(tok.get_vocab().values()) == list(range(base.get_vocab_size() + 6))
    assert tok.with_tokens(["<later>"]).token_to_id("<later>") == base.get_vocab_size() + 6
    assert tok.added_vocabulary.place_of("<end>") is None
    assert_portable(tok)


@each_style
def test_text_to_keep_encodes_as_before(style):
    base, keep = trained(style), ["the tuul sajab"]
    tok = lexigraft.extend(base, NEW + keep, new_tokens=4, keep=keep)
    assert tok.encode(keep[0]).ids == base.encode(keep[0]).ids


def test_too_little_text_is_said():
    with pytest.warns(LexigraftWarning, match="only 1 of the 50 new tokens"):
        assert lexigraft.extend(trained("gpt2"), ["zq"], new_tokens=50, min_frequency=1).get_vocab_size() == 301


@each_style
def test_pruning_closes_up_or_leaves_ids_for_an_extension(style):
    base = trained(style).with_tokens(["<end>"])
    size = base.get_vocab_size()
    pruned = lexigraft.prune(base, TEXTS[:1], remove=5)
    assert sorted(pruned.get_vocab().values()) == list(range(size - 5))
    assert pruned.token_to_id("<end>") == size - 6
    assert_portable(pruned)

    gapped = lexigraft.prune(base, TEXTS[:1], remove=5, keep_ids=True)
    refilled = lexigraft.extend(gapped, NEW, new_tokens=5, reuse_ids=True)
    assert gapped.get_vocab().items() < base.get_vocab().items()
    assert gapped.get_vocab().items() < refilled.get_vocab().items()
    assert sorted(refilled.get_vocab().values()) == list(range(size))
    assert_portable(refilled)


@each_style
def test_a_folded_word_is_one_token_and_splits_no_other_word(style):
    reports = []
    base = trained(style)
    tok = lexigraft.fold(base, ["shoreline"], report=reports.append)
    assert base.get_vocab().items() < tok.get_vocab().items()
    assert len(tok.encode("shoreline", add_special_tokens=False)) == 1
    assert len(tok.encode("shoreline shoreline", add_special_tokens=False)) == 2
    assert {*reports[0].folded, *reports[0].intermediate} == tok.get_vocab().keys() - base.get_vocab().keys()
    assert all(token.endswith("shoreline") for token in reports[0].folded)
    assert len(tok.pre_tokenize("unshorelined")) == 1
    assert_portable(tok)
    assert lexigraft.fold(tok, ["shoreline"], report=reports.append) == tok
    assert reports[1].present == ("shoreline",)


def test_a_word_that_the_pre_tokenizer_cuts_is_named_with_the_remedy():
    with pytest.raises(ValueError, match=r'cannot fold "new_2001", "a b".*"new", "_", "2001".*with_tokens'):
        lexigraft.fold(trained("gpt2"), ["fine", "new_2001", "a b"])


@each_style
def test_renaming_keeps_the_id_and_carries_every_reference(style):
    base = trained(style).with_tokens([AddedToken("<reserved_0>", special=True, lstrip=True)])
    base = base.replace(padding=Padding(4, pad_token="<reserved_0>"))
    names = {token.content: f"<new {number}>" for number, token in base.added_tokens.items()}
    tok = lexigraft.rename(base, names)
    assert tok.get_vocab() == {names.get(token, token): number for token, number in base.get_vocab().items()}
    assert tok.roles == {role: names[token] for role, token in base.roles.items()}
    assert tok.encode("☃").ids == base.encode("☃").ids
    assert tok.encode("").tokens == [names[token] for token in base.encode("").tokens]
    assert tok.encode(f"a {names['<reserved_0>']}").ids == base.encode("a <reserved_0>").ids
    assert_portable(tok)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"[MASKS]": "<x>"}, 'not in the vocabulary; did you mean "\\[MASK\\]"'),
        ({"[MASK]": "sea"}, "which is the token with id"),
        ({"[MASK]": "<x>", "[PAD]": "<x>"}, "cannot rename both"),
        ({"sea": "<x>"}, "uses it for ordinary text"),
        ({"##s": "<x>"}, "uses it for ordinary text"),
    ],
)
def test_a_rename_that_would_do_harm_is_refused(names, message):
    with pytest.raises(ValueError, match=message):
        lexigraft.rename(trained("bert"), names)


@pytest.mark.shared
def test_an_unused_entry_of_the_model_can_be_renamed():
    tok = Tokenizer.from_str(lexigraft.rename(shared_tokenizer("bert"), {"[unused0]": "<tool>"}).to_str())
    assert tok.encode("a <tool>").ids == reference(tok).encode("a <tool>").ids == [101, 1037, 1, 102]
    assert (tok.token_to_id("[unused0]"), tok.get_vocab_size()) == (None, 30522)
