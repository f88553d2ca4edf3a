"""Dividing files into parts that workers can read for themselves."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Final, NamedTuple

import attrs

from lexigraft import FileError
from lexigraft.plugin import batches
from lexigraft_readers.source import UNDECODABLE, Reader, Source
from lexigraft_scale import digest, file_stamp

RANGE_BYTES: Final = 64 << 20
"""A larger file is cut into ranges, if its reader can do that."""
GROUP_BYTES: Final = 1 << 20
"""Smaller files are grouped, up to this size."""

_FIRST_MODULES: Final = {
    "CsvReader": "lexigraft.corpora.tables",
    "JsonReader": "lexigraft.corpora.json_records",
    "ParquetReader": "lexigraft.corpora.parquet",
    "PresumedTextReader": "lexigraft.corpora.plain_text",
    "TextReader": "lexigraft.corpora.plain_text",
}
"""Checkpoints and folders of shards know our readers by the modules that they had in the first release."""


class Input(NamedTuple):
    """A source and the reader for it."""

    reader: Reader
    source: Source

    def documents(self) -> Iterable[str]:
        documents = self.reader.read(self.source)
        return (text for text in documents if UNDECODABLE not in text) if self.source.errors == "skip" else documents


class Stamp(NamedTuple):
    """What shows that a file has changed. Programs can put the time of modification back, but not that of change."""

    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, entry: Input) -> "Stamp":
        with FileError.on_os_error(entry.source.name):
            return cls(*file_stamp(entry.source.path))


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
                (*_saved_name(type(reader)), attrs.astuple(attrs.evolve(source, name="")), stamp)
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


def _saved_name(reader: type) -> tuple[str, str]:
    is_ours = reader.__module__.partition(".")[0] == __package__
    return _FIRST_MODULES[reader.__name__] if is_ours else reader.__module__, reader.__name__


def group(entries: Iterable[Input]) -> Iterator[tuple[tuple[tuple[Input, Stamp], ...], int]]:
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
