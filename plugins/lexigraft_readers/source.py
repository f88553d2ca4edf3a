"""One file, or one range of it, as a reader sees it: plain UTF-8, whatever its compression and encoding."""

import codecs
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Final, Literal, Protocol, runtime_checkable

from attrs import evolve, frozen

from lexigraft import FileError
from lexigraft.plugin import detect_encoding, limits, listed, near_matches, quoted
from lexigraft_readers.compression import STDIN, compression_of, open_decompressed

UNDECODABLE: Final = "\udcff"
"""Stands for bad bytes under `errors="skip"`, until the corpus drops the document that holds them."""

_MARK = "lexigraft.undecodable"
codecs.register_error(_MARK, lambda error: (UNDECODABLE, getattr(error, "end", 0)))

_CHUNK = 1 << 18
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip archive or an Office document; unpack it, or save it as text or CSV",
    rb"(?s).{257}ustar(\x00|  \x00)": "a tar archive; unpack it first",
    rb"PAR1\x15": 'Parquet; set the format to "parquet"',
    rb"%PDF-\d\.\d[\r\n]": "a PDF document; extract its text first",
}


@runtime_checkable
class Reader(Protocol):
    """A kind of corpus file. Its class is called with no arguments.

    Optional member: `split(source, size) -> Sequence[int]`, which lets workers share a large file. It returns the
    ascending bounds, in a unit of its choice, of ranges of about `size` bytes, or none to keep the file whole. Each
    pair of neighbours comes back to `read` as `source.start` and `source.stop`.
    """

    @property
    def suffixes(self) -> Sequence[str]:
        """The endings of the file names that it reads by default, in lower case, such as ".jsonl"."""

    def read(self, source: "Source") -> Iterable[str]:
        """The documents, streamed."""


