"""Learning more merges on top of a model.

The words are first encoded with the merges that exist, and new merges only come after those. So a new token is made
of two tokens that really meet, and its own text always encodes to it.
"""

from collections import defaultdict
from itertools import accumulate

from attrs import evolve

from lexigraft import WordCounts
from lexigraft.plugin import Extension, Vocab, WordCounter
from lexigraft_bpe.conventions import SPACE, Conventions, usual_length
from lexigraft_bpe.encoder import BpeEncoder, ModelT
from lexigraft_bpe.learning import Indexer, MergeRule, take_merges
from lexigraft_bpe.pairs import index_words
from lexigraft_bpe.segments import count_characters, segment
from lexigraft_bpe.spelling import BYTE_TOKENS, byte_lookalikes


class VocabNames(dict[int, str]):
    """The token of each symbol. Only those that take part in a merge are ever fetched from the vocabulary."""

    def __init__(self, vocab: Vocab) -> None:
        self._vocab = vocab

    def __missing__(self, symbol: int) -> str:
        token = self[symbol] = self._vocab.token(symbol) or ""
        return token


def extend(model: ModelT, words: WordCounts, job: Extension, indexer: Indexer | None = None) -> ModelT:
    """The words are encoded as if every missing character were there, and the most useful new tokens get the ids."""
    gains = _missing_characters(model, words, job)
    chars, first_symbol = list(gains), model.vocab.id_limit
    complete = model.with_vocab(model.vocab.plus({char: symbol for symbol, char in enumerate(chars, first_symbol)}))
    names = VocabNames(complete.vocab)
    with job.progress("Learning merges", len(job.ids)) as advance:
        merged, counts, tokens = take_merges(
            indexer(complete, words, names) if indexer else index_words(complete, words, job.places),
            names,
            model.vocab,
            chars,
            len(job.ids),
            merge_rule(model, job),
            min_frequency=job.min_frequency,
            keep=segment(complete, job.keep) if job.keep else None,
            advance=advance,
        )
    # A character gains at least as much as any pair that holds it, so it comes before that pair.
    least = accumulate(counts, min)  # the counts that an `indexer` gives need not fall
    order = sorted(range(len(tokens)), key=[*gains.values(), *least].__getitem__, reverse=True)
    ids = {first_symbol + at: token_id for at, token_id in zip(order, job.ids, strict=False)}
    listed = tokens.rows()[0]
    vocab = model.vocab.plus({listed[symbol - first_symbol]: token_id for symbol, token_id in ids.items()})
    del merged[3 * (len(ids) - sum(first_symbol + at in ids for at in range(len(chars)))) :]
    return evolve(model, vocab=vocab, merges=model.merges.plus(map(ids.get, merged, merged), vocab))


def _missing_characters(model: BpeEncoder, words: WordCounts, job: Extension) -> dict[str, int]:
    """The characters that the vocabulary lacks, each with what it would gain, the largest gain first.

    The gain is the number of byte tokens saved or, without byte fallback, the number of bytes no longer lost.
    """
    markers = model._markers
    counts = {markers.write(*place): count for place, count in count_characters(words, markers).items()}
    missing = {char for char, count in counts.items() if count >= job.min_frequency and char not in model.vocab}
    missing -= job.reserved
    if missing and job.keep:
        missing.difference_update(markers.write(*place) for place in count_characters(job.keep, markers))
    if missing and job.places:
        places = defaultdict(set)
        for word, place in zip(words.packed.words(), job.places, strict=True):
            for char in missing.intersection(markers.mark(word)):
                places[char].add(place)
        missing = {char for char in missing if not WordCounter.is_one_place(places[char])}

    def gain(char: str) -> int:
        spelt = model.byte_fallback and all(BYTE_TOKENS[byte] in model.vocab for byte in char.encode())
        return counts[char] * (len(char.encode()) - spelt)

    ranked = sorted((-gain(char), char) for char in missing)
    return {char: -loss for loss, char in ranked if loss}


def merge_rule(model: BpeEncoder, job: Extension, follow_conventions: bool = True) -> MergeRule:
    """The merges that may be added."""
    markers, stand_ins = model._markers, model._stand_ins
    # No text encodes to an added token that the model does not build, so only these need guarding.
    fixed = {model.vocab[token] for token in stand_ins if token in model.vocab}
    forbidden = set(job.reserved).union(stand_ins, byte_lookalikes() if model.byte_fallback else ())
    if job.keep and model.ignore_merges and any(markers):  # a token for part of a word would catch the whole word
        forbidden.update(job.keep)
    has_conventions = follow_conventions and SPACE in model.vocab and not job.respelling
    conventions = Conventions.of(model.merges) if has_conventions else None
    longest = job.max_token_length or (usual_length(model.merges) if conventions else None)
    return MergeRule(markers, fixed, forbidden, longest, conventions.allows if conventions else None)
