"""Why WordPiece splits a word as it does: the longest match at each place."""

from collections.abc import Callable, Iterator

from lexigraft_wordpiece.matching import GreedySplitter


def explain_split(
    splitter: GreedySplitter, unk_token: str, max_chars: int, word: str, show: Callable[[str], str]
) -> Iterator[tuple[list[str], str]]:
    """The tokens so far, after each match."""
    if len(word) > max_chars:
        yield [unk_token], f"the word has more than {max_chars} characters, so it is unknown"
        return
    pieces, rest = splitter.split(word), word
    for at, piece in enumerate(pieces):
        if not splitter.knows([piece]):
            yield [unk_token], f"no token matches at {show(rest)}, so the whole word is unknown"
            return
        yield pieces[: at + 1], f"the longest match at {show(rest)} is {show(piece)}"
        rest = splitter.prefix + rest[len(piece) :]