@frozen(kw_only=True)
class Source:
    """A file to read, with the options of its `Corpus`."""

    path: str
    """Absolute, or "-" for standard input."""
    name: str
    """What messages call it."""
    field: str | None = None
    unit: Literal["line", "file"] = "line"
    errors: Literal["strict", "replace", "skip"] = "strict"
    keep_newlines: bool = False
    encoding: str | None = None
    delimiter: str | None = None
    start: int = 0
    stop: int | None = None

    @property
    def is_file(self) -> bool:
        """Whether it can be read twice, and by other processes. A pipe cannot, nor can `/dev/stdin`."""
        return self.path != STDIN and os.path.isfile(self.path) and not self.path.startswith(("/dev/fd/", "/dev/std"))

    def open(self) -> AbstractContextManager[io.BufferedReader]:
        """The whole file's bytes, decompressed."""
        return open_decompressed(self.path, self.name)

    def chunks(self) -> Iterator[bytes]:
        """The bytes from `start` to `stop` in UTF-8, not yet checked, with no byte-order mark and cut anywhere."""
        chunks = self._raw_chunks()
        if self.start:  # only UTF-8 is ever split
            return chunks
        head = next(chunks, b"")
        if len(head) < 4 and b"\n" not in head:  # a pipe may give less than a byte-order mark at a time
            head += next(chunks, b"")
        for magic, what in _NOT_TEXT.items():
            if re.match(magic, head):
                raise FileError(f"{self.name}: this is {what}")
        if (codec := self._codec(head)) != "utf-8":
            return self._transcode(chain([head], chunks), codec)
        return chain([head.removeprefix(codecs.BOM_UTF8)], chunks)

    def blocks(self, chunks: Iterable[bytes] | None = None) -> Iterator[tuple[int, bytes]]:
        """Its chunks, cut only at line ends. Each comes with the number of its first line, counted from `start`."""
        line, size = 1, 0
        pending: list[bytes] = []
        for chunk in self.chunks() if chunks is None else chunks:
            cut = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1  # a last \r may be half of \r\n
            if cut:
                block = b"".join([*pending, chunk[:cut]])
                pending, size = [], 0
                yield line, block
                line += count_line_ends(block)
            pending.append(chunk[cut:])
            size += len(pending[-1])
            self.check_length(size, line)
        if size:
            yield line, b"".join(pending)

    def decode(self, data: bytes, line: int = 1) -> str:
        """UTF-8 that starts on `line`, with bad bytes treated as `errors` says."""
        try:
            return data.decode(errors=_MARK if self.errors == "skip" else self.errors)
        except UnicodeDecodeError as error:
            raise self._undecodable(error, line + count_line_ends(data[: error.start])) from None

    def error(self, line: int, cause: str) -> FileError:
        """An error about a line, which is counted from `start`."""
        if self.start:
            line += sum(count_line_ends(block) for _, block in evolve(self, start=0, stop=self.start).blocks())
        return FileError(f"{self.name}: line {line}: {cause}")

    def reject(self, line: int, cause: str) -> None:
        """Raise an error about one bad record, unless such records are to be skipped."""
        if self.errors != "skip":
            raise self.error(line, f'{cause}; mend it, or set errors to "skip"') from None

    def check_length(self, size: int, line: int) -> None:
        """Refuse a document that has grown to `size` bytes, if that is past the limit."""
        if size > limits.MAX_TEXT_CHARS:
            raise self.error(line, f"the document is longer than the limit of {limits.MAX_TEXT_CHARS} bytes")

    def choose_field(self, names: Sequence[str]) -> str:
        """The one of a file's keys or columns that holds the text."""
        wanted = self.field or "text"
        matches = [name for name in names if name == wanted] or [name for name in names if same_name(name, wanted)]
        if len(matches) > 1:
            raise FileError(f"{self.name}: the fields {listed(matches)} could each be {quoted(wanted)}; rename one")
        if matches or (self.field is None and len(names) == 1):
            return (matches or names)[0]
        hint = near_matches(wanted, [quoted(name)[1:-1] for name in names[:30]])
        raise FileError(f"{self.name}: there is no field {quoted(wanted)}; set field to the one with the text: {hint}")

    def line_bounds(self, size: int) -> list[int]:
        """Offsets of line starts about `size` bytes apart, from 0 to the end; none unless the file is plain UTF-8."""
        with open(self.path, "rb") as file:
            if compression_of(file) or self._codec(file.read(4096)) != "utf-8":
                return []
            bounds, end = [0], os.fstat(file.fileno()).st_size
            while bounds[-1] + size < end:
                file.seek(bounds[-1] + size)
                while (piece := file.readline(_CHUNK)) and not piece.endswith(b"\n"):
                    pass
                bounds.append(file.tell())
        return bounds if bounds[-1] == end else [*bounds, end]

    def _codec(self, head: bytes) -> str:
        codec = codecs.lookup(self.encoding).name if self.encoding else None
        detected = detect_encoding(head)
        # A byte-order mark is surer than an option that was given for many files. "utf-16" tells no byte order.
        if codec is None or detected in ("utf-8-sig", "utf-16", "utf-32") or detected.startswith(f"{codec}-"):
            codec = detected
        return codec.removesuffix("-sig")

    def _raw_chunks(self) -> Iterator[bytes]:
        with self.open() as file:
            read = file.read if self.is_file else file.read1  # from a pipe, take what has come
            if self.start:
                file.seek(self.start)
            while chunk := read(_CHUNK if self.stop is None else min(_CHUNK, self.stop - file.tell())):
                yield chunk

    def _transcode(self, chunks: Iterator[bytes], codec: str) -> Iterator[bytes]:
        """Bad bytes become 0xFF, which is just as bad in UTF-8, so that `decode` deals with all alike."""
        decoder = codecs.getincrementaldecoder(codec)("strict" if self.errors == "strict" else _MARK)
        line, mark = 1, "\ufeff"
        for chunk in chain(filter(None, chunks), [b""]):
            state = decoder.getstate()
            try:
                text = decoder.decode(chunk, final=not chunk)
                yield text.removeprefix(mark).encode(errors="surrogateescape")
            except UnicodeDecodeError as error:
                decoder.setstate(state)
                decoder.errors = _MARK
                line += decoder.decode(chunk, final=not chunk).partition(UNDECODABLE)[0].count("\n")
                raise self._undecodable(error, line, codec) from None
            except UnicodeError as error:
                raise self.error(line, f"this is not {codec.upper()}: {error}") from None
            line, mark = line + text.count("\n"), ""

    def _undecodable(self, error: UnicodeDecodeError, line: int, codec: str = "utf-8") -> FileError:
        return self.error(
            line,
            f"byte 0x{error.object[error.start]:02X} is not valid {codec.upper()}; "
            'set encoding to the file\'s own, such as "cp1252", or errors to "replace" or "skip"',
        )


def count_line_ends(data: bytes) -> int:
    return data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


def universal_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def same_name(one: str, other: str) -> bool:
    """Whether two field names differ only as people's spellings of one do."""
    return one.strip().casefold() == other.strip().casefold()
