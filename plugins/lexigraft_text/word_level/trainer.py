"""Choosing the most frequent words."""

from attrs import field, frozen
from attrs.validators import optional

from lexigraft import AddedToken, WordCounts
from lexigraft.plugin import Training, Vocab, must_be
from lexigraft_text.trainer_options import as_special_tokens
from lexigraft_text.word_level.model import WordLevel
from lexigraft_text.word_level.ranking import ranked


@frozen(kw_only=True)
class WordLevelTrainer:
    """Keeps the most frequent words.

    >>> from lexigraft import WordCounts
    >>> from lexigraft.plugin import Training
    >>> list(WordLevelTrainer(vocab_size=3).train(WordCounts({"a": 1, "b": 2, "c": 1}), Training()).vocab)
    ['<unk>', 'b', 'a']
    """

    vocab_size: int = field(default=30_000, validator=must_be(int))
    """The largest size of the vocabulary, including added tokens."""
    min_frequency: int = field(default=0, validator=must_be(int))
    show_progress: bool = field(default=True, validator=must_be(bool))
    special_tokens: tuple[str | AddedToken, ...] = field(default=(), converter=as_special_tokens)
    max_token_length: int | None = field(default=None, validator=optional(must_be(int)))
    """A word with more characters stays unknown."""
    unk_token: str | None = field(default=None, validator=optional(must_be(str)))
    """The unknown token. By default it is that of the model being replaced, or "<unk>" if that has none."""

    def train(self, words: WordCounts, job: Training) -> WordLevel:
        declared = getattr(job.model, "unk_token", None) if self.unk_token is None else self.unk_token
        unk_token = "<unk>" if declared is None else declared
        room = job.room(self.vocab_size, [unk_token])
        best = ranked(words, job.reserved | {unk_token}, self.min_frequency, self.max_token_length)
        return WordLevel(Vocab.from_rows([unk_token, *best[:room]]), unk_token)
