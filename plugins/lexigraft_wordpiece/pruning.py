"""Removing the tokens whose loss makes a corpus grow least."""

from collections.abc import Callable, Iterable, Sequence

from lexigraft import WordCounts
from lexigraft.plugin import Pruning
from lexigraft_text import rank_by_relevance
from lexigraft_wordpiece.matching import GreedySplitter
from lexigraft_wordpiece.segmentation import Segmentation, WordPieceFields

_ROUNDS = 8


def least_useful(model: WordPieceFields, words: WordCounts, job: Pruning) -> set[str]:
    """The tokens to remove. Of those that the corpus lacks, the least relevant to such text go first."""
    prefix, ids = model.continuing_subword_prefix, model.vocab.as_dict()
    # Trainers number the most frequent tokens first.
    spare = sorted(_spare(model, ids, job), key=lambda token: (ids[token], token))
    job.require(len(spare))
    # A space shows where a word starts.
    texts = [token.removeprefix(prefix) if token.startswith(prefix) else f" {token}" for token in spare]
    order = rank_by_relevance(texts, {f" {word}": count for word, count in words.items()}, job.respelling)
    with job.progress("Pruning", job.remove) as advance:
        return drop_least_useful(Segmentation(model, words), [spare[at] for at in order], job.remove, advance)


def removable(model: WordPieceFields, tokens: Iterable[str], job: Pruning) -> set[str]:
    """Those of the tokens whose text can still be spelt, character by character, once they are gone."""
    prefix, ids = model.continuing_subword_prefix, model.vocab.as_dict()

    def has_characters(token: str) -> bool:
        first = len(prefix) + 1 if token.startswith(prefix) else 1
        return token[:first] in ids and all(prefix + char in ids for char in token[first:])

    return set(filter(has_characters, _spare(model, tokens, job)))


def _spare(model: WordPieceFields, tokens: Iterable[str], job: Pruning) -> list[str]:
    prefix, protected = model.continuing_subword_prefix, job.reserved | {model.unk_token}
    return [token for token in tokens if len(token.removeprefix(prefix) or token) > 1 and token not in protected]


def drop_least_useful(
    corpus: Segmentation, tokens: Sequence[str], count: int, advance: Callable[[int], object]
) -> set[str]:
    """Take up to `count` of the tokens out of the corpus, and return them. Of equal losses, the last goes first.

    Removing a token passes its work to others, so the losses are measured again in each round.
    """
    splitter, left = GreedySplitter(corpus.tokens, corpus.prefix), list(reversed(tokens))
    removed: set[str] = set()
    for rounds_left in range(_ROUNDS, 0, -1):
        if not (wanted := min(count - len(removed), len(left))):
            break
        usage = corpus.usage()
        unused = sum(token not in usage for token in left)
        share = min(wanted, max(unused, -(-wanted // rounds_left)))
        batch = sorted(left, key=lambda token: _loss(splitter, token, usage.get(token, 0)))[:share]
        corpus.remove(batch)
        splitter.tokens.difference_update(batch)
        removed.update(batch)
        left = [token for token in left if token not in removed]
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
    return unknown, uses * max(1, len(pieces) - 1)
