"""Removing the tokens that a corpus misses least."""

from lexigraft import WordCounts
from lexigraft.plugin import Pruning
from lexigraft_editing import rank_by_relevance
from lexigraft_wordpiece.matching import GreedySplitter
from lexigraft_wordpiece.segmentation import Segmentation, WordPieceFields

_ROUNDS = 8


def least_useful(model: WordPieceFields, words: WordCounts, job: Pruning) -> set[str]:
    """The tokens to remove. Removing one passes its work to others, so the losses are measured again in each round.

    Most tokens lose nothing, because the corpus lacks them. Of equal losses the least relevant to such text goes first.
    """
    prefix, ids = model.continuing_subword_prefix, model.vocab.as_dict()
    protected = job.reserved | {model.unk_token}
    spare = {token for token in ids if len(token.removeprefix(prefix) or token) > 1 and token not in protected}
    job.require(len(spare))
    corpus = Segmentation(model, words)
    # Trainers number the most frequent tokens first. A space shows where a word starts.
    learned = sorted(spare, key=lambda token: (ids[token], token))
    texts = [token.removeprefix(prefix) if token.startswith(prefix) else f" {token}" for token in learned]
    ranked = rank_by_relevance(texts, {f" {word}": count for word, count in corpus.counts.items()}, job.respelling)
    places = {learned[at]: place for place, at in enumerate(ranked)}
    removed: set[str] = set()
    with job.progress("Pruning", job.remove) as advance:
        for rounds_left in range(_ROUNDS, 0, -1):
            if not (wanted := min(job.remove - len(removed), len(spare))):
                break
            usage = corpus.usage(corpus.known())
            unused = sum(token not in usage for token in spare)
            losses = {token: _loss(corpus.splitter, token, usage[token]) for token in spare}
            share = min(wanted, max(unused, -(-wanted // rounds_left)))
            batch = sorted(spare, key=lambda token: (losses[token], -places[token]))[:share]
            corpus.remove(batch)
            spare.difference_update(batch)
            removed.update(batch)
            advance(len(removed))
    return removed


def _loss(splitter: GreedySplitter, token: str, uses: int) -> tuple[bool, int]:
    """Whether words would become unknown without a token, and how many more tokens the corpus would need."""
    if not uses:
        return False, 0
    splitter.tokens.remove(token)
    pieces = splitter.spell(token)
    unknown = not splitter.knows(pieces)
    splitter.tokens.add(token)
    return unknown, uses * (len(pieces) - 1)
