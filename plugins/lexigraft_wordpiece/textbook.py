"""WordPiece as a textbook would teach it. Read this file first.

A token that continues a word is written with the prefix "##", so "un" and "##un" are different tokens. Encoding takes
the longest token that the word starts with, then the longest that continues from there, and so on to the word's end.

Training joins the most frequent pair of neighbouring tokens again and again, as byte-pair encoding does. Only the
tokens are kept, because encoding needs no list of merges. (Schuster and Nakajima, who introduced WordPiece in 2012,
chose each pair by its gain in likelihood. We choose by frequency, as the `tokenizers` library does.)

>>> vocab = train({"sun": 5, "suns": 2, "nuns": 1}, vocab_size=9)
>>> list(vocab)
['[UNK]', 'n', 's', 'u', '##n', '##s', '##u', '##un', 'sun']
>>> encode("suns", vocab), encode("moon", vocab)
(['sun', '##s'], ['[UNK]'])

The rest of the package gives the same results, as the tests check, but faster and with more options: model.py and
matching.py encode, and trainer.py trains.
"""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from itertools import pairwise

PREFIX = "##"
UNKNOWN = "[UNK]"

Pair = tuple[str, str]


def encode(word: str, vocab: Container[str]) -> list[str]:
    """Cut a word into the longest tokens that fit. If no token fits at some point, the whole word is unknown."""
    tokens: list[str] = []
    start = 0
    while start < len(word):
        prefix = PREFIX if start > 0 else ""
        ends = [end for end in range(start + 1, len(word) + 1) if prefix + word[start:end] in vocab]
        if not ends:
            return [UNKNOWN]
        tokens.append(prefix + word[start : max(ends)])
        start = max(ends)
    return tokens


def train(word_counts: Mapping[str, int], vocab_size: int) -> dict[str, int]:
    """Learn a vocabulary, which gives each token an id.

    It starts with the unknown token, every character, and the "##" form of each character that occurs inside a word.
    """
    words = [([word[0], *(PREFIX + char for char in word[1:])], count) for word, count in word_counts.items()]
    alphabet = sorted({char for word in word_counts for char in word})
    continuations = sorted({token for tokens, _ in words for token in tokens[1:]})
    vocab = {token: token_id for token_id, token in enumerate([UNKNOWN, *alphabet, *continuations])}
    while len(vocab) < vocab_size:
        pair = best_pair(words, vocab)
        if pair is None:
            break
        vocab[join(pair)] = len(vocab)
        words = [(merge(tokens, pair), count) for tokens, count in words]
    return vocab


def best_pair(words: Sequence[tuple[list[str], int]], vocab: Mapping[str, int]) -> Pair | None:
    """Choose the most frequent pair of neighbours that would make a new token, or None if there is no such pair.

    Among equally frequent pairs, the one with the lowest ids wins, so training always gives the same result.
    """
    pair_counts: Counter[Pair] = Counter()
    for tokens, count in words:
        for pair in pairwise(tokens):
            pair_counts[pair] += count
    new = [pair for pair in pair_counts if join(pair) not in vocab]
    return min(new, key=lambda pair: (-pair_counts[pair], vocab[pair[0]], vocab[pair[1]]), default=None)


def join(pair: Pair) -> str:
    """Make one token of two. It continues a word if the left one does.

    >>> join(("un", "##do")), join(("##do", "##ne"))
    ('undo', '##done')
    """
    left, right = pair
    return left + right.removeprefix(PREFIX)


def merge(tokens: Sequence[str], pair: Pair) -> list[str]:
    """Join every occurrence of a pair in one word, from left to right."""
    merged: list[str] = []
    for token in tokens:
        if merged and (merged[-1], token) == pair:
            merged[-1] = join(pair)
        else:
            merged.append(token)
    return merged
