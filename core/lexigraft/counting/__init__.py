"""From texts to word counts: in this process or on a cluster, within a memory budget, and resumably."""

from lexigraft.counting.words import CountingOptions, count_words, gather_counts

__all__ = ["CountingOptions", "count_words", "gather_counts"]
