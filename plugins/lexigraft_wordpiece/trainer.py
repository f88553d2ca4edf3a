"""Learning a WordPiece vocabulary from word counts."""

from typing import Any

from attrs import evolve, field, frozen
from attrs.validators import optional

from lexigraft import AddedToken, WordCounts
from lexigraft.plugin import Training, must_be, warn
from lexigraft_text.trainer_options import as_alphabet, as_special_tokens
from lexigraft_wordpiece.model import WordPiece


@frozen(kw_only=True)
class WordPieceTrainer:
    """Learns merges as BPE does, and keeps the tokens that they make.

    >>> list(WordPieceTrainer(vocab_size=7).train(WordCounts({"low": 5}), Training()).vocab)
    ['[UNK]', 'l', 'o', 'w', '##o', '##w', 'lo']
    """

    vocab_size: int = field(default=30_000, validator=must_be(int))
    """The most tokens there may be, added ones included."""
    min_frequency: int = field(default=0, validator=must_be(int))
    """A pair that is rarer is not merged."""
    show_progress: bool = field(default=True, validator=must_be(bool))
    special_tokens: tuple[str | AddedToken, ...] = field(default=(), converter=as_special_tokens)
    limit_alphabet: int | None = field(default=None, validator=optional(must_be(int)))
    """The most characters to keep; the rarest go first."""
    initial_alphabet: tuple[str, ...] = field(default=(), converter=as_alphabet)
    """Characters to keep even if the text lacks them."""
    continuing_subword_prefix: str | None = field(default=None, validator=optional(must_be(str)))
    """None keeps that of the model that is being replaced, or else means "##"."""
    end_of_word_suffix: str | None = field(default=None, validator=optional(must_be(str)))
    """Ignored, with a warning: the model never writes a suffix, so tokens that had one could not be produced."""
    max_token_length: int | None = field(default=None, validator=optional(must_be(int, least=1)))
    """The most characters in a token, its prefix aside."""
    split_digits: bool = field(default=False, validator=must_be(bool))
    """Whether each digit stays a token of its own."""
    unk_token: str | None = field(default=None, validator=optional(must_be(str)))
    """None keeps that of the model that is being replaced, or else means "[UNK]"."""

    def __attrs_post_init__(self) -> None:
        if self.end_of_word_suffix:
            warn("end_of_word_suffix is ignored, because a WordPiece model never writes one")

    def train(self, words: WordCounts, job: Training) -> WordPiece:
        """A model whose tokens are, in order: the unknown token, the alphabet, and the merges' results."""
        blank = self._blank(job)
        # A token longer than any word that the model takes could never be produced.
        longest = max(1, min(blank.max_input_chars_per_word, self.max_token_length or blank.max_input_chars_per_word))
        trainer = job.registry.get("trainer", "BPE")(
            vocab_size=self.vocab_size,
            min_frequency=self.min_frequency,
            limit_alphabet=self.limit_alphabet,
            initial_alphabet=self.initial_alphabet,
            continuing_subword_prefix=blank.continuing_subword_prefix,
            max_token_length=longest,
            split_digits=self.split_digits,
        )
        return evolve(blank, vocab=trainer.train(words, evolve(job, model=blank)).vocab)

    def _blank(self, job: Training) -> WordPiece:
        """A model with the options that the result will have."""
        blank = job.model if isinstance(job.model, WordPiece) else WordPiece()
        options = {
            "unk_token": getattr(job.model, "unk_token", None) if self.unk_token is None else self.unk_token,
            "continuing_subword_prefix": self.continuing_subword_prefix,
        }
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        return evolve(blank, **given)
