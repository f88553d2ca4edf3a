"""An example plugin: a normalizer, and a longest-match model with its trainer."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import attrs

from lexigraft import WordCounts
from lexigraft.plugin import Token, Training, hookimpl

LEXIGRAFT_HOOK_API = 1


@attrs.frozen
class PlainQuotes:
    """Turns typographic quotation marks into plain ones."""

    double: str = '"'
    single: str = "'"

    def normalize(self, text: str) -> str:
        return text.translate(
            dict.fromkeys(map(ord, "“”„«»"), self.double) | dict.fromkeys(map(ord, "‘’"), self.single)
        )


@attrs.frozen
class Greedy:
    """Takes the longest token that starts the rest of the word."""

    vocab: dict[str, int] = attrs.field(factory=lambda: {"<unk>": 0})
    unk_token: str = "<unk>"

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self.vocab))

    def tokenize(self, word: str) -> Iterator[Token]:
        start = 0
        while start < len(word):
            ends = range(min(start + self._longest, len(word)), start, -1)
            end = next((end for end in ends if word[start:end] in self.vocab), start + 1)
            yield self.vocab.get(word[start:end], self.vocab[self.unk_token]), start, end
            start = end


@attrs.frozen
class GreedyTrainer:
    """Keeps every character, and the beginnings of words that save the most tokens."""

    vocab_size: int = 1000
    max_token_length: int = 8
    special_tokens: tuple[str, ...] = attrs.field(default=(), converter=tuple)

    def train(self, words: WordCounts, job: Training) -> Greedy:
        savings: Counter[str] = Counter()
        for word, count in words.items():
            for length in range(2, min(len(word), self.max_token_length) + 1):
                savings[word[:length]] += count * (length - 1)
        # A byte-level pipeline has a fixed alphabet, and text that the corpus lacks needs all of it.
        alphabet = {char for word in words for char in word}.union(job.respelling.alphabet if job.respelling else ())
        required = ["<unk>", *sorted(alphabet)]
        best = [piece for piece, _ in savings.most_common() if piece not in job.reserved and piece != "<unk>"]
        tokens = required + best[: job.room(self.vocab_size, required)]
        return Greedy({token: number for number, token in enumerate(tokens)})


@hookimpl
def lexigraft_normalizers() -> dict[str, type]:
    return {"PlainQuotes": PlainQuotes}


@hookimpl
def lexigraft_models() -> dict[str, type]:
    return {"Greedy": Greedy}


@hookimpl
def lexigraft_trainers() -> dict[str, type]:
    return {"Greedy": GreedyTrainer}
