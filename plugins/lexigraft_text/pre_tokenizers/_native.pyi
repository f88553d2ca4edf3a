# The types of native/module.cpp. Each function returns the capsule of a kernel.

from collections.abc import Sequence
from typing import TypeAlias

_Ranges: TypeAlias = Sequence[tuple[int, int]]

def class_splitter(
    members: _Ranges, dropped: _Ranges, cut_before: bool, cut_after: bool, most: int, words: bool
) -> object: ...
def prefix_if_missing(prefix: int, /) -> object: ...
def scanner(
    name: str,
    contractions: bool,
    most_digits: int,
    slash_follows_newline: bool,
    whole_trailing_space: bool,
    letter: _Ranges,
    number: _Ranges,
    space: _Ranges,
    upper: _Ranges = ...,
    lower: _Ranges = ...,
    mark: _Ranges = ...,
) -> object: ...
