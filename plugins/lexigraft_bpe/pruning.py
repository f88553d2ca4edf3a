"""Removing leaves of the merge tree, or whole branches.

Wherever a token is made, its characters merge just as they do alone. So although a file may list several merges for
a token, one pair of parts builds it everywhere, and taking away a token that is no other's part spoils no other.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from heapq import heapify, heappop, heappush

from attrs import evolve

from lexigraft import WordCounts
from lexigraft.plugin import Pruning, Vocab
from lexigraft_bpe.encoder import BpeEncoder, ModelT
from lexigraft_bpe.merging import apply_merges
from lexigraft_bpe.segments import segment
from lexigraft_bpe.spelling import BYTE_TOKENS
from lexigraft_text import rank_by_relevance


def prune(model: ModelT, words: WordCounts, job: Pruning) -> ModelT:
    return _without_ids(model, _least_useful(model, words, job))


def without(model: ModelT, tokens: Collection[str], job: Pruning) -> ModelT:
    """Remove the tokens and all that is built from them. A character goes only if its bytes can stand in for it."""
    vocab, markers = model.vocab.as_dict(), model._markers
    protected = _protected(model, job)

    def is_needed(token: str) -> bool:
        has_bytes = model.byte_fallback and all(BYTE_TOKENS[byte] in vocab for byte in token.encode())
        return markers.is_character(token) and (token.isascii() or any(markers) or not has_bytes)

    dependents = defaultdict(list)
    for made, parts in _parts(model).items():
        for part in parts:
            dependents[part].append(made)
    waiting = [vocab[token] for token in tokens if token not in protected and not is_needed(token)]
    removed = set(waiting)
    while waiting:
        new = set(dependents[waiting.pop()]) - removed
        removed |= new
        waiting += new
    return _without_ids(model, removed - {vocab[token] for token in protected if token in vocab})


def _protected(model: BpeEncoder, job: Pruning) -> set[str]:
    return {*job.reserved, model.unk_token or "", *BYTE_TOKENS}.union(*model.vocab.shared_ids().values())


def _without_ids(model: ModelT, removed: set[int]) -> ModelT:
    vocab = Vocab({token: token_id for token, token_id in model.vocab.items() if token_id not in removed})
    stays = list(map(removed.isdisjoint, model.merges.triples()))
    return evolve(model, vocab=vocab, merges=model.merges.select(stays, vocab))


def _least_useful(model: BpeEncoder, words: WordCounts, job: Pruning) -> set[int]:
    """Choose the ids to remove.

    A leaf is a token that no other is built from. Each step removes the least used leaf, and adds its uses to those of
    its two parts, which may become leaves in turn.
    """
    uses: Counter[int] = Counter()
    for symbol, count in segment(model, words).weighted():
        uses[symbol] += count
    parts = _parts(model)
    dependents = Counter(part for pair in parts.values() for part in pair)
    markers = model._markers
    protected = _protected(model, job)
    if model.ignore_merges and model.unk_token:  # SentencePiece's user-defined symbols, which no merge makes
        protected.update(token for token in model.vocab if not model.builds(token))
    spare = {id_ for token, id_ in model.vocab.items() if token not in protected and not markers.is_character(token)}

    # Of tokens that are used equally, as most are not at all, the least relevant to such text goes first.
    ranked = _by_relevance(model, spare, words, job)
    places = {token: place for place, token in enumerate(ranked)}
    leaves = [(uses[token], -places[token]) for token in spare if token not in dependents]
    heapify(leaves)
    order: list[int] = []
    with job.progress("Pruning", job.remove) as advance:
        while leaves and len(order) < job.remove:
            order.append(token := ranked[-heappop(leaves)[1]])
            for part in parts.get(token, ())[:2]:
                uses[part] += uses[token]
            for part in parts.get(token, ()):
                dependents[part] -= 1
                if not dependents[part] and part in spare:
                    heappush(leaves, (uses[part], -places[part]))
            advance(len(order))
    job.require(len(order))
    return set(order)


def _by_relevance(model: BpeEncoder, ids: set[int], words: WordCounts, job: Pruning) -> list[int]:
    """The ids, from the most relevant on. A token that was learned earlier was more frequent in the training text."""
    learned = sorted(ids)
    texts = [model._markers.strip(model.vocab.token(token) or "") for token in learned]
    return [learned[at] for at in rank_by_relevance(texts, words, job.respelling)]


def _parts(model: BpeEncoder) -> dict[int, tuple[int, ...]]:
    """Find the two tokens that build each token. If that cannot be told for sure, list all tokens that might."""
    triples = list(model.merges.triples())
    parts: dict[int, tuple[int, ...]] = {triples[rank][2]: triples[rank][:2] for rank in _final_merges(model)}
    certain = set(parts)
    for left, right, made in triples:
        if made not in certain:
            parts[made] = (*parts.get(made, ()), left, right)
    return parts


def _final_merges(model: BpeEncoder) -> Sequence[int]:
    """For each token that its own text encodes to, the rank of the merge that completes it."""
    if any(model._markers) or model.vocab.shared_ids() or model.merges.ties:
        return ()
    if model._encoder:
        return model._encoder.final_merges()
    vocab, final = model.vocab.as_dict(), []
    for token in vocab:
        if all(char in vocab for char in token):
            applied: list[int] = []
            pieces = apply_merges([(vocab[char], 0, 0) for char in token], model.merges.ranks, applied=applied)
            final += applied[-1:] if len(pieces) == 1 else []
    return final
