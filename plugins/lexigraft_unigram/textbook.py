"""The Unigram model (Kudo, "Subword Regularization", 2018) as a textbook would teach it. Read this file first.

Each piece has a score, the logarithm of its probability, and a word is split into the pieces whose scores have the
highest sum. Training starts with too many pieces. It estimates their probabilities by expectation-maximization, drops
the pieces that would be missed least, and repeats until the vocabulary is small enough.

>>> scores = train({"low": 5, "lower": 2}, vocab_size=6)
>>> encode("lower", scores)
['low', 'e', 'r']

The rest of the package gives the same results, as the tests check, but faster and with more options.
"""

import math
from collections import Counter
from collections.abc import Mapping


def encode(word: str, scores: Mapping[str, float]) -> list[str]:
    """Find the best split with the Viterbi algorithm. Every character of the word must be a piece."""
    best: list[tuple[float, list[str]]] = [(0.0, [])]  # best[n] is the score and the split of the first n characters.
    for end in range(1, len(word) + 1):
        splits = [(best[at][0] + scores[piece], [*best[at][1], piece]) for at, piece in last_pieces(word, end, scores)]
        best.append(max(splits, key=lambda split: split[0]))  # In a tie, the longest last piece wins.
    return best[-1][1]


def last_pieces(word: str, end: int, scores: Mapping[str, float]) -> list[tuple[int, str]]:
    """List the pieces that can end at a position of a word, the longest first, each with its start."""
    return [(start, word[start:end]) for start in range(end) if word[start:end] in scores]


def train(word_counts: Mapping[str, int], vocab_size: int) -> dict[str, float]:
    """Learn pieces and their scores. Single characters always stay, so that every word can be split."""
    scores = maximize(count_candidates(word_counts))
    room = vocab_size - sum(len(piece) == 1 for piece in scores)
    while True:
        for _ in range(2):
            counts = expected_counts(word_counts, scores)
            scores = maximize(counts)
        longer = [piece for piece in scores if len(piece) > 1]
        if len(longer) <= room:
            break
        # The loss of a piece is the number of tokens that the text would grow by without it.
        losses = {piece: counts[piece] * (len(split_without(piece, scores)) - 1) for piece in longer}
        ranked = sorted(longer, key=lambda piece: (-losses[piece], -counts[piece]))
        in_use = sum(counts[piece] >= 0.5 for piece in longer)
        for piece in ranked[max(room, min(len(longer) * 3 // 4, in_use)) :]:  # At least a quarter go, if they may.
            del scores[piece]
    # A piece that loses to a split of itself would never be used, so its score is raised just above that split's.
    for piece in sorted(longer, key=len):
        rival = sum(scores[part] for part in split_without(piece, scores))
        if scores[piece] <= rival:
            scores[piece] = rival + 1e-5
    return scores


def count_candidates(word_counts: Mapping[str, int]) -> dict[str, float]:
    """Count the characters, and the substrings of up to 16 characters that occur at least twice."""
    counts: Counter[str] = Counter()
    for word, count in word_counts.items():
        for start in range(len(word)):
            for end in range(start + 1, min(start + 16, len(word)) + 1):
                counts[word[start:end]] += count
    # If "lo" is always followed by "w", then "low" makes it needless.
    needless = {text[:-1] for text in counts if counts[text[:-1]] == counts[text]}
    return {text: count for text, count in counts.items() if len(text) == 1 or (count >= 2 and text not in needless)}


def expected_counts(word_counts: Mapping[str, int], scores: Mapping[str, float]) -> dict[str, float]:
    """The expectation step: count each piece's uses in all splits of all words, weighing a split by its probability.

    This is the forward-backward algorithm. `before[n]` is the total probability of all splits of the first n
    characters, and `after[n]` is that of the rest of the word.
    """
    counts = dict.fromkeys(scores, 0.0)
    for word, count in word_counts.items():
        uses = [(at, end, piece) for end in range(len(word) + 1) for at, piece in last_pieces(word, end, scores)]
        before, after = [1.0] + [0.0] * len(word), [0.0] * len(word) + [1.0]
        for start, end, piece in uses:
            before[end] += before[start] * math.exp(scores[piece])
        for start, end, piece in reversed(uses):
            after[start] += math.exp(scores[piece]) * after[end]
            counts[piece] += count * before[start] * math.exp(scores[piece]) * after[end] / before[-1]
    return counts


def maximize(counts: Mapping[str, float]) -> dict[str, float]:
    """The maximization step: score each piece by its share of all uses. Taking off half a use penalizes rare pieces."""
    discounted = {piece: max(count - 0.5, 0.1) for piece, count in counts.items()}
    total = sum(discounted.values())
    return {piece: round(math.log(count / total), 6) for piece, count in discounted.items()}


def split_without(piece: str, scores: Mapping[str, float]) -> list[str]:
    """Find the best split of a piece into other pieces."""
    return encode(piece, {**scores, piece: -math.inf})
