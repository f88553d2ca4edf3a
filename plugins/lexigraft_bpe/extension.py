"""Learning more merges on top of a model.

The words are first encoded with the merges that exist, and new merges only come after those. So a new token is made
of two tokens that really meet, and its own text always encodes to it.
"""

from collections.abc import Callable, Iterator

from attrs import evolve

from lexigraft import WordCounts
from lexigraft.plugin import Extension, Vocab
from lexigraft_bpe.conventions import SPACE, Conventions, usual_length
from lexigraft_bpe.encoder import BpeEncoder, ModelT
from lexigraft_bpe.learning import Indexer, best_merges, index_by_frequency
from lexigraft_bpe.segments import count_characters, segment
from lexigraft_bpe.spelling import BYTE_TOKENS, byte_lookalikes


class VocabNames(dict[int, str]):
    """The token of each symbol. Only those that take part in a merge are ever fetched from the vocabulary."""

    def __init__(self, vocab: Vocab) -> None:
        self._vocab = vocab

    def __missing__(self, symbol: int) -> str:
        token = self[symbol] = self._vocab.token(symbol) or ""
        return token


def extend(model: ModelT, words: WordCounts, job: Extension, indexer: Indexer = index_by_frequency) -> ModelT:
    ids: dict[int, int] = {}  # of the symbols that are new
    tokens: dict[str, int] = {}
    merges: list[int] = []
    new = _new_tokens(model, words, job, indexer)
    with job.progress("Learning merges", len(job.ids)) as advance:
        for token_id, (symbol, token, parts) in zip(job.ids, new, strict=False):
            ids[symbol] = tokens[token] = token_id
            if parts:
                merges += ids.get(parts[0], parts[0]), ids.get(parts[1], parts[1]), token_id
            advance(len(tokens))
    vocab = model.vocab.plus(tokens)
    return evolve(model, vocab=vocab, merges=model.merges.plus(merges, vocab))


def _new_tokens(
    model: BpeEncoder, words: WordCounts, job: Extension, indexer: Indexer
) -> Iterator[tuple[int, str, tuple[int, int] | None]]:
    """The symbol, the name and the parts of each token that could be added, the most useful first.

    The words are encoded as if every missing character were there. One gains at least as much as any pair that holds
    it, so it always comes before that pair.
    """
    gains = _missing_characters(model, words, job)
    chars = {char: symbol for symbol, char in enumerate(gains, model.vocab.id_limit)}
    complete = model.with_vocab(model.vocab.plus(chars))
    first_symbol, names = complete.vocab.id_limit, VocabNames(complete.vocab)
    merges = best_merges(
        indexer(complete, words, names),
        names,
        first_symbol,
        prefix=model._markers.prefix,
        taken=complete.vocab,
        min_frequency=job.min_frequency,
        allows=merge_rule(model, job),
        keep=segment(complete, job.keep) if job.keep else None,
    )
    waiting = list(reversed(gains))
    for symbol, (count, left, right, token) in enumerate(merges, first_symbol):
        while waiting and gains[waiting[-1]] >= count:
            char = waiting.pop()
            yield chars[char], char, None
        yield symbol, token, (left, right)
    yield from ((chars[char], char, None) for char in reversed(waiting))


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

    def gain(char: str) -> int:
        spelt = model.byte_fallback and all(BYTE_TOKENS[byte] in model.vocab for byte in char.encode())
        return counts[char] * (len(char.encode()) - spelt)

    ranked = sorted((-gain(char), char) for char in missing)
    return {char: -loss for loss, char in ranked if loss}


def merge_rule(model: BpeEncoder, job: Extension, follow_conventions: bool = True) -> Callable[[int, int, str], bool]:
    """Make a test of whether a merge may be added."""
    markers, stand_ins = model._markers, model._stand_ins
    # No text encodes to an added token that the model does not build, so only these need guarding.
    fixed = {model.vocab[token] for token in stand_ins if token in model.vocab}
    forbidden = set(job.reserved).union(stand_ins, byte_lookalikes() if model.byte_fallback else ())
    if job.keep and model.ignore_merges and any(markers):  # a token for part of a word would catch the whole word
        forbidden.update(job.keep)
    has_conventions = follow_conventions and SPACE in model.vocab and not job.respelling
    conventions = Conventions.of(model.merges) if has_conventions else None
    longest = job.max_token_length or (usual_length(model.merges) if conventions else None)

    def allows(left: int, right: int, token: str) -> bool:
        if left in fixed or right in fixed or token in forbidden:
            return False
        if longest and len(markers.strip(token)) > longest:
            return False
        return not conventions or conventions.allows(markers.strip(token))

    return allows
