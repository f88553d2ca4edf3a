"""Removing the tokens that a corpus misses least."""

from lexigraft import WordCounts
from lexigraft.plugin import Pruning
from lexigraft_wordpiece.matching import GreedySplitter
from lexigraft_wordpiece.segmentation import Segmentation, WordPieceFields

_ROUNDS = 8


def least_useful(model: WordPieceFields, words: WordCounts, job: Pruning) -> set[str]:
    """The tokens to remove. Removing one passes its work to others, so the losses are measured again in each round.

    Of equal losses the highest id goes first, since trainers number the rarest tokens last.
    """
    prefix, ids = model.continuing_subword_prefix, model.vocab.as_dict()
    protected = job.reserved | {model.unk_token}
    spare = {token for token in ids if len(token.removeprefix(prefix) or token) > 1 and token not in protected}
    job.require(len(spare))
    corpus = Segmentation(model, words)
    removed: set[str] = set()
    with job.progress("Pruning", job.remove) as advance:
        for rounds_left in range(_ROUNDS, 0, -1):
            if not (wanted := job.remove - len(removed)):
                break
            usage = corpus.usage(corpus.known())
            unused = sum(token not in usage for token in spare)
            losses = {token: _loss(corpus.splitter, token, usage[token]) for token in spare}
            share = min(wanted, max(unused, -(-wanted // rounds_left)))
            batch = sorted(spare, key=lambda token: (losses[token], -ids[token], token))[:share]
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
