"""The tokens of counted runs of words, without the pairs that are too rare to matter."""

from typing import TYPE_CHECKING

from attrs import evolve

from lexigraft import InvalidValueError, WordCounts
from lexigraft.plugin import abilities, limits, native_module
from lexigraft_bpe.conventions import SPACE
from lexigraft_bpe.model import BPE
from lexigraft_bpe.segments import Segments
from lexigraft_bpe.spelling import absent_bytes

if TYPE_CHECKING:
    from lexigraft_bpe.superwords import _native

_SPACE_CODE = 0xFF  # UTF-8 has no such byte


def _safe_cuts(model: BPE, respelling: abilities.Respelling | None) -> bytes:
    """Where a run may be cut without a change in its ids: 1 at `256 * byte after + byte before`.

    The byte after is `_SPACE_CODE` at the start of a ▁, which shares its first byte with much punctuation.
    """
    vocab, table = model.vocab, bytearray(256 * 256)
    if not model._merges_show_neighbours():
        return bytes(table)

    # Beside a character that the model lacks, its neighbours may meet, or unknown tokens may fuse.
    if respelling:
        known = {byte for byte, char in enumerate(respelling.alphabet) if char in vocab}
    elif model.byte_fallback and not absent_bytes(vocab):
        known = set(range(256))
    else:
        known = {byte for byte in range(128) if chr(byte) in vocab} | ({_SPACE_CODE} if SPACE in vocab else set())
    space_lead = SPACE.encode()[0]
    after_known = bytes(byte in known for byte in range(256))
    for after in (*range(0x80), *range(0xC0, 0x100)):
        if (space_lead if respelling and after == _SPACE_CODE else after) in known:
            table[256 * after : 256 * after + 256] = after_known if model.unk_token is None else bytes([1]) * 256

    for left, right in map(tuple, model.merges.boundary_counts):
        if respelling:
            before, after = (respelling.to_bytes(left + right) or bytes(2))[:2]
            is_space = after == space_lead
        else:
            before, after, is_space = left.encode()[-1], right.encode()[0], right == SPACE
        if is_space:
            table[256 * _SPACE_CODE + before] = 0
        if respelling or not is_space:
            table[256 * after + before] = 0
    return bytes(table)


class EncodedRuns:
    """The ids of every run. The native version can leave out the pairs that are too rare to be merged."""

    def __init__(self, runs: WordCounts, model: BPE, respelling: abilities.Respelling | None) -> None:
        known = model.unk_token if model.unk_token is not None and model.unk_token in model.vocab else None
        model = evolve(model, dropout=None, unk_token=known)
        # A part of a run must not be taken for a whole word.
        kernel = native_module("lexigraft_bpe.superwords") and evolve(model, ignore_merges=False).kernel()
        self._sieve: _native.PairSieve | None = None
        if not kernel or model.vocab.id_limit > limits.MAX_ID:  # the sieve ends each run with that id
            spelt = map(respelling.normalize, runs) if respelling else runs
            self._whole = Segments.of(([token[0] for token in model.tokenize(run)] for run in spelt), runs.values())
            return
        from lexigraft_bpe.superwords._native import PairSieve

        alphabet = list(respelling.alphabet if respelling else ())
        whole = model.vocab.capsule() if model.ignore_merges else None
        self._sieve = PairSieve(
            *runs.packed, kernel, _safe_cuts(model, respelling), alphabet, whole, limits.thread_count()
        )

    def count_of_pair(self, rank: int) -> int:
        """Estimate the count of the pair at this rank in order of frequency, or return 0 if that is not known."""
        return self._sieve.count_of_pair(rank) if self._sieve else 0

    def fragments(self, least: int) -> Segments:
        """Parts of the runs that give the same merges as the whole runs do, down to a count of `least`."""
        if not self._sieve:
            return self._whole
        try:
            symbols, counts = self._sieve.fragments(least)
        except OverflowError:
            raise InvalidValueError("the counted runs add up to 2**64 or more; scale the counts down") from None
        return Segments(memoryview(symbols).cast("I"), memoryview(counts).cast("Q"))
