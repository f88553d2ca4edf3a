"""Byte-pair encoding as a textbook would teach it. Read this file first.

Training starts with every word cut into characters. It finds the pair of neighbouring tokens that occurs most often,
joins that pair into a new token everywhere, and repeats. The ordered list of these merges is the model. Encoding cuts
a word into characters and applies the same merges, the earliest learned first.

>>> vocab, merges = train({"low": 5, "lower": 2, "slow": 1}, vocab_size=9)
>>> merges
[('l', 'o'), ('lo', 'w'), ('e', 'r')]
>>> encode("slower", merges)
['s', 'low', 'er']

The rest of the package gives the same results, as the tests check, but faster and with more options: encoder.py and
merging.py encode, and trainer.py and pairs.py train. The method is from Sennrich, Haddow and Birch, "Neural Machine
Translation of Rare Words with Subword Units" (2016).
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

Pair = tuple[str, str]


def encode(word: str, merges: Sequence[Pair]) -> list[str]:
    """Cut a word into tokens. A merge's place in the list is its rank, and the lowest rank is applied first."""
    ranks = {pair: rank for rank, pair in enumerate(merges)}
    tokens = list(word)
    while True:
        possible = [(ranks[pair], at) for at, pair in enumerate(pairwise(tokens)) if pair in ranks]
        if not possible:
            return tokens
        _, at = min(possible)  # If the best pair occurs twice, this takes the one on the left.
        tokens[at : at + 2] = [tokens[at] + tokens[at + 1]]


def train(word_counts: Mapping[str, int], vocab_size: int) -> tuple[dict[str, int], list[Pair]]:
    """Learn a vocabulary, which gives each token an id, and the merges that build its tokens.

    Every step counts all pairs again, so the time is the number of merges times the length of the distinct words.
    """
    alphabet = sorted({char for word in word_counts for char in word})
    vocab = {char: token_id for token_id, char in enumerate(alphabet)}
    words = [(list(word), count) for word, count in word_counts.items()]
    merges: list[Pair] = []
    while len(vocab) < vocab_size:
        pair = best_pair(count_pairs(words), vocab)
        if pair is None:
            break
        merges.append(pair)
        vocab["".join(pair)] = len(vocab)
        words = [(merge(tokens, pair), count) for tokens, count in words]
    return vocab, merges


def count_pairs(words: Sequence[tuple[list[str], int]]) -> Counter[Pair]:
    """Count how often each two tokens are neighbours. A word counts as often as it occurs in the text.

    >>> count_pairs([(["l", "o", "w"], 5), (["l", "o"], 2)])
    Counter({('l', 'o'): 7, ('o', 'w'): 5})
    """
    pair_counts: Counter[Pair] = Counter()
    for tokens, count in words:
        for pair in pairwise(tokens):
            pair_counts[pair] += count
    return pair_counts


def best_pair(pair_counts: Mapping[Pair, int], vocab: Mapping[str, int]) -> Pair | None:
    """Choose the most frequent pair that would make a new token, or None if there is no such pair.

    Among equally frequent pairs, the one with the lowest ids wins, so training always gives the same result.
    """
    new = [pair for pair in pair_counts if "".join(pair) not in vocab]
    return min(new, key=lambda pair: (-pair_counts[pair], vocab[pair[0]], vocab[pair[1]]), default=None)


def merge(tokens: Sequence[str], pair: Pair) -> list[str]:
    """Join every occurrence of a pair in one word, from left to right.

    >>> merge(["a", "a", "a", "b"], ("a", "a"))
    ['aa', 'a', 'b']
    """
    merged: list[str] = []
    for token in tokens:
        if merged and (merged[-1], token) == pair:
            merged[-1] += token
        else:
            merged.append(token)
    return merged
