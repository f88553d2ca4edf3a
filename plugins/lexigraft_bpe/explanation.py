"""Why BPE splits a word as it does: the merges that apply to it, in their order."""

from collections.abc import Callable, Iterator

from lexigraft_bpe.encoder import BpeEncoder


def explain_split(model: BpeEncoder, word: str, show: Callable[[str], str]) -> Iterator[tuple[list[str], str]]:
    """The tokens at the start, and after each merge. Dropout is left out."""
    if model.ignore_merges and word in model.vocab:
        yield [word], "the whole word is a token, so the merges are ignored"
        return
    ids, ranks = [symbol[0] for symbol in model._symbols(model._markers.mark(word))], model.merges.ranks

    def tokens() -> list[str]:
        return [model.vocab.token(token_id) or "" for token_id in ids]

    yield tokens(), "before any merge"
    while merges := [(ranks[pair], at) for at in range(len(ids) - 1) if (pair := (ids[at], ids[at + 1])) in ranks]:
        (rank, made), at = min(merges, key=lambda merge: (merge[0][0], merge[1]))
        left, right = tokens()[at : at + 2]
        ids[at : at + 2] = [made]
        yield tokens(), f"merge {rank:,} joins {show(left)} and {show(right)}"
