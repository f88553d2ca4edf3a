"""Small tokenizers of each model and spelling, for the tests of pruning, removing and borrowing."""

from functools import cache

import pytest

import lexigraft
from lexigraft import Tokenizer
from lexigraft_bpe import BPE
from small import TEXTS
from support import reference

ENGLISH = TEXTS[:3]
RUSSIAN = ["море шумит и солнце садится за море", "солнце светит над морем"]
STYLES = ["gpt2", "llama3", "bert", "sentencepiece", "llama2"]
each_style = pytest.mark.parametrize("style", STYLES)


@cache
def learned(style, *texts):
    """A tokenizer with one token for each word of the texts."""
    if style != "llama2":
        return lexigraft.retrain(Tokenizer.preset(style), texts * 3, vocab_size=2000)
    untrained = Tokenizer.preset("sentencepiece").with_model(BPE(unk_token="<unk>", byte_fallback=True))
    return lexigraft.retrain(untrained, texts * 3, vocab_size=2000)


def tokens(tok, text):
    return tok.encode(text, add_special_tokens=False).tokens


def assert_portable(tok, texts):
    theirs = reference(tok)
    assert tok.get_vocab().items() <= theirs.get_vocab().items()
    assert [row.ids for row in theirs.encode_batch(texts)] == [row.ids for row in tok.encode_batch(texts)]
