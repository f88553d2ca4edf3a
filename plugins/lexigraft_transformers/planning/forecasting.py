"""Trying vocabularies on text that is set aside, and choosing among them."""

import copy
import warnings
from collections.abc import Iterable, Sequence
from typing import Final

import lexigraft
from lexigraft import InvalidValueError, LexigraftWarning, Tokenizer
from lexigraft.plugin import counted
from lexigraft_transformers.adaptation.vocabulary import NUMBERS
from lexigraft_transformers.calibration import costs
from lexigraft_transformers.calibration.passages import SetAside
from lexigraft_transformers.planning.outline import Outline
from lexigraft_transformers.planning.report import LEAST_GAIN, Forecast, PlanReport
from lexigraft_transformers.planning.speed import seconds_for

_FEWEST_PASSAGES: Final = 4
_ENOUGH_SECTIONS: Final = 100
_ENOUGH: Final = 0.9
"""The model must learn each new token, so the advice is the fewest that bring this share of the best gain."""


class Forecaster:
    """Sets aside some text to measure on, and counts the words of the rest."""

    def __init__(self, old: Tokenizer, outline: Outline, texts: Iterable[str], seed: int, show_progress: bool) -> None:
        self._old, self._outline, self._rest = old, outline, SetAside(texts, seed)
        if len(self._rest.sample) < _FEWEST_PASSAGES:
            amount = counted(len(self._rest.sample), "different passage")
            raise InvalidValueError(f"the texts have {amount}, and a plan needs at least {_FEWEST_PASSAGES}")
        self._bytes, self._for_adapt = _bytes_in(texts), copy.copy(self._rest)
        self._fewest = costs.fewest_examples(self._rest.least_bytes)
        # Of a small corpus adapt sets aside so little that chance would move the saving by a point or two.
        more = self._rest.sample[: min(_ENOUGH_SECTIONS, len(self._rest.sample) // 6)]
        self._rest.sections = max(self._rest.sections, more, key=len)
        self._words = lexigraft.count_words(old, self._rest, show_progress=show_progress)
        self._old_tokens = max(1, self._tokens(old))

    def report(self, model: str, sizes: Sequence[int]) -> PlanReport:
        forecasts = self._extensions(sizes)
        trainable = [each for each in forecasts if not each.too_rare]
        most = max((each.gain for each in trainable), default=0)
        best = next((each for each in trainable if each.gain >= max(_ENOUGH * most, min(most, LEAST_GAIN))), None)
        best = best or self._forecast(self._old)
        size, aside = self._outline.size, _bytes_in(self._rest.sections)
        corpus_tokens = int(self._bytes * self._old_tokens / aside * (1 - best.tokens_saved))
        trained = min(costs.default_tokens(size), costs.MOST_PASSES * corpus_tokens)
        return PlanReport(
            model=model,
            new_tokens=best.new_tokens if best.gain >= LEAST_GAIN else 0,
            parameters=size.parameters,
            corpus_bytes=self._bytes,
            bytes_set_aside=aside,
            bytes_per_token=aside / self._old_tokens,
            fewest_examples=self._fewest,
            forecasts=tuple(forecasts),
            pruning=self._pruning(),
            adapt_seconds=round(seconds_for(costs.operations(size, trained))),
            adapt_memory=costs.memory(size, best.new_tokens, 4, 4),
        )

    def _extensions(self, sizes: Sequence[int]) -> list[Forecast]:
        """Each size that the corpus allows, and the most tokens that `adapt` would learn if that is among them."""
        most = self._extended(self._for_adapt, max(sizes), self._fewest)
        trainable = most.get_vocab_size() - self._old.get_vocab_size()
        forecasts: dict[int, Forecast] = {}
        for size in sorted({*sizes, trainable} - {0}):
            forecast = self._forecast(self._extended(self._words, size, None), trainable)
            forecasts[forecast.new_tokens] = forecast
            if forecast.new_tokens < size:
                break
        return [forecast for size, forecast in forecasts.items() if size]

    def _extended(self, texts: Iterable[str], size: int, min_frequency: int | None) -> Tokenizer:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "the texts gave only", LexigraftWarning)
            return lexigraft.extend(self._old, texts, size, keep=NUMBERS, min_frequency=min_frequency)

    def _pruning(self) -> Forecast | None:
        if not hasattr(self._old.model, "prune"):
            return None
        forecast = self._forecast(lexigraft.prune(self._old, self._words))
        return forecast if forecast.new_tokens else None

    def _forecast(self, new: Tokenizer, trainable: int | None = None) -> Forecast:
        size, writing, number_bytes = self._outline
        added = new.get_vocab_size() - self._old.get_vocab_size()
        rows = added if added < 0 else max(0, min(added, new.id_limit - size.vocabulary))
        tokens, head = self._tokens(new) / self._old_tokens, size.vocabulary * size.width
        return Forecast(
            new_tokens=added,
            tokens_saved=1 - tokens,
            rows=rows,
            memory=rows * size.width * size.tables * number_bytes,
            reading=tokens - 1,
            writing=None if writing is None else tokens * (1 + rows * size.width / (writing + head)) - 1,
            too_rare=0 if trainable is None else max(0, added - trainable),
        )

    def _tokens(self, tokenizer: Tokenizer) -> int:
        aside = self._rest.sections
        return len(
            tokenizer.encode_batch(aside, add_special_tokens=False, truncation=None, padding=None, seed=0).flat_ids
        )


def _bytes_in(texts: Iterable[str]) -> int:
    return sum(len(text.encode(errors="replace")) for text in texts)
