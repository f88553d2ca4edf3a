"""Learning in two stages: ordinary tokens from the words, and then superwords from the runs."""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import chain, islice
from typing import Any, Self

from attrs import evolve, frozen

from lexigraft import InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import Extension, Trainer, Training, WordCounter, abilities, counted, limits, listed, warn
from lexigraft_bpe.conventions import SPACE, Conventions
from lexigraft_bpe.extension import VocabNames, extend, merge_rule
from lexigraft_bpe.learning import best_merges
from lexigraft_bpe.model import BPE
from lexigraft_bpe.pairs import index_pairs
from lexigraft_bpe.segments import segment
from lexigraft_bpe.superwords.joints import any_prefix, free_joints, safe_joints, unbuilt_words
from lexigraft_bpe.superwords.pipeline import Pipeline, number_of_words, refusal, sequence
from lexigraft_bpe.superwords.runs import EncodedRuns
from lexigraft_bpe.trainer import BpeTrainer
from lexigraft_text.pre_tokenizers import Regex, Split

_LINE_BREAKS = frozenset("\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029")
_MAY_BE_DIGIT_OR_BREAK = re.compile("[^ -/:-~]")
_LINES = r"[^\r\n]+|[\r\n]+"


def _safe_runs(tokenizer: Tokenizer, model: BPE, pipeline: Pipeline, span_lines: bool) -> Split:
    respelling = tokenizer.respelling
    if (respelling.normalize(" ") if respelling else SPACE) not in model.vocab:
        raise refusal("its vocabulary has no token for a space")
    if not model._merges_show_neighbours():
        raise refusal("its tokens share ids, or its merges take unknown or byte tokens, so a merge might cross any cut")
    added, stand_ins = tokenizer.added_vocabulary.ids, model._stand_ins
    unbuilt = [word for word in unbuilt_words(model, respelling) if word not in added and word not in stand_ins]
    # A saved file has the added tokens in its model too, where `ignore_merges` would find one that a run spells.
    apart = {*unbuilt, *added, *filter(None, stand_ins)} if model.ignore_merges else set()
    joints, guard = safe_joints(model, respelling, pipeline.space, span_lines), any_prefix(apart) if apart else None
    problem = f"{counted(len(unbuilt), 'word')} that only ignore_merges makes one token ({listed(unbuilt, 20)})"
    if guard and 2 * len(guard) > limits.MAX_PATTERN_SIZE * 0.9:
        raise refusal(f"no pattern can keep apart its {len(added)} added tokens and the {problem}")
    if unbuilt:
        warn(f"the vocabulary has {problem}; to keep its ids, text that starts like one is joined to no other word")
    return pipeline.joined(joints, guard)


