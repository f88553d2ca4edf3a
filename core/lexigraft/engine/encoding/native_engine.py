"""Encoding a list of texts in C++, with the same results as `engine.py`."""

from array import array
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, Protocol, TypeVar

from lexigraft.base.kernels import has_kernels, kernel_of
from lexigraft.base.limits import thread_count
from lexigraft.engine.cutting.native import native_cutter
from lexigraft.engine.encoding.engine import Call, Flat, WordEncoder
from lexigraft.protocols.abilities import Splitting, Trimming, can
from lexigraft.protocols.stages import PreTokenizer, Respelling

F = TypeVar("F", bound=Callable[..., object])


class ReadingBytes(Protocol):
    def byte_kernel(self, alphabet: str) -> tuple[object, bytes, bytes, bytes] | None:
        """A second kernel, which takes words before each of their bytes is written as a character of `alphabet`.

        With it come words that are one token each, to seed the word cache: their padded text, bounds and ids.
        """


def with_native_twin(encode: F) -> F:
    """Make calls of `Tokenizer.encode` go straight to the tokenizer's `_text_encoder`, if it has one."""
    if not has_kernels():
        return encode
    from lexigraft._native import encode_method

    return encode_method(encode)


def model_splitter(model: object, steps: Sequence[Any]) -> PreTokenizer | None:
    """The model's own pre-tokenizer, if it has one. It lets words be cached where the model is given whole texts."""
    respelt = any(isinstance(step, Respelling) for step in steps)
    return model.splitter() if can(model, Splitting) and not respelt else None


def _byte_kernel(model: object, steps: Sequence[Any]) -> tuple[object, bytes, bytes, bytes] | None:
    """What lets the driver skip the last step for a new word, if that step only writes bytes as characters."""
    if not (steps and can(model, ReadingBytes) and hasattr(steps[-1], "to_bytes")):
        return None
    alphabet = "".join(steps[-1].alphabet)
    is_bytewise = len(alphabet) == 256 and steps[-1].to_bytes(alphabet) == bytes(range(256))
    return model.byte_kernel(alphabet) if is_bytewise else None


class NativeEngine:
    def __init__(self, steps: Sequence[Any], words: WordEncoder, trimmers: Sequence[Trimming]) -> None:
        from lexigraft._native import Encoder

        splitter = None if words.samples or words.carries else model_splitter(words.model, steps)
        kernel = kernel_of(words.model)
        self.driver = Encoder(
            cutter=native_cutter(steps),
            splitter=native_cutter([splitter] if splitter else []),
            kernel=kernel,
            python=partial(_tokenize, words),
            vocab=words.vocab.capsule(),
            added={token_id: token.content for token_id, token in words.added.items()},
            special=list(words.special),
            unknown=words.unknown,
            keeps_unknown_text=bool(getattr(words.model, "keeps_unknown_text", False)),
            samples=words.samples,
            carries=words.carries,
            trimmers=[(kernel_of(trimmer), trimmer.trim) for trimmer in trimmers],
            # Threads that all wait for the GIL at every new word would only slow each other.
            threads=thread_count if kernel else partial(int, 1),
            for_bytes=_byte_kernel(words.model, steps) if kernel and not (words.samples or words.carries) else None,
        )

    def encode(self, texts: Sequence[str], call: Call) -> Flat:
        ids, starts, offsets, words, shown = self.driver.encode(tuple(texts), call)
        ids, offsets, words = (memoryview(column).cast("I") for column in (ids, offsets, words))
        return Flat(ids, memoryview(starts).cast("q"), offsets, words, shown)


def _tokenize(words: WordEncoder, word: str, seed: int, plain: bool) -> "array[int]":
    tokens, state = words.tokenize(word, seed, plain)
    return array("q", chain(*tokens, [state] * words.carries))
