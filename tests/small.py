"""Small tokenizers and text for tests that need no shared data."""

from functools import cache

import lexigraft
from lexigraft import Tokenizer

TEXTS = [
    "the sun sets over the sea and the sea is silent",
    "she sells sea shells on the sea shore, 12 for 345 cents",
    "the shells that she sells are surely sea shells!",
    "päike loojub mere taha ja meri on vaikne",
] * 3


@cache
def trained(style, size=None):
    """A preset, trained on TEXTS."""
    size = size or {"gpt2": 300, "llama3": 310, "bert": 90, "sentencepiece": 310}[style]
    return lexigraft.retrain(Tokenizer.preset(style), TEXTS, vocab_size=size)


def document(vocab, merges=(), added=(), **parts):
    """A tokenizer.json with a BPE model. `added` has (content, id) pairs."""
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return {
        "version": "1.0",
        "added_tokens": [{"id": number, "content": content, **flags} for content, number in added],
        "model": {"type": "BPE", "vocab": vocab, "merges": list(merges)},
        **parts,
    }
