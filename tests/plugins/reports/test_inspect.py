import re

import pytest

from lexigraft import Tokenizer
from lexigraft_bpe import BPE
from lexigraft_reports import operations
from lexigraft_unigram import Unigram
from lexigraft_wordpiece import WordPiece
from small import TEXTS, trained


def inspect(tokenizer, text):
    return str(operations.inspect(tokenizer, text=text))


def reasons(tokenizer, word):
    """The lines of the last paragraph, each as a remark and its tokens."""
    return [tuple(re.split("  +", line.strip())) for line in inspect(tokenizer, word).split("\n\n")[-1].split("\n")[1:]]


def test_bpe_shows_its_merges_in_order():
    model = BPE({"a": 0, "b": 1, "c": 2, "bc": 3, "ab": 4, "abc": 5}, [("b", "c"), ("a", "b"), ("a", "bc")])
    assert reasons(Tokenizer(model), "abcab") == [
        ("before any merge", "a|b|c|a|b"),
        ('merge 0 joins "b" and "c"', "a|bc|a|b"),
        ('merge 1 joins "a" and "b"', "a|bc|ab"),
        ('merge 2 joins "a" and "bc"', "abc|ab"),
    ]


def test_wordpiece_shows_its_longest_matches():
    tokenizer = Tokenizer(WordPiece({"[UNK]": 0, "u": 1, "un": 2, "##able": 3}))
    assert reasons(tokenizer, "unable") == [
        ('the longest match at "unable" is "un"', "un"),
        ('the longest match at "##able" is "##able"', "un|##able"),
    ]
    assert reasons(tokenizer, "unfit")[-1] == ('no token matches at "##fit", so the whole word is unknown', "[UNK]")


def test_unigram_shows_its_best_paths_with_their_scores():
    tokenizer = Tokenizer(Unigram([("<unk>", 0.0), ("a", -2.0), ("b", -2.5), ("ab", -3.0)], unk_id=0))
    assert reasons(tokenizer, "ab") == [
        ("the best path scores -3.00", "ab"),
        ("path 2 scores -4.50 (-2.00 -2.50)", "a|b"),
    ]
    assert "penalty" in reasons(tokenizer, "ax")[0][0]


@pytest.mark.parametrize("style", ["gpt2", "llama3", "bert", "sentencepiece"])
def test_an_explanation_leads_to_the_tokens_that_are_given(style):
    model = trained(style).model
    for word, _ in trained(style).pre_tokenize(" ".join([*TEXTS[:4], "中"])):
        steps = [tokens for tokens, _ in model.explain_split(word, str)]
        result = steps[0 if isinstance(model, Unigram) else -1]
        assert [model.vocab[token] for token in result] == [token[0] for token in model.tokenize(word)]


def test_reasons_are_in_readable_characters_and_added_tokens_need_none():
    shown = inspect(trained("gpt2").with_tokens(["<x>"]), " päike<x>\x1b")
    assert '\n" päike"\n' in shown
    assert re.search(r"before any merge +\|p\|\\xc3\|\\xa4\|i", shown)
    assert '"<x>" is an added token' in shown
    assert "\x1b" not in shown
