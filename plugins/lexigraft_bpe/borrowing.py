"""Adding the merges that make the tokens of another vocabulary.

The donor's own merges cannot be copied, if it has any: they would come after ours, which have by then cut each word in
another way. So merges are found for our pieces, and a token may need others on the way to it.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise

from attrs import evolve

from lexigraft import WordCounts
from lexigraft.plugin import Extension
from lexigraft_bpe.encoder import BpeEncoder, ModelT
from lexigraft_bpe.learning import best_merges
from lexigraft_bpe.merging import apply_merges
from lexigraft_bpe.pairs import index_words
from lexigraft_bpe.segments import count_characters
from lexigraft_bpe.spelling import BYTE_TOKENS, byte_lookalikes

Recipe = dict[str, tuple[str, ...]]
"""Maps each new token to the two that it is merged from, or a character to none. Parts come before their whole."""


def borrow(model: ModelT, tokens: Sequence[str], words: WordCounts, job: Extension) -> ModelT:
    # A merge may neither make nor take one of these.
    barred = {model.unk_token or "", *(token for token in job.reserved if not model.builds(token))}
    barred.update(byte_lookalikes().union(BYTE_TOKENS) if model.byte_fallback else ())
    with job.progress("Borrowing", len(job.ids)) as advance:
        learned = _learned(model, tokens, words, barred, len(job.ids)) if words else {}
        advance(len(learned))
        model = _with(model, learned, job.ids)
        rest = job.ids[len(learned) :]
        return _with(model, _built(model, tokens, barred, len(rest)), rest)


def _with(model: ModelT, recipe: Recipe, ids: Sequence[int]) -> ModelT:
    vocab = model.vocab.plus(dict(zip(recipe, ids, strict=False)))
    merges = [vocab[part] for token, parts in recipe.items() if parts for part in (*parts, token)]
    return evolve(model, vocab=vocab, merges=model.merges.plus(merges, vocab))


def _learned(model: BpeEncoder, tokens: Sequence[str], words: WordCounts, barred: set[str], room: int) -> Recipe:
    """Go on training, and take each offered token that appears, with the new tokens that it is built from."""
    offered, steps = set(tokens), {}
    taken: set[str] = set()
    for token, parts in _training(model, sorted(offered), words, barred):
        steps[token] = parts
        if token in offered:
            new = [token]
            for step in new:
                new += {part for part in steps[step] if part in steps and part not in taken and part not in new}
            taken.update(new if len(taken) + len(new) <= room else ())
            if len(taken) == room:
                break
    return {token: parts for token, parts in steps.items() if token in taken}


def _training(
    model: BpeEncoder, offered: list[str], words: WordCounts, barred: set[str]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield missing characters and merges, the most frequent first. Only the start of an offered token is merged."""
    markers = model._markers
    counts = {markers.write(*place): count for place, count in count_characters(words, markers).items()}
    missing = sorted(
        (char for char in counts if char not in model.vocab and char not in barred),
        key=lambda char: (counts[char], char),
    )
    complete = model.with_vocab(model.vocab.plus({char: at for at, char in enumerate(missing, model.vocab.id_limit)}))
    names = {token_id: token for token, token_id in complete.vocab.items()}

    def allows(left: int, right: int, token: str) -> bool:
        at = bisect_left(offered, token)
        leads_there = at < len(offered) and offered[at].startswith(token)
        return leads_there and barred.isdisjoint((names[left], names[right], token))

    merges = best_merges(
        index_words(complete, words),
        names,
        complete.vocab.id_limit,
        prefix=markers.prefix,
        taken=complete.vocab,
        min_frequency=1,
        allows=allows,
    )
    for count, left, right, token in merges:
        # A character is at least as frequent as any pair that has it, so it always comes before that pair.
        while missing and counts[missing[-1]] >= count:
            yield missing.pop(), ()
        yield token, (names[left], names[right])
    yield from ((char, ()) for char in reversed(missing))


def _built(model: BpeEncoder, tokens: Sequence[str], barred: set[str], room: int) -> Recipe:
    """Build the tokens in their order, each from the pieces of its own text, for as long as they fit."""
    if not room:
        return {}
    markers, offered = model._markers, {token: place for place, token in enumerate(tokens)}
    ids, ranks = dict(model.vocab.as_dict()), dict(model.merges.ranks)
    names = {token_id: token for token, token_id in ids.items()}
    recipe: Recipe = {}

    def add(token: str, *parts: str) -> None:
        ids[token] = new_id = model.vocab.id_limit + len(recipe)
        if parts:
            ranks[ids[parts[0]], ids[parts[1]]] = len(model.merges) + len(recipe), new_id
        names[new_id], recipe[token] = token, parts

    def build(token: str) -> bool:
        chars = next(markers.readings(token))
        if not barred.isdisjoint(chars):
            return False
        for char in chars:
            if char not in ids:
                add(char)
        pieces = [(ids[char], 0, 0) for char in chars]
        while len(pieces := apply_merges(pieces, ranks)) > 1 and len(recipe) <= room:
            pairs = [(names[left[0]], names[right[0]]) for left, right in pairwise(pieces)]
            joins = {left + right.removeprefix(markers.prefix): (left, right) for left, right in pairs}
            # Go by way of the donor's own tokens where that can be done, and otherwise from the left.
            if not (new := [join for join in joins if join not in ids and join not in barred]):
                return False
            join = min(new, key=lambda join: offered.get(join, len(offered)))
            add(join, *joins[join])
        return token in ids and len(recipe) <= room

    for token in tokens:
        if (size := len(recipe)) == room:
            break
        if token not in ids and not build(token):
            while len(recipe) > size:
                step, parts = recipe.popitem()
                if parts:
                    del ranks[ids[parts[0]], ids[parts[1]]]
                del ids[step]
    return recipe
