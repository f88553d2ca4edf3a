"""The types of what native/module.cpp defines."""

from array import array

class Folder:
    def __init__(
        self,
        vocab: dict[str, int],
        merges: array[int],
        ties: tuple[tuple[int, int], ...],
        prefix: str,
        suffix: str,
        forbidden: list[str],
        first_id: int,
        /,
    ) -> None: ...
    def fold(self, words: list[str], /) -> bool: ...
    @property
    def new_tokens(self) -> list[str]: ...
    @property
    def new_merges(self) -> list[int]: ...
