"""Learning more tokens on top of a model.

Candidates are the merges that BPE learns on the words as the model cuts them. The model itself does not merge, though:
it takes the longest match. So the corpus is cut again with the candidates, and those that it does not use give their
places to the next.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, filterfalse, islice, pairwise

import numpy as np

from lexigraft import WordCounts
from lexigraft.plugin import Extension, WordCounter
from lexigraft_wordpiece.matching import GreedySplitter
from lexigraft_wordpiece.segmentation import Mask, Segmentation, WordPieceFields, stranded_characters

_USUAL_MAX_LENGTH = 100
# Each round reads the whole corpus. A few are enough unless it has hardly more words than there are tokens to add.
_ROUNDS = 50
# Some candidates will go unused, so twice as many are learned as are wanted. Of a large number, an eighth more will do.
_SPARE = 10_000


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
        splitter = GreedySplitter(model.vocab if job.keep else (), model.continuing_subword_prefix)
        for word in job.keep or ():
            start, marker = 0, ""
            for piece in splitter.split(word) if len(word) <= model.max_input_chars_per_word else ():
                rest, missing = marker + word[start : start + self.max_length], piece not in splitter.tokens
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
        if not self._rests:
            return True
        for end in range(1, len(token) + 1):
            rests = self._rests.get(token[:end], [])
            if (at := bisect_left(rests, token)) < len(rests) and rests[at].startswith(token):
                return False
        return True


def new_tokens(model: WordPieceFields, words: WordCounts, job: Extension) -> list[str]:
    """Up to `len(job.ids)` tokens: missing characters first, then merges from the most frequent on."""
    wanted = len(job.ids)
    corpus, rules = Segmentation(model, words), _Rules(model, job)
    missing = [(token, count) for token, count in _missing_characters(model, corpus, job) if rules.allow(token)]
    characters = [token for token, _ in missing[: _share_of_characters(missing, corpus, wanted)]]
    corpus.add(characters)
    with job.progress("Extending", wanted) as advance:
        known = corpus.known()
        merged: list[str] = []
        idle: list[str] = []
        candidates = _candidates(corpus, rules, job)
        for _ in range(_ROUNDS):
            if not (batch := list(islice(candidates, wanted - len(characters) - len(merged)))):
                break
            merged = _add_safely(corpus, merged, batch, known)
            idle += (unused := corpus.unused(merged))
            merged = list(filterfalse(set(unused).__contains__, merged))
            corpus.remove(unused)
            advance(len(characters) + len(merged))
    # A small corpus runs out of merges. What was put aside then fills the places that are left.
    leftovers = chain(candidates, (token for token, count in missing[len(characters) :] if count), idle)
    rest = list(islice(leftovers, wanted - len(characters) - len(merged)))
    return characters + _add_safely(corpus, merged, rest, known)


def _missing_characters(model: WordPieceFields, corpus: Segmentation, job: Extension) -> list[tuple[str, int]]:
    """One-character tokens that the model lacks, and how often the corpus needs them, the most frequent first."""
    counts = dict.fromkeys(stranded_characters(model, job.reserved), 0)
    places = corpus.missing(job.places) if job.places else {}
    for token, found in corpus.missing().items():
        if (count := sum(found)) >= job.min_frequency and not WordCounter.is_one_place(places.get(token, ())):
            counts[token] = count
    return sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))


def _share_of_characters(missing: list[tuple[str, int]], corpus: Segmentation, wanted: int) -> int:
    """Decide how many of the new tokens are missing characters.

    They get up to half of the places, and more for as long as they are as frequent as the pairs that they displace.
    """
    share = min(len(missing), (wanted + 1) // 2)
    if share < len(missing):
        pairs: Counter[tuple[str, str]] = Counter()
        for pieces, count in zip(*corpus.split_words(), strict=True):
            for pair in pairwise(pieces):
                pairs[pair] += count
        rivals = [*sorted(pairs.values(), reverse=True), *[1] * wanted]
        while share < min(len(missing), wanted) and missing[share][1] >= rivals[wanted - share - 1]:
            share += 1
    return share


def _candidates(corpus: Segmentation, rules: _Rules, job: Extension) -> Iterator[str]:
    """Yield each token that may be added, once. When they run out, learn more from the words as they are then cut."""
    learn_merges, prefix = job.registry.get("trainer", "BPE").learn_merges, corpus.prefix
    seen: set[str] = set()
    while True:
        wanted = len(job.ids) + len(seen)
        merges = learn_merges(
            *corpus.split_words(),
            new_tokens=wanted + min(wanted, max(wanted // 8, _SPARE)),
            prefix=prefix,
            forbidden=job.reserved,
            min_frequency=job.min_frequency,
            max_token_length=rules.max_length,
            places=np.asarray(job.places)[corpus.is_split()].tolist() if job.places else None,
        )
        skip = len(prefix)
        fresh = [token for left, right in merges if (token := left + right[skip:]) not in seen]
        if not fresh:
            return
        seen.update(fresh)
        yield from filter(rules.allow, dict.fromkeys(fresh))


def _add_safely(corpus: Segmentation, tokens: list[str], more: list[str], known: Mask) -> list[str]:
    """Add `more` to the new `tokens`, and then take back any that make one of the `known` words unknown."""
    corpus.add(more)
    tokens = tokens + more
    while (lost := known & ~corpus.known()).any():
        stuck = corpus.usage(lost)
        corpus.remove(stuck.keys() & tokens)
        tokens = [token for token in tokens if token not in stuck]
    return tokens
