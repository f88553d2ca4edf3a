"""Handing the steps to the C++ cutter. It runs a step's kernel if there is one, and else calls its Python."""

from array import array
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from lexigraft.base.kernels import kernel_of, native_module
from lexigraft.engine.cutting.cutter import anchor_of, cut, is_splitter, scope_of, split_error
from lexigraft.engine.cutting.matcher import AddedTokenMatcher, boundaries
from lexigraft.protocols.abilities import Aligning, can
from lexigraft.protocols.alignment import apply_edits, edits_of
from lexigraft.protocols.stages import Normalizer, PreTokenizer

if TYPE_CHECKING:
    from lexigraft._native import Cutter


class NativeStep(NamedTuple):
    kind: str
    kernel: object
    python: Callable[..., object] | None = None
    error: Callable[[], Exception] | None = None
    scope: str = "all"
    anchor: str = "start"


def native_cutter(steps: Sequence[Any], *, cache_last: bool = False) -> "Cutter":
    """With `cache_last`, words are looked up or counted after the last splitter, not the first that makes words."""
    from lexigraft._native import Cutter

    return Cutter([_native_step(step) for step in steps], cache_last=cache_last)


def word_cutter(steps: Sequence[Any]) -> Callable[[list[str]], list[list[str | None]]]:
    """A function that gives the words of each text, with None for an added token. It is native if it can be."""
    if native_module("lexigraft"):
        return native_cutter(steps).words
    return lambda texts: [[piece.text if piece.id is None else None for piece in cut(steps, text)] for text in texts]


def _native_step(step: Any) -> NativeStep:
    if isinstance(step, AddedTokenMatcher):
        from lexigraft._native import Matcher

        word = boundaries("word") if any(pattern.single_word for pattern in step.patterns) else []
        return NativeStep("match", Matcher(step.patterns, word, boundaries("space")))
    if is_splitter(step):
        return NativeStep("split", kernel_of(step), partial(_split, step), partial(split_error, step))
    return NativeStep("rewrite", kernel_of(step), partial(_rewrite, step), None, scope_of(step), anchor_of(step))


def _split(step: PreTokenizer, text: str) -> "array[int]":
    return array("q", list(chain.from_iterable(step.split(text))))


def _rewrite(step: Normalizer, text: str, aligned: bool, limit: int) -> "tuple[str, array[int]]":
    """The result, and the start, end and new length of each edit."""
    if not (aligned or can(step, Aligning)):
        return apply_edits(text, [(0, len(text), step.normalize(text))], limit), array("q")
    edits = list(edits_of(step, text))
    result = apply_edits(text, edits, limit)
    return result, array("q", [n for start, end, new in edits for n in (start, end, len(new))] if aligned else [])
