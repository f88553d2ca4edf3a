"""Guessing which tokens are needed by text that is like a corpus, even if the corpus itself lacks them.

Two things tell. A token that was frequent in its model's training text is likely to be frequent elsewhere. And a token
that is spelt like the words of the corpus is likely to be of their script and language. The second is measured on
n-grams of UTF-8 bytes, so it needs no table of scripts, and it works for a token that is part of a character.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import nlargest
from itertools import compress, islice

import numpy as np
from numpy.typing import NDArray

from lexigraft.plugin import abilities

_NGRAM = 4
# A context must be seen about this often in the corpus before it counts for more than the next shorter one.
_SMOOTHING = 20.0
# Single bytes show the script. A token is taken to be of another when its log odds fall below this.
_OTHER_SCRIPT = -4.0
# So many of the model's most frequent words show whether it knows other languages in the script of the corpus.
_PROBES = 100
# The start of a word belongs to fewer languages than a piece from its middle, and saves more where it is used.
_WORD_START = 2.0
# These bound the time and the memory. More text hardly changes the order.
_MAX_WORDS, _MAX_BYTES = 100_000, 32


def rank_by_relevance(
    tokens: Sequence[str], words: Mapping[str, int], respelling: abilities.Respelling | None
) -> list[int]:
    """The places of the tokens, from the one that text like `words` needs most to the one that it needs least.

    The tokens come in their model's own order, the most frequent first. They are written as the words are, with no
    markers but a space or "▁" where a word starts.

    >>> rank_by_relevance(["▁что", "▁sofa"], {"▁the": 900, "▁soft": 50, "▁cat": 70}, None)
    [1, 0]
    """
    if not (tokens and words):
        return list(range(len(tokens)))
    texts = [_plain(token, respelling) for token in tokens]
    frequencies = 1 / np.arange(10.0, len(tokens) + 10)  # Zipf's law
    common = nlargest(_MAX_WORDS, words.items(), key=lambda entry: entry[1])
    # The square root keeps a few very frequent words from deciding how the language is spelt.
    weights = np.sqrt(np.array([count for _, count in common], np.float64))
    sample = [_plain(word[:_MAX_BYTES], respelling) for word, _ in common]
    by_bytes, *_, by_ngrams = _log_odds(texts, frequencies, sample, weights)
    log_uses = np.log(frequencies * np.where([text.startswith(b" ") for text in texts], _WORD_START, 1.0))
    log_uses += _log_chance(by_bytes - _OTHER_SCRIPT)
    # Neighbouring n-grams overlap, so their evidence is not independent, and only half of it is believed.
    log_uses += _foreignness(compress(texts, by_bytes > _OTHER_SCRIPT), sample) * _log_chance(by_ngrams / 2 - 1)
    # Rounding hides the last bits of a logarithm, which differ between CPUs.
    order: list[int] = np.argsort(-log_uses.round(6), kind="stable").tolist()
    return order


def _log_chance(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return -np.logaddexp(0.0, -log_odds)


def _foreignness(tokens: Iterable[bytes], words: list[bytes]) -> float:
    """From 0 to 1: how much of the model is in languages that the corpus lacks, judged by its most frequent words.

    If the model has only the language of the corpus, then n-grams tell the corpus's field from other fields, and
    trusting them would throw away everyday words.
    """
    starts = (token for token in tokens if token.startswith(b" ") and len(token) > 3)
    probes = islice((token for token in starts if token[1:].decode(errors="ignore").isalpha()), _PROBES)
    corpus = b"\n".join(words)
    return min(1.0, 5 * sum(probe not in corpus for probe in probes) / _PROBES)


def _plain(token: str, respelling: abilities.Respelling | None) -> bytes:
    if respelling and (spelt := respelling.to_bytes(token)):
        token = spelt.decode(errors="surrogateescape")
    return token.replace("▁", " ").lower().encode(errors="surrogateescape")[:_MAX_BYTES]


def _log_odds(
    tokens: list[bytes], frequencies: NDArray[np.float64], words: list[bytes], counts: NDArray[np.float64]
) -> Iterator[NDArray[np.float64]]:
    """For each length of n-gram: the log of how much likelier each token is among the words than among the tokens."""
    texts = [*tokens, *words]
    sizes = np.array(list(map(len, texts)))
    data = np.frombuffer(b"".join(texts), np.uint8)
    owners = np.repeat(np.arange(len(texts)), sizes)
    offsets = np.arange(len(data)) - (np.cumsum(sizes) - sizes)[owners]
    weights = np.concatenate([frequencies, counts])[owners]
    end = int(sizes[: len(tokens)].sum())  # of the tokens' bytes

    def totals(keys: NDArray[np.int64], weights: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        """For each byte of a token, the weight that its key has among the tokens, and among the words."""
        parts = (slice(end), slice(end, None))
        sums = (np.bincount(keys[part], weights[part], keys.max(initial=0) + 1) for part in parts)
        return [np.asarray(total[keys[:end]], np.float64) for total in sums]

    ratios, contexts = np.ones(end), np.zeros(len(data), np.int64)
    for before in range(_NGRAM):
        fits = offsets >= before
        ngrams = contexts * 256 + data
        if before >= 2:  # too many are possible to give each a number
            ngrams = np.unique(ngrams * fits, return_inverse=True)[1]
        (in_tokens, in_words), (all_tokens, all_words) = (totals(keys, weights * fits) for keys in (ngrams, contexts))
        at = fits[:end]
        observed = in_words[at] * all_tokens[at] / in_tokens[at]
        ratios[at] = (observed + _SMOOTHING * ratios[at]) / (all_words[at] + _SMOOTHING)
        contexts = np.roll(ngrams, 1)
        yield np.bincount(owners[:end], np.log(ratios), len(tokens)).astype(np.float64)
