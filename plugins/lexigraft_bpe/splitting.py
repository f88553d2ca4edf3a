"""Cutting a long text into short parts that encode to the same ids as the whole, only faster.

A model in the style of SentencePiece often has no pre-tokenizer, so a whole text reaches it as one word.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from attrs import field

from lexigraft.plugin import component, native_module
from lexigraft_bpe.conventions import KINDS, SPACE, Conventions, first_byte
from lexigraft_bpe.encoder import BpeEncoder
from lexigraft_bpe.spelling import absent_bytes


@component
class SafeCuts:
    """Cuts between two characters if `table[256 * first_byte(left) + first_byte(right)]` is 1."""

    table: bytes = field(repr=False)

    def split(self, text: str) -> Iterator[tuple[int, int]]:
        codes = pairwise(map(first_byte, text))
        cuts = [at for at, (left, right) in enumerate(codes, 1) if self.table[256 * left + right]]
        return pairwise([0, *cuts, len(text)])

    def kernel(self) -> object:
        return self._kernel

    @cached_property
    def _kernel(self) -> object:
        if not native_module("lexigraft_bpe"):
            return None
        from lexigraft_bpe import _native

        return _native.safe_cuts(self.table)


def safe_cuts(model: BpeEncoder) -> SafeCuts | None:
    """Find the places where the model's conventions suggest a cut, and no merge or unknown token can cross it."""
    vocab = model.vocab
    if SPACE not in vocab or any(model._markers) or model.ignore_merges or model.dropout:
        return None
    if not model._merges_show_neighbours():
        return None

    conventions = Conventions.of(model.merges)
    kinds = set(KINDS)
    apart = {left: {right: conventions.separates(left, right) for right in kinds} for left in kinds}
    rows = {left: bytes(map(apart[left].__getitem__, KINDS)) for left in kinds}
    table = bytearray(b"".join(map(rows.__getitem__, KINDS)))
    codes = {char: first_byte(char) for char in set("".join(model.merges.boundary_counts))}
    for boundary in model.merges.boundary_counts:
        table[256 * codes[boundary[0]] + codes[boundary[1]]] = 0

    if not model.byte_fallback or absent_bytes(vocab):
        # Neighbouring unknown characters may become one token, so one side of a cut must be known. Without an unknown
        # token they are dropped and their neighbours can merge, so then both sides must be known.
        known = {first_byte(char) for char in (SPACE, *map(chr, range(128))) if char in vocab}
        needed = 1 if model.unk_token is not None and model.unk_token in vocab else 2
        for at in range(len(table)):
            if table[at] and (at // 256 in known) + (at % 256 in known) < needed:
                table[at] = 0
    return SafeCuts(bytes(table)) if 1 in table else None