@frozen
class SuperwordPlan:
    """Learns tokens that span words. It stands in for the trainer or the model, and is given runs of words."""

    tokenizer: Tokenizer
    trainer: BpeTrainer | None
    superwords: int
    max_words: int
    span_lines: bool
    pipeline: Pipeline
    pre_tokenizer: Any
    """The pre-tokenizer of the result."""
    counting_pre_tokenizer: Any
    """The pre-tokenizer that cuts the texts into runs for counting."""

    @classmethod
    def of(
        cls, tokenizer: Tokenizer, trainer: Trainer | None, superwords: int, max_words: int, span_lines: bool
    ) -> Self:
        """Decide how the tokenizer will cut runs. Without a trainer its model stays, and must encode them as before."""
        if not isinstance(trainer, BpeTrainer | None) or not (trainer or isinstance(tokenizer.model, BPE)):
            raise InvalidValueError(
                f"{type(trainer or tokenizer.model).__name__} cannot learn superwords, which span words"
            )
        model: Any = trainer._blank(Training(model=tokenizer.model)) if trainer else tokenizer.model
        if any(model._markers):
            raise refusal("its model marks the start or the end of a word with a prefix or a suffix")
        pipeline = Pipeline.of(tokenizer)
        if pipeline.words is None or (pipeline.runs and not trainer):
            pre_tokenizer = tokenizer.pre_tokenizer
            runs = pipeline.runs or (None if span_lines else Split(Regex(_LINES), "isolated"))
        else:
            if trainer:
                runs = pipeline.joined(free_joints(pipeline.space, span_lines))
            else:
                runs = _safe_runs(tokenizer, model, pipeline, span_lines)
            pre_tokenizer = pipeline.around(runs)
        return cls(
            tokenizer,
            trainer,
            superwords,
            max_words,
            span_lines,
            pipeline,
            pre_tokenizer,
            pipeline.around(runs, respell=False),
        )

    @property
    def special_tokens(self) -> object:
        return self.trainer.special_tokens if self.trainer else ()

    @property
    def show_progress(self) -> bool:
        return bool(self.trainer and self.trainer.show_progress)

    def train(self, runs: WordCounts, job: Training) -> BPE:
        assert self.trainer
        trainer, count = self.trainer, self.superwords
        words = self._words_in(runs)
        first = evolve(trainer, vocab_size=max(trainer.vocab_size - count, 0))
        try:
            model = first.train(words, job)
        except InvalidValueError as error:
            raise InvalidValueError(
                f"with {count} of {trainer.vocab_size} tokens left for superwords: {error}"
            ) from None
        del words
        encoded = EncodedRuns(runs, model, self._respelling)
        del runs  # their text is larger than all that follows
        rest = Extension(
            ids=range(model.vocab.id_limit, model.vocab.id_limit + count),
            reserved=job.reserved,
            respelling=job.respelling,
            registry=job.registry,
            show_progress=job.show_progress,
            min_frequency=trainer.min_frequency,
            max_token_length=trainer.max_token_length,
        )
        return self._add_superwords(model, encoded, rest, trainer._rule(model._markers, job.respelling).allows)

    def extend(self, runs: WordCounts, job: Extension) -> BPE:
        model = self.tokenizer.model
        assert isinstance(model, BPE)
        if ordinary := job.ids[: -self.superwords]:
            extended = extend(model, self._words_in(runs), evolve(job, ids=ordinary))
        else:
            extended = model
        ids = job.ids[len(extended.vocab) - len(model.vocab) :][: self.superwords]
        return self._add_superwords(extended, EncodedRuns(runs, extended, self._respelling), evolve(job, ids=ids))

    def _words_in(self, runs: WordCounts) -> WordCounts:
        self._word_counter.add_counted(runs)
        return self._word_counter.drain()

    def _add_superwords(
        self, model: BPE, encoded: EncodedRuns, job: Extension, rule: Callable[[int, int, str], bool] | None = None
    ) -> BPE:
        may_merge, first_symbol = merge_rule(model, job, follow_conventions=False).allows, model.vocab.id_limit

        def allows(left: int, right: int, token: str) -> bool:
            return may_merge(left, right, token) and (not rule or rule(left, right, token)) and self._allows(token)

        # Guess how rare the last merge will be. A guess that is too high gives too few merges, but never other ones.
        lowest = max(job.min_frequency, 1)
        least = max(encoded.count_of_pair(2 * len(job.ids)), lowest)
        with job.progress("Learning superwords", len(job.ids)) as advance:
            while True:
                merges = best_merges(
                    index_pairs(encoded.fragments(least), first_symbol),
                    VocabNames(model.vocab),
                    first_symbol,
                    prefix="",
                    taken=model.vocab.as_dict(),
                    min_frequency=least,
                    allows=allows,
                    keep=segment(model, job.keep) if job.keep else None,
                )
                found = []
                for merge in islice(merges, len(job.ids)):
                    found.append(merge)
                    advance(len(found))
                del merges
                if len(found) == len(job.ids) or least == lowest:
                    break
                least = max(least // 3, lowest)

        ids = dict(enumerate(job.ids, first_symbol))
        vocab = model.vocab.plus({token: new for new, (*_, token) in zip(job.ids, found, strict=False)})
        triples = ((ids.get(a, a), ids.get(b, b), new) for new, (_, a, b, _) in zip(job.ids, found, strict=False))
        return evolve(model, vocab=vocab, merges=model.merges.plus(chain.from_iterable(triples), vocab))

    def _allows(self, token: str) -> bool:
        """Whether a token is within the cap on words, and holds a digit or a line break only as a word might."""
        respelling = self._respelling
        text = (respelling.to_bytes(token) or b"").decode(errors="replace") if respelling else token
        if len(text.replace(self.pipeline.space, " ").split()) > self.max_words:
            return False
        if not _MAY_BE_DIGIT_OR_BREAK.search(text):
            return True
        breaks_line = not self.span_lines and not _LINE_BREAKS.isdisjoint(text)
        if breaks_line or any(not char.isalpha() for char in filter(str.isnumeric, text)):
            return number_of_words(self._word_counter, text) == 1
        return True

    @cached_property
    def _respelling(self) -> abilities.Respelling | None:
        return self.tokenizer.respelling

    @cached_property
    def _word_counter(self) -> WordCounter:
        """Cuts a run into the words that the first stage learns from."""
        pipeline, model = self.pipeline, self.tokenizer.model
        words = pipeline.words
        if words is None:  # as SentencePiece cuts for training
            digits_apart = isinstance(model, BPE) and model.merges and Conventions.of(model.merges).digits_apart
            space, digit = pipeline.space, r"\p{N}" if digits_apart else ""
            pattern = rf"{space}?[^{space}\r\n{digit}]+|{space}+(?![^{space}])|[\r\n]+|."
            words = Split(Regex(pattern), "isolated")
        steps = sequence(words, *pipeline.digits, pipeline.byte_level)
        return WordCounter(Tokenizer(BPE(), pre_tokenizer=steps, registry=self.tokenizer.registry))
