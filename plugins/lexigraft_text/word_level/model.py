"""The model that looks each word up."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from attrs import evolve, field, frozen

from lexigraft import InvalidValueError, WordCounts
from lexigraft.plugin import Extension, Fields, Folding, Pruning, Token, Vocab, must_be, quoted
from lexigraft_text import compiled
from lexigraft_text.word_level.ranking import ranked


@frozen
class WordLevel:
    """Makes one token of each word: the word itself, or else `unk_token`.

    >>> model = WordLevel({"<unk>": 0, "tea": 1})
    >>> model.tokenize("tea"), model.tokenize("teas")
    ([(1, 0, 3)], [(0, 0, 4)])
    """

    vocab: Vocab = field(factory=Vocab, converter=Vocab.of)  # type: ignore[misc]
    unk_token: str = field(default="<unk>", validator=must_be(str))

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        vocab = Vocab.read(fields) if "vocab" in fields or not fields.strict else Vocab()
        return fields.construct(cls, vocab=vocab)

    def to_fields(self) -> dict[str, Any]:
        return {"vocab": self.vocab.by_id(), "unk_token": self.unk_token}

    def tokenize(self, word: str) -> list[Token]:
        token_id = self.vocab.get(word if word in self.vocab else self.unk_token)
        if token_id is None:
            raise InvalidValueError(f"cannot encode the word {quoted(word)}: {next(self.problems())}")
        return [(token_id, 0, len(word))]

    def kernel(self) -> object:
        return compiled.word_level.word_level(self.vocab.capsule(), self.vocab.get(self.unk_token, -1))

    def problems(self) -> Iterator[str]:
        if self.unk_token not in self.vocab:
            remedy = "add that token, or name another as unk_token" if self.vocab else "train the model first"
            yield f"the unknown token {quoted(self.unk_token)} is not in the WordLevel vocabulary; {remedy}"

    def renamed(self, names: Mapping[str, str]) -> Self:
        vocab = {names.get(word, word): token_id for word, token_id in self.vocab.items()}
        return evolve(self, vocab=vocab, unk_token=names.get(self.unk_token, self.unk_token))

    def extend(self, words: WordCounts, job: Extension) -> Self:
        """The most frequent unknown words become tokens. Those of `job.keep` stay unknown."""
        new = ranked(words, job.reserved.union(self.vocab, job.keep or ()), job.min_frequency, job.max_token_length)
        return evolve(self, vocab=self.vocab.plus(dict(zip(new, job.ids, strict=False))))

    def fold(self, words: Sequence[str], job: Folding) -> Self:
        new = dict.fromkeys(word for word in words if word not in self.vocab)
        return evolve(self, vocab=self.vocab.plus({word: at for at, word in enumerate(new, job.first_id)}))

    def prune(self, words: WordCounts, job: Pruning) -> Self:
        """The rarest words become unknown; of equally rare ones, those with the highest ids."""
        ids = self.vocab.as_dict()
        spare = ids.keys() - job.reserved - {self.unk_token}
        job.require(len(spare))
        removed = set(sorted(spare, key=lambda word: (words.get(word, 0), -ids[word], word))[: job.remove])
        return evolve(self, vocab={word: token_id for word, token_id in ids.items() if word not in removed})
