"""The types of what native/module.cpp defines. An argument named `vocab` is the result of `Vocab.capsule()`."""

from collections.abc import Callable

class Decoder:
    def decode(
        self, ids: object, skip_special: bool, skip_unknown: bool, resolve: Callable[[int], tuple[str, bool]], /
    ) -> str | None: ...

def make_decoder(vocab: object, added: list[int], kernels: list[object], /) -> Decoder | None: ...
def spaces() -> object: ...
