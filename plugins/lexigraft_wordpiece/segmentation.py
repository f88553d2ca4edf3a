"""A corpus's words in pieces, kept up to date while tokens come and go."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Protocol

from lexigraft.plugin import Vocab
from lexigraft_wordpiece.matching import GreedySplitter


class WordPieceFields(Protocol):
    """The fields of a WordPiece model, which are all that extending and pruning need to know about it."""

    @property
    def vocab(self) -> Vocab: ...
    @property
    def unk_token(self) -> str: ...
    @property
    def continuing_subword_prefix(self) -> str: ...
    @property
    def max_input_chars_per_word(self) -> int: ...


class Segmentation:
    """The pieces of each counted word.

    Words that are too long for the model are left out, because they stay unknown whatever tokens are added.
    """

    def __init__(self, model: WordPieceFields, counts: Mapping[str, int]) -> None:
        self.splitter = GreedySplitter(model.vocab, model.continuing_subword_prefix)
        self.counts = {word: count for word, count in counts.items() if len(word) <= model.max_input_chars_per_word}
        self.pieces = {word: self.splitter.split(word) for word in self.counts}

    def known(self) -> dict[str, list[str]]:
        """The pieces of the words that are not unknown."""
        return {word: pieces for word, pieces in self.pieces.items() if self.splitter.knows(pieces)}

    def usage(self, words: Mapping[str, list[str]]) -> Counter[str]:
        """How often the corpus has each piece of these words."""
        usage: Counter[str] = Counter()
        for word, pieces in words.items():
            count = self.counts[word]
            for piece in pieces:
                usage[piece] += count
        return usage

    def add(self, tokens: Collection[str]) -> None:
        self.splitter.add(tokens)
        # A word changes first where a new token takes the place of a shorter one, with which it must begin.
        self._split_again({token[:end] for token in tokens for end in range(1, len(token))})

    def remove(self, tokens: Collection[str]) -> None:
        self.splitter.tokens.difference_update(tokens)
        self._split_again(set(tokens))

    def _split_again(self, stale: set[str]) -> None:
        for word, pieces in self.pieces.items():
            if not stale.isdisjoint(pieces):
                self.pieces[word] = self.splitter.split(word)
