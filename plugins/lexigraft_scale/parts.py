"""Cutting a corpus into parts that can be done anywhere, in any order, and recognised by a later run.

The cuts depend on the input alone, never on the executor, so that every run makes the same parts.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Final, Protocol, runtime_checkable

import attrs

from lexigraft.plugin import batches, progress_bar
from lexigraft_scale.digests import digest

STREAM_CHARS: Final = 16 << 20


class Part(Protocol):
    """A share of a corpus, which one worker takes. It can be pickled."""

    @property
    def index(self) -> int:
        """Its position among the parts."""

    @property
    def size(self) -> int:
        """About how many bytes it covers."""

    @property
    def names(self) -> list[str]:
        """The files that it comes from."""

    def place(self) -> str:
        """A digest of where it is."""

    def version(self) -> str:
        """A digest that changes whenever its documents may have."""

    def batches(self, size: int) -> Iterator[tuple[int, list[str]]]:
        """Lists of about `size` characters, each with the index of its first document."""


@runtime_checkable
class Divisible(Protocol):
    """Texts that workers can read for themselves, as they can the files of a `Corpus`."""

    def divide(self) -> Iterable[Callable[[int], Part] | Iterator[str]]:
        """In order: a function from an index to a part, or a stream of documents that only this process can read."""

    def total_bytes(self) -> int | None:
        """The sum of the parts' sizes, if it is known."""


@attrs.frozen
class Texts:
    """A stretch of an iterable or a pipe, which travels with its text."""

    index: int
    first_index: int
    texts: list[str] = attrs.field(repr=False)

    @property
    def size(self) -> int:
        return sum(map(len, self.texts))

    @property
    def names(self) -> list[str]:
        return []

    def place(self) -> str:
        return digest(self.index)

    def version(self) -> str:
        content = hashlib.sha256()
        for text in self.texts:
            content.update(text.encode(errors="surrogatepass") + b"\xff")  # a byte that UTF-8 never has
        return content.hexdigest()

    def batches(self, size: int) -> Iterator[tuple[int, list[str]]]:
        return batches(self.texts, size, self.first_index)


@contextmanager
def part_progress(label: str, texts: Iterable[str], enabled: bool) -> Iterator[Callable[[Part], None]]:
    """A progress bar, and the function to call with each finished part."""
    total, done = texts.total_bytes() if enabled and isinstance(texts, Divisible) else None, 0
    with progress_bar(label, total, enabled=enabled, unit="B") as advance:

        def finished(part: Part) -> None:
            nonlocal done
            done += part.size
            advance(done)

        yield finished


def cut_into_parts(texts: Iterable[str], stream_chars: int | None = None) -> Iterator[Part]:
    """The parts in the order of their documents, made only as they are asked for."""
    index, size = count(), min(stream_chars or STREAM_CHARS, STREAM_CHARS)
    for share in texts.divide() if isinstance(texts, Divisible) else [iter(texts)]:
        if isinstance(share, Iterator):
            yield from (Texts(next(index), first_index, batch) for first_index, batch in batches(share, size))
        else:
            yield share(next(index))
