"""Learning a Unigram model from word counts."""

from collections.abc import Iterable

from attrs import field, frozen
from attrs.validators import optional

from lexigraft import AddedToken, InvalidValueError, WordCounts
from lexigraft.plugin import Training, must_be
from lexigraft_text.trainer_options import as_alphabet, as_special_tokens
from lexigraft_unigram.corpus import WeightedWords
from lexigraft_unigram.fitting import PieceSelection, Schedule, seed_count
from lexigraft_unigram.model import BYTE_TOKENS, Unigram
from lexigraft_unigram.scores import DECIMALS
from lexigraft_unigram.seeds import (
    BYTE_LOOKALIKES,
    DEFAULT_LENGTH,
    KNOWN_KINDS,
    CharacterKind,
    PieceShape,
    pairs_of,
    seed_pieces,
)


@frozen(kw_only=True)
class UnigramTrainer:
    """Starts from the substrings that cover the most text, and drops the least useful until the rest fit.

    >>> from lexigraft.plugin import Training
    >>> model = UnigramTrainer(vocab_size=6).train(WordCounts({"low": 5, "lower": 2}), Training())
    >>> sorted(model.vocab)
    ['e', 'l', 'low', 'o', 'r', 'w']
    """

    vocab_size: int = field(default=8000, validator=must_be(int, least=1))
    """The most tokens in all: the alphabet, the bytes and the added tokens count too."""
    show_progress: bool = field(default=True, validator=must_be(bool))
    special_tokens: tuple[str | AddedToken, ...] = field(default=(), converter=as_special_tokens)
    initial_alphabet: tuple[str, ...] = field(default=(), converter=as_alphabet)
    """Characters to keep even if the text lacks them. Of a longer string, the first is taken."""
    shrinking_factor: float = field(
        default=0.75,
        validator=must_be("a number between 0 and 1", lambda value: isinstance(value, float) and 0 < value < 1),
    )
    """The share of the candidates that is left after each round."""
    unk_token: str | None = field(
        default=None,
        validator=optional(must_be("a str that is not empty", lambda text: isinstance(text, str) and text)),
    )
    """None keeps that of the model which is replaced."""
    max_piece_length: int = field(default=DEFAULT_LENGTH, validator=must_be(int, least=1))
    """The most characters that a piece may have."""
    n_sub_iterations: int = field(default=2, validator=must_be(int, least=1))
    """Steps of expectation-maximization in each round."""
    seed_size: int | None = field(default=None, validator=optional(must_be(int, least=1)))
    """How many candidates to start from. None takes four to eight for each free place, and at least 20,000."""
    min_frequency: int = field(default=2, validator=must_be(int))
    """A substring that occurs less often is no candidate."""
    max_token_length: int | None = field(default=None, validator=optional(must_be(int, least=1)))
    """The name that the other trainers have for `max_piece_length`."""
    split_digits: bool = field(default=False, validator=must_be(bool))
    """Whether each digit stays a token of its own."""
    byte_fallback: bool | None = field(default=None, validator=optional(must_be(bool)))
    """None keeps that of the model which is replaced."""

    def __attrs_post_init__(self) -> None:
        if self.max_token_length and self.max_piece_length not in (DEFAULT_LENGTH, self.max_token_length):
            raise InvalidValueError("max_piece_length and max_token_length are one option; give only one of them")

    def train(self, words: WordCounts, job: Training) -> Unigram:
        byte_fallback = self.byte_fallback
        if byte_fallback is None:
            byte_fallback = bool(getattr(job.model, "byte_fallback", False))
        # `tokenizers` reaches for the bytes only by way of the unknown token.
        unk_token = self.unk_token or getattr(job.model, "unk_token", None) or ("<unk>" if byte_fallback else None)
        controls = dict.fromkeys([*([unk_token] if unk_token else []), *(BYTE_TOKENS if byte_fallback else [])])

        learned = self._learn(WeightedWords(words), controls.keys(), job)
        # A byte token scores less than any six characters, so text that only looks like one is left as text.
        lowest = min((score for _, score in learned), default=0.0)
        control_score = round(7 * lowest - 1, DECIMALS) if byte_fallback else lowest
        pieces = [(token, control_score) for token in controls] + [
            entry for entry in learned if entry[0] not in controls
        ]
        sampling = job.model if isinstance(job.model, Unigram) else Unigram()
        return Unigram(pieces, 0 if unk_token else None, byte_fallback, sampling.alpha, sampling.nbest_size)

    def _learn(self, corpus: WeightedWords, controls: Iterable[str], job: Training) -> list[tuple[str, float]]:
        alphabet = {*corpus.alphabet(), *self.initial_alphabet}
        alphabet.update(job.respelling.alphabet if job.respelling else ())
        room = job.room(self.vocab_size, alphabet.union(controls))

        joining = KNOWN_KINDS - {CharacterKind.DIGIT} if self.split_digits else KNOWN_KINDS
        shape = PieceShape(self.max_token_length or self.max_piece_length, pairs_of(joining))
        seeds = seed_pieces(corpus, shape, self.min_frequency, self.seed_size or seed_count(room))
        taken = BYTE_LOOKALIKES.union(job.reserved, controls)
        candidates = [piece for piece in seeds if piece not in taken]
        schedule = Schedule(shrinking_factor=self.shrinking_factor, n_sub_iterations=self.n_sub_iterations)
        with job.progress("Dropping pieces", max(0, len(candidates) - room)) as advance:
            return PieceSelection(corpus, {}, sorted(alphabet), candidates).run(room, schedule, advance)
