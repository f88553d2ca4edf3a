"""The engine on the native driver."""

from array import array
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

from lexigraft.base.kernels import kernel_of, native_module, thread_count
from lexigraft.engine.cutting.native import native_steps
from lexigraft.engine.encoding.engine import Call, Flat, WordEncoder
from lexigraft.protocols.stages import Respelling


def model_splitter(model: object, steps: Sequence[Any]) -> Any:
    """The model's own safe cuts, for pipelines that may hand it whole sentences."""
    if not hasattr(model, "splitter") or any(isinstance(step, Respelling) for step in steps):
        return None
    return model.splitter()


class NativeEngine:
    def __init__(self, steps: Sequence[Any], words: WordEncoder, trimmers: Sequence[Any]) -> None:
        native = native_module("lexigraft")
        splitter = None if words.samples else model_splitter(words.model, steps)
        kernel = kernel_of(words.model)
        self._driver = native.Encoder(
            cutter=native.Cutter(native_steps(steps)),
            splitter=native.Cutter(native_steps([splitter] if splitter else [])),
            kernel=kernel,
            python=partial(_tokenize, words),
            vocab=words.vocab.capsule(),
            added={token_id: token.content for token_id, token in words.added.items()},
            special=list(words.special),
            unknown=words.unknown,
            keeps_unknown_text=bool(getattr(words.model, "keeps_unknown_text", False)),
            samples=words.samples,
            trimmers=[(kernel_of(trimmer), trimmer.trim) for trimmer in trimmers],
            # Threads that all wait for the GIL at every new word would only slow each other.
            threads=thread_count if kernel else partial(int, 1),
        )
        self.encode_one = self._driver.encode_one

    def encode(self, texts: Sequence[str], call: Call) -> Flat:
        ids, starts, offsets, words, shown = self._driver.encode(tuple(texts), call)
        ids, offsets, words = (memoryview(column).cast("I") for column in (ids, offsets, words))
        return Flat(ids, memoryview(starts).cast("q"), offsets, words, shown)


def _tokenize(words: WordEncoder, word: str, seed: int, plain: bool) -> "array[int]":
    return array("q", chain.from_iterable(words.tokenize(word, seed, plain)))
