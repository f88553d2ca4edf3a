"""Learning more tokens on top of a model.

Candidates are the merges that BPE learns on the words as the model cuts them. The model itself does not merge, though:
it takes the longest match. So the corpus is cut again with the candidates, and those that it does not use give their
places to the next.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import chain, islice, pairwise

from lexigraft import WordCounts
from lexigraft.plugin import Extension
from lexigraft_wordpiece.segmentation import Segmentation, WordPieceFields

_USUAL_MAX_LENGTH = 100
# Each round reads the whole corpus. A few are enough unless it has hardly more words than there are tokens to add.
_ROUNDS = 50


class _Rules:
    """Which tokens may be added at all.

    A new token changes a word exactly if, where one of the word's pieces starts, it matches and is longer than that
    piece. That does not depend on the other new tokens, so each can be judged alone.
    """

    def __init__(self, model: WordPieceFields, job: Extension) -> None:
        self.max_length = job.max_token_length or _USUAL_MAX_LENGTH
        self._taken = job.reserved.union(model.vocab, [model.continuing_subword_prefix])
        # The rest of a kept word from each piece on, under the shortest match that would beat that piece.
        self._rests: dict[str, list[str]] = defaultdict(list)
        kept = Segmentation(model, job.keep or {})
        for word, pieces in kept.pieces.items():
            start, marker = 0, ""
            for piece in pieces:
                rest, missing = marker + word[start : start + self.max_length], piece not in kept.splitter.tokens
                if missing or len(rest) > len(piece):
                    self._rests[piece if missing else rest[: len(piece) + 1]].append(rest)
                if missing:
                    break
                start, marker = start + len(piece) - len(marker), model.continuing_subword_prefix
        for rests in self._rests.values():
            rests.sort()

    def allow(self, token: str) -> bool:
        if token in self._taken:
            return False
        for end in range(1, len(token) + 1):
            rests = self._rests.get(token[:end], [])
            if (at := bisect_left(rests, token)) < len(rests) and rests[at].startswith(token):
                return False
        return True


def new_tokens(model: WordPieceFields, words: WordCounts, job: Extension) -> list[str]:
    """Up to `len(job.ids)` tokens: missing characters first, then merges from the most frequent on."""
    wanted = len(job.ids)
    corpus, rules = Segmentation(model, words), _Rules(model, job)
    missing = [
        (token, count) for token, count in _missing_characters(corpus, job, model.unk_token) if rules.allow(token)
    ]
    characters = [token for token, _ in missing[: _share_of_characters(missing, corpus, wanted)]]
    corpus.add(characters)
    with job.progress("Extending", wanted) as advance:
        known = corpus.known().keys()
        merged: list[str] = []
        idle: list[str] = []
        candidates = _candidates(corpus, rules, job)
        for _ in range(_ROUNDS):
            if not (batch := list(islice(candidates, wanted - len(characters) - len(merged)))):
                break
            merged = _add_safely(corpus, merged, batch, known)
            used = {piece for pieces in corpus.known().values() for piece in pieces}
            idle += (unused := [token for token in merged if token not in used])
            merged = [token for token in merged if token in used]
            corpus.remove(unused)
            advance(len(characters) + len(merged))
    # A small corpus runs out of merges. What was put aside then fills the places that are left.
    leftovers = chain(candidates, (token for token, count in missing[len(characters) :] if count), idle)
    rest = list(islice(leftovers, wanted - len(characters) - len(merged)))
    return characters + _add_safely(corpus, merged, rest, known)


def _missing_characters(corpus: Segmentation, job: Extension, unk_token: str) -> list[tuple[str, int]]:
    """One-character tokens that the model lacks, and how often the corpus needs them, the most frequent first.

    Last come the characters that the model has only in the middle or at the end of a token with the prefix. A new
    token might end just before one; once they stand alone, none can turn any known word into an unknown one.
    """
    splitter, prefix, protected = corpus.splitter, corpus.splitter.prefix, job.reserved | {unk_token}
    needed = corpus.usage({word: pieces for word, pieces in corpus.pieces.items() if not splitter.knows(pieces)})
    counts = {token: count for token, count in needed.items() if count >= job.min_frequency}
    insides = (token[len(prefix) + 1 :] for token in splitter.tokens - protected if token.startswith(prefix))
    counts = {prefix + char: 0 for char in set("".join(insides))} | counts
    missing = [(token, count) for token, count in counts.items() if token not in splitter.tokens]
    return sorted(missing, key=lambda entry: (-entry[1], entry[0]))


def _share_of_characters(missing: list[tuple[str, int]], corpus: Segmentation, wanted: int) -> int:
    """Decide how many of the new tokens are missing characters.

    They get up to half of the places, and more for as long as they are as frequent as the pairs that they displace.
    """
    share = min(len(missing), (wanted + 1) // 2)
    if share < len(missing):
        pairs: Counter[tuple[str, str]] = Counter()
        for word, pieces in corpus.known().items():
            for pair in pairwise(pieces):
                pairs[pair] += corpus.counts[word]
        rivals = [*sorted(pairs.values(), reverse=True), *[1] * wanted]
        while share < min(len(missing), wanted) and missing[share][1] >= rivals[wanted - share - 1]:
            share += 1
    return share


def _candidates(corpus: Segmentation, rules: _Rules, job: Extension) -> Iterator[str]:
    """Yield each token that may be added, once. When they run out, learn more from the words as they are then cut."""
    learn_merges, prefix = job.registry.get("trainer", "BPE").learn_merges, corpus.splitter.prefix
    seen: set[str] = set()
    while True:
        words = {word: pieces for word, pieces in corpus.known().items() if len(pieces) > 1}
        merges = learn_merges(
            list(words.values()),
            [corpus.counts[word] for word in words],
            new_tokens=2 * (len(job.ids) + len(seen)),
            prefix=prefix,
            forbidden=job.reserved,
            min_frequency=job.min_frequency,
            max_token_length=rules.max_length,
        )
        fresh = [token for left, right in merges if (token := left + right[len(prefix) :]) not in seen]
        if not fresh:
            return
        seen.update(fresh)
        yield from filter(rules.allow, dict.fromkeys(fresh))


def _add_safely(corpus: Segmentation, tokens: list[str], more: list[str], known: Collection[str]) -> list[str]:
    """Add `more` to the new `tokens`, and then take back any that make one of the `known` words unknown."""
    corpus.add(more)
    tokens = tokens + more
    while stuck := {
        piece for word in known if not corpus.splitter.knows(corpus.pieces[word]) for piece in corpus.pieces[word]
    }:
        corpus.remove(stuck.intersection(tokens))
        tokens = [token for token in tokens if token not in stuck]
    return tokens
