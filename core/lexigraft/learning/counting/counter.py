"""Counting the words of texts, after the same cutting as for encoding."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence

from lexigraft.base.kernels import native_module
from lexigraft.base.limits import thread_count
from lexigraft.engine.components import Components
from lexigraft.engine.cutting.cutter import check_text, cut
from lexigraft.engine.cutting.native import native_cutter
from lexigraft.engine.encoding.native_engine import model_splitter
from lexigraft.protocols.word_counts import PackedCounts, WordCounts

# What a Counter spends on an entry beside the word itself.
_ENTRY_BYTES = 160
_NOWHERE, _SEVERAL, _FIRST_PLACE = 0, 1, 2


class WordCounter:
    """Running counts. With `model_cuts`, words are also cut where the model says that no token may cross."""

    def __init__(self, tokenizer: Components, model_cuts: bool = False) -> None:
        self._steps = tokenizer._plan.steps(training=True)
        splitter = model_splitter(tokenizer.model, self._steps) if model_cuts else None
        self._steps += [splitter] if splitter else []
        self._native = None
        if native_module("lexigraft"):
            from lexigraft import _native

            self._native = _native.Counter(native_cutter(self._steps, cache_last=bool(splitter)))
        self._counts: Counter[str] = Counter()
        self._memory = 0

    def add(self, texts: Sequence[str], first_index: int = 0) -> None:
        """Count more texts. An error numbers them from `first_index`. A text with `parts` is counted as those."""
        if set(map(type, texts)) != {str}:
            texts = [part for text in texts for part in getattr(text, "parts", (text,))]
        if self._native:
            self._native.add(tuple(texts), first_index, thread_count())
            return
        for index, text in enumerate(texts, first_index):
            check_text(text, index)
            self._count(text, 1)

    def add_counted(self, texts: WordCounts) -> None:
        """Count the words of each text as often as its own count says. No sum may pass 2**63 - 1."""
        if self._native:
            self._native.add_counted(*texts.packed, thread_count())
            return
        for text, count in texts.items():
            self._count(text, count)

    def _count(self, text: str, times: int) -> None:
        for piece in cut(self._steps, text):
            if piece.id is None:
                self._memory += 0 if piece.text in self._counts else _ENTRY_BYTES + len(piece.text)
                self._counts[piece.text] += times

    def places_of(self, words: WordCounts, places: Sequence[str]) -> memoryview:
        """Which of some texts has each word of `words.packed`, as uint64. The counter must have counted nothing.

        The number is 0 if none has it, 1 if several have it, and otherwise 2 plus the index of the text.
        """
        if self._native:
            return memoryview(self._native.places_of(*words.packed, tuple(places), thread_count())).cast("Q")
        found: dict[str, int] = {}
        for number, place in enumerate(places, _FIRST_PLACE):
            for word in {piece.text for piece in cut(self._steps, place) if piece.id is None}:
                found[word] = _SEVERAL if word in found else number
        return memoryview(array("Q", [found.get(word, _NOWHERE) for word in words.packed.words()]))

    @staticmethod
    def is_one_place(numbers: Iterable[int]) -> bool:
        """Whether some words, by their numbers from `places_of`, together stand in exactly one place."""
        known = set(numbers) - {_NOWHERE}
        return len(known) == 1 and _SEVERAL not in known

    @property
    def memory(self) -> int:
        """About how many bytes the counts take."""
        return self._native.memory if self._native else self._memory

    def drain(self) -> WordCounts:
        """The counts so far; counting then starts from nothing."""
        if self._native:
            return WordCounts.from_packed(PackedCounts(*self._native.drain()))
        counts, self._counts, self._memory = self._counts, Counter(), 0
        return WordCounts(counts)
