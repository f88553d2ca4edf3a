"""The types of what native/module.cpp defines."""

from collections.abc import Sequence

class PairSieve:
    def __init__(
        self,
        text: bytes,
        starts: bytes,
        counts: bytes,
        kernel: object,
        cuts: bytes,
        alphabet: Sequence[str],
        whole: object | None,
        threads: int,
        /,
    ) -> None: ...
    def count_of_pair(self, rank: int, /) -> int: ...
    def fragments(self, least: int, /) -> tuple[bytes, bytes]: ...
