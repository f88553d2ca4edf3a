"""The types of what native/module.cpp defines. An argument named `vocab` is the result of `Vocab.capsule()`."""

from array import array
from collections.abc import Callable
from typing import overload

from typing_extensions import Buffer

MAX_MERGES: int

def read_merges(json: Buffer, vocab: object, prefix_size: int, take: Callable[[bytes], object], /) -> bool: ...
def renumber(merges: array[int], old_vocab: object, new_vocab: object, /) -> bytes | None: ...
def involve(merges: array[int], vocab: object, ids: list[int], /) -> bool: ...
def count_seams(merges: array[int], vocab: object, /) -> dict[str, int]: ...
def count_characters(
    text: bytes, starts: bytes, counts: bytes, prefixed: bool, suffixed: bool, threads: int, /
) -> dict[tuple[str, bool, bool], int]: ...
def safe_cuts(table: bytes, /) -> object: ...

class Encoder:
    def __init__(
        self,
        vocab: object,
        merges: array[int],
        ties: tuple[tuple[int, int], ...],
        prefix: str,
        suffix: str,
        unk_token: str | None,
        fuse_unk: bool,
        byte_fallback: bool,
        ignore_merges: bool,
        shared_ids: bool,
    ) -> None: ...
    def merges_plainly(self) -> bool: ...
    def kernel(self, dropout: float, /) -> object: ...
    def byte_kernel(self, alphabet: bytes, most_words: int, /) -> tuple[object, bytes, bytes, bytes] | None: ...
    def ids(self, word: bytes, /) -> list[int] | None: ...
    def final_merges(self) -> list[int]: ...

class Speller:
    def __init__(
        self,
        kernel: object,
        alphabet: object,
        prefix: str,
        suffix: str,
        byte_fallback: bool,
        text: bytes,
        starts: bytes,
    ) -> None: ...
    def segment(self, threads: int, /) -> Buffer: ...

class MergeRule:
    def __init__(
        self,
        prefix: str,
        suffix: str,
        fixed: list[int],
        forbidden: list[str],
        longest: int,
        accepts: Callable[[str], bool] | None,
    ) -> None: ...

class PairIndex:
    @overload
    def __init__(self, symbols: Buffer, counts: Buffer, next_symbol: int, origins: Buffer | None) -> None: ...
    @overload
    def __init__(
        self, speller: Speller, counts: Buffer, next_symbol: int, origins: Buffer | None, threads: int
    ) -> None: ...
    def has(self, left: int, right: int, /) -> bool: ...
    def pop(self) -> tuple[int, int, int] | None: ...
    def merge(self) -> None: ...
    def take_merges(
        self,
        vocab: object,
        alphabet: list[str],
        count: int,
        rule: MergeRule,
        min_frequency: int,
        max_token_bytes: int,
        kept: PairIndex | None,
        advance: Callable[[int], object],
    ) -> tuple[bytes, bytes, bytes, bytes]: ...
