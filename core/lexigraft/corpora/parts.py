"""Cutting a corpus into parts that can be done anywhere, in any order, and recognised by a later run.

The cuts depend on the input alone, never on the executor, so that every run makes the same parts.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count, groupby, pairwise
from typing import Final, NamedTuple, TypeAlias

import attrs

from lexigraft.corpora.batches import batches
from lexigraft.corpora.corpus import Corpus, Input, inputs_of
from lexigraft.corpora.digests import digest
from lexigraft.errors import FileError
from lexigraft.files import file_error
from lexigraft.progress import progress_bar

RANGE_BYTES: Final = 64 << 20
"""A larger file is cut into ranges, if its reader can do that."""
GROUP_BYTES: Final = 1 << 20
"""Smaller files are grouped, up to this size."""
STREAM_CHARS: Final = 16 << 20


class Stamp(NamedTuple):
    """What shows that a file has changed. Programs can put the time of modification back, but not that of change."""

    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, entry: Input) -> "Stamp":
        try:
            status = os.stat(entry.source.path)
        except OSError as error:
            raise file_error(entry.source.name, error) from error
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@attrs.frozen
class Files:
    """Some small files, or one file, or one range of it. Whoever does the work reads them."""

    index: int
    inputs: tuple[tuple[Input, Stamp], ...]
    size: int
    """About how many bytes of the files it covers."""

    @property
    def names(self) -> list[str]:
        return [entry.source.name for entry, _ in self.inputs]

    def place(self) -> str:
        """A digest of where it is."""
        return digest([(entry.source.path, entry.source.start) for entry, _ in self.inputs])

    def version(self) -> str:
        """A digest that changes whenever its documents may have."""
        return digest(
            [
                (type(reader).__module__, type(reader).__name__, attrs.astuple(attrs.evolve(source, name="")), stamp)
                for (reader, source), stamp in self.inputs
            ]
        )

    def batches(self, size: int) -> Iterator[tuple[int, list[str]]]:
        self._check_sizes()
        yield from batches(chain.from_iterable(entry.documents() for entry, _ in self.inputs), size)
        self._check_sizes()

    def _check_sizes(self) -> None:
        """Times are not compared, since a worker may have a copy of its own."""
        for entry, stamp in self.inputs:
            if (size := Stamp.of(entry).size) != stamp.size:
                raise FileError(
                    f"{entry.source.name}: it had {stamp.size} bytes when the work began, and has {size}; "
                    "run again once it has stopped changing and is the same for every worker"
                )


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


Part: TypeAlias = Files | Texts


@contextmanager
def part_progress(label: str, texts: Iterable[str], enabled: bool) -> Iterator[Callable[[Part], None]]:
    """A progress bar, and the function to call with each finished part."""
    total, done = None, 0
    if enabled and isinstance(texts, Corpus) and all(map(os.path.isfile, texts.files)):
        total = sum(map(os.path.getsize, texts.files))
    with progress_bar(label, total, enabled=enabled, unit="B") as advance:

        def finished(part: Part) -> None:
            nonlocal done
            done += part.size
            advance(done)

        yield finished


def cut_into_parts(texts: Iterable[str], stream_chars: int | None = None) -> Iterator[Part]:
    """The parts in the order of their documents, made only as they are asked for."""
    index = count()

    def stretches(stream: Iterable[str]) -> Iterator[Texts]:
        size = min(stream_chars or STREAM_CHARS, STREAM_CHARS)
        return (Texts(next(index), first_index, batch) for first_index, batch in batches(stream, size))

    if not isinstance(texts, Corpus):
        yield from stretches(texts)
        return
    for are_files, entries in groupby(inputs_of(texts), lambda entry: entry.source.is_file):
        if are_files:
            yield from (Files(next(index), inputs, size) for inputs, size in _group(entries))
        else:
            yield from stretches(chain.from_iterable(map(Input.documents, entries)))


def _group(entries: Iterable[Input]) -> Iterator[tuple[tuple[tuple[Input, Stamp], ...], int]]:
    group: list[tuple[Input, Stamp]] = []
    filled = 0
    for entry in entries:
        stamp = Stamp.of(entry)
        if group and filled + stamp.size > GROUP_BYTES:
            yield tuple(group), filled
            group, filled = [], 0
        split = getattr(entry.reader, "split", None)
        bounds = split(entry.source, RANGE_BYTES) if split and stamp.size > RANGE_BYTES else ()
        if len(bounds) > 2:
            for start, stop in pairwise(bounds):
                piece = entry._replace(source=attrs.evolve(entry.source, start=start, stop=stop))
                yield ((piece, stamp),), stamp.size // (len(bounds) - 1)
        else:
            group.append((entry, stamp))
            filled += stamp.size
    if group:
        yield tuple(group), filled
