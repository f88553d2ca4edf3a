# The types of native/module.cpp. Each method returns the capsule of a kernel.

from collections.abc import Sequence
from typing import TypeAlias, overload

_Ranges: TypeAlias = Sequence[tuple[int, int]]

class Searcher:
    @overload
    def __init__(self, literal: str, /) -> None: ...
    @overload
    def __init__(
        self,
        code: Sequence[tuple[int, int, int, int, int, int]],
        entry: int,
        registers: int,
        sets: Sequence[_Ranges],
        case_pairs: Sequence[tuple[int, int]],
        may_be_empty: bool,
        spaces: _Ranges,
        /,
    ) -> None: ...
    def splitter(self, keeps: Sequence[bool], joins: Sequence[bool]) -> object: ...
    def replacer(self, content: str, /) -> object: ...
    def decoder(self, content: str, /) -> object: ...
