"""Which language chooses the next merge."""

from collections import deque
from collections.abc import Mapping, Sequence

from attrs import frozen

from lexigraft import WordCounts
from lexigraft_bpe.encoder import BpeEncoder
from lexigraft_bpe.parity.pairs import index_language
from lexigraft_bpe.segments import segment


@frozen
class Balance:
    """The options of `parity_bpe` that decide between languages."""

    languages: Sequence[WordCounts]
    dev: Sequence[WordCounts]
    ratios: Sequence[float]
    global_merges: int
    window_size: int
    alpha: float
    min_frequency: int


class ParityIndex:
    """Gives the most frequent pair of the language that is compressed worst, and merges it in every language."""

    def __init__(self, balance: Balance, model: BpeEncoder, words: WordCounts, names: Mapping[int, str]) -> None:
        self._balance, self._names, self._first_symbol = balance, names, model.vocab.id_limit
        tokens = [names[symbol] for symbol in range(self._first_symbol)]
        self._languages = [index_language(segment(model, counts), tokens) for counts in balance.languages]
        self._dev = [index_language(segment(model, counts), tokens) for counts in balance.dev]
        pooled = [WordCounts.sum(balance.languages)] if balance.global_merges else []
        self._pooled = [index_language(segment(model, counts), tokens) for counts in pooled]
        self._first_lengths = [language.length for language in self._languages]
        self._open = list(range(len(self._languages)))
        self._recent: deque[int] = deque(maxlen=balance.window_size)
        self._merges = self._chooser = 0
        self._pair = (0, 0)

    def pop(self) -> tuple[int, int, int] | None:
        while self._open:
            self._chooser = self._neediest()
            best = (self._pooled[0] if self._pooled else self._languages[self._chooser]).pop()
            if best and best[0] >= self._balance.min_frequency:
                self._pair = best[1:]
                return best
            if self._pooled:
                break
            self._recent.append(self._chooser)
            self._open.remove(self._chooser)
        return None

    def merge(self) -> None:
        name = self._names[self._first_symbol + self._merges]
        for index in (*self._languages, *self._dev, *self._pooled):
            index.merge(*self._pair, name)
        self._merges += 1
        if not self._pooled:
            self._recent.append(self._chooser)
        elif self._merges == self._balance.global_merges:
            self._pooled = []

    def _need(self, language: int) -> float:
        if self._balance.ratios:
            compression = self._first_lengths[language] / max(self._languages[language].length, 1)
            return -compression / self._balance.ratios[language]
        return (self._dev or self._languages)[language].length

    def _neediest(self) -> int:
        """The language that is compressed worst, among those that have not had over their share of recent merges."""
        ranked = sorted(self._open, key=self._need, reverse=True)
        size, share = self._balance.window_size, self._balance.alpha / len(self._languages)
        return next((one for one in ranked if not size or self._recent.count(one) / size <= share), ranked[-1])
