"""The order in which words enter a word-level vocabulary."""

from collections.abc import Collection

from lexigraft import WordCounts
from lexigraft.plugin import limits


def ranked(words: WordCounts, taken: Collection[str], min_frequency: int, max_token_length: int | None) -> list[str]:
    """The words that may become tokens: the most frequent first, and equally frequent ones by code point."""
    longest = limits.MAX_TOKEN_BYTES if max_token_length is None else max_token_length
    fit = {
        word: count
        for word, count in words.items()
        if count >= min_frequency
        and word not in taken
        and len(word) <= longest
        and len(word.encode()) <= limits.MAX_TOKEN_BYTES
    }
    # Word counts iterate in sorted order, and this sort is stable.
    return sorted(fit, key=fit.__getitem__, reverse=True)
