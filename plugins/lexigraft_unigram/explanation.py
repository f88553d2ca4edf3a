"""Why Unigram splits a word as it does: the best paths through its lattice, with their scores."""

from collections.abc import Iterable, Iterator, Mapping

from lexigraft.plugin import Token, Vocab


def explain_split(
    paths: Iterable[tuple[list[Token], float]], vocab: Vocab, scores: Mapping[str, float], word: str
) -> Iterator[tuple[list[str], str]]:
    """The tokens of each path, the best first. A path's score is the sum of its pieces' scores."""
    for place, (tokens, total) in enumerate(paths, 1):
        pieces = [vocab.token(token_id) or "" for token_id, _, _ in tokens]
        remark = f"{'the best path' if place == 1 else f'path {place}'} scores {total:.2f}"
        if "".join(pieces) != word:
            remark += ", with a penalty for each character that is no piece"
        elif len(pieces) > 1:
            remark += f" ({' '.join(f'{scores[piece]:+.2f}' for piece in pieces)})"
        yield pieces, remark
