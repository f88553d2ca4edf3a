"""Learning more pieces on top of a model, whose own keep their ids and scores."""

import math
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import compress

import numpy as np

from lexigraft import WordCounts
from lexigraft.plugin import Extension
from lexigraft_unigram.corpus import WeightedWords
from lexigraft_unigram.corpus_statistics import CorpusStatistics
from lexigraft_unigram.fitting import PieceSelection, Schedule, seed_count
from lexigraft_unigram.pieces import Pieces
from lexigraft_unigram.scores import MARGIN
from lexigraft_unigram.seeds import (
    BYTE_LOOKALIKES,
    DEFAULT_LENGTH,
    KNOWN_KINDS,
    CharacterKind,
    PieceShape,
    kind_of,
    pairs_of,
    seed_pieces,
)
from lexigraft_unigram.shadowing import lower_shadowing_scores
from lexigraft_unigram.spread import widespread

# A model with fewer pieces of several characters is too small to infer conventions from.
_MIN_EVIDENCE = 256
# A missing character is frequent if, for n new tokens, it is more than one in n times this many of the text's.
_RARITY = 100
# Text to keep can rule out most candidates, so this many times as many are looked for.
_KEEP_RESERVE = 8


def new_pieces(
    base: Pieces, words: WordCounts, job: Extension, offered: Sequence[str] | None = None
) -> list[tuple[str, float]]:
    """Up to `len(job.ids)` pieces with their scores: the frequent missing characters, then what saves most tokens.

    The candidates are the substrings of the words, or only those that are `offered`.
    """
    corpus, keep = WeightedWords(words), WeightedWords(job.keep or WordCounts(), max_word_chars=sys.maxsize)
    alphabet, keep_alphabet = corpus.alphabet(), keep.alphabet()
    own = [
        piece for piece in base.scores if len(piece) > 1 and piece not in job.reserved and piece not in BYTE_LOOKALIKES
    ]
    missing = {
        char: weight
        for char, weight in alphabet.items()
        if weight >= corpus.weight(job.min_frequency)
        and not (char in base.scores or char in job.reserved or char in keep_alphabet)
    }
    located = job.place_words() if job.place_words else None
    missing = {char: missing[char] for char in widespread(list(missing), located)}
    if offered is not None:
        missing = {char: missing[char] for char in missing.keys() & set("".join(offered))}
    characters, frequent = _ranked_characters(missing, sum(alphabet.values()), own, len(job.ids))
    unknown = {*alphabet}.difference(base.scores, characters[:frequent])
    taken, limit = BYTE_LOOKALIKES.union(job.reserved, base.scores), seed_count(len(job.ids))
    if offered is None:
        wanted = limit * (_KEEP_RESERVE if job.keep else 1) + len(taken)
        shape, asked = _allowed_shape(own, unknown, job), wanted
        while True:
            found = seed_pieces(corpus, shape, job.min_frequency, asked)
            seeds = widespread([piece for piece in found if piece not in taken], located)
            if len(found) < asked or len(seeds) >= wanted - len(taken):
                break
            asked *= 4  # too many stand in one place
    else:
        counts = _occurring(corpus, (piece for piece in offered if len(piece) > 1 and unknown.isdisjoint(piece)))
        seeds = sorted((piece for piece in counts if len(piece) > 1), key=lambda p: (-counts[p] * len(p), p))
    candidates = [piece for piece in seeds if piece not in taken]

    # With text to keep, the lowest score must stay the lowest, because that of an unknown character follows from it.
    schedule = Schedule(lowest_score=base.lowest if job.keep else -math.inf, margin=MARGIN)
    given = base.scores_within(alphabet)
    while True:
        required = characters[: max(frequent, len(job.ids) - len(candidates))]
        known = {piece: given[piece] for piece in sorted(given.keys() - required)}
        tried, wanted = candidates[:limit], len(job.ids) - len(required)
        with job.progress("Dropping pieces", max(0, len(tried) - wanted)) as advance:
            fitted = PieceSelection(corpus, known, required, tried).run(wanted, schedule, advance)
        new = lower_shadowing_scores(base, dict(fitted), schedule.lowest_score)
        if not job.keep or not (harmful := _used(keep, base.scores_within(keep_alphabet), new)):
            return list(new.items())
        # Any candidate that occurs in the text might do harm in its turn, so of those only the harmless ones stay.
        untried = _occurring(keep, candidates).keys() - new.keys()
        candidates = [piece for piece in candidates if piece not in harmful and piece not in untried]


def _ranked_characters(
    missing: Mapping[str, int], text_size: int, own: Iterable[str], room: int
) -> tuple[list[str], int]:
    """Up to `room` missing characters, best first, and how many of them go before any longer piece.

    One that the model spells only within longer pieces comes first: a new piece could leave it stranded, and unknown.
    """
    within = missing.keys() & set("".join(own))
    ranked = sorted(missing, key=lambda char: (char not in within, -missing[char]))[:room]
    return ranked, sum(char in within or missing[char] * _RARITY * room >= text_size for char in ranked)


def _allowed_shape(own: Collection[str], unknown: Collection[str], job: Extension) -> PieceShape:
    """Limit new pieces to the lengths, and to the neighbouring kinds of character, that the model's own pieces have."""
    has_conventions = len(own) >= _MIN_EVIDENCE
    return PieceShape(
        job.max_token_length or (max(map(len, own)) if has_conventions else DEFAULT_LENGTH),
        _neighbours(own) if has_conventions and not job.respelling else pairs_of(KNOWN_KINDS),
        lambda char: CharacterKind.UNKNOWN if char in unknown else kind_of(char),
    )


def _neighbours(pieces: Iterable[str]) -> set[tuple[CharacterKind, CharacterKind]]:
    """The kinds of character that some piece has side by side."""
    text = "\ud800".join(pieces)  # a surrogate, which no piece can have
    kinds = {ord(char): kind_of(char) for char in set(text)} | {0xD800: CharacterKind.UNKNOWN}
    spelled = text.translate(kinds).encode()
    return {pair for pair in pairs_of(KNOWN_KINDS) if bytes(pair) in spelled}


def _used(text: WeightedWords, old: Mapping[str, float], new: Mapping[str, float]) -> set[str]:
    """The new pieces in the best splits of a text. Every other word is split as it was before."""
    scores = {**old, **{piece: score for piece, score in new.items() if all(char in old for char in piece)}}
    counts = CorpusStatistics(text, list(scores)).best_counts(np.array(list(scores.values())))
    return new.keys() & compress(scores, counts > 0)


def _occurring(text: WeightedWords, pieces: Iterable[str]) -> dict[str, float]:
    """How often the text has each of its characters, and each of the pieces that it has at all."""
    alphabet = text.alphabet().keys()
    statistics = CorpusStatistics(text, [*alphabet, *filter(frozenset(alphabet).issuperset, pieces)])
    return {
        piece: count for piece, count in zip(statistics.pieces, statistics.occurrences().tolist(), strict=True) if count
    }
