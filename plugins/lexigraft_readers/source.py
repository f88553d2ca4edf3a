"""One file, or one range of it, as a reader sees it: text or plain UTF-8, whatever its compression and encoding."""

import codecs
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import AnyStr, Final, Literal, Protocol, runtime_checkable

from attrs import evolve, frozen

from lexigraft import FileError
from lexigraft.plugin import limits, listed, near_matches, quoted
from lexigraft_readers.compression import STDIN, compression_of, open_decompressed
from lexigraft_readers.records import same_name, usual_fields

UNDECODABLE: Final = "\udcff"
"""Stands for bad bytes under `errors="skip"`, until the corpus drops the document that holds them."""

SURROGATE: Final = re.compile("[\ud800-\udfff]")

_CHUNK = 1 << 18
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip archive or an Office document; unpack it, or save it as text or CSV",
    rb"(?s).{257}ustar(\x00|  \x00)": "a tar archive; unpack it first",
    rb"PAR1\x15": 'Parquet; set the format to "parquet"',
    rb"%PDF-\d\.\d[\r\n]": "a PDF document; extract its text first",
    rb"ARROW1\x00|\xff\xff\xff\xff..\x00\x00": "an Arrow file; save it as Parquet",
    rb"\x93NUMPY": "a numpy array, not text",
    rb"\x04\x22\x4d\x18|7z\xbc\xaf|Rar!\x1a|\x5d\x00\x00..\xff{8}": "LZ4, 7-Zip, RAR or LZMA; unpack it first",
    rb"\x1f\x8b\x08|\xfd7zXZ\x00|\x28\xb5\x2f\xfd|BZh[1-9]1AY&SY": "compressed twice; unpack it first",
}
_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}
# UTF-16 with no byte-order mark is often valid UTF-8 too, so only the user can say which of the two such a file is.
_UNMARKED_UTF16 = re.compile(rb"(?s)\A.?\x00|[\x00-\x1f].\x00")


@runtime_checkable
class Reader(Protocol):
    """A kind of corpus file. Its class is called with no arguments.

    Optional member: `split(source, size) -> Sequence[int]`, which lets workers share a large file. It returns the
    ascending bounds, in a unit of its choice, of ranges of about `size` bytes, or none to keep the file whole. Each
    pair of neighbours comes back to `read` as `source.start` and `source.stop`.

    Optional member: `reads_several_fields = True`. Any other reader is given a file once for each field.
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
    field: str | tuple[str | None, ...] | None = None
    """A tuple only for a reader that `reads_several_fields`, which passes a file's names to `choose_fields`."""
    unit: Literal["line", "file", "passage"] = "line"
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
        codec, chunks = self._encoded()
        if codec == "utf-8":
            return chunks
        return (text.encode(errors="surrogatepass") for text in self._decoded(chunks, codec))

    def blocks(self, chunks: Iterable[bytes] | None = None) -> Iterator[tuple[int, bytes]]:
        """Its chunks, cut only at line ends. Each comes with the number of its first line, counted from `start`."""
        return self._whole_lines(self.chunks() if chunks is None else chunks, b"\r", b"\n")

    def text_blocks(self) -> Iterator[str]:
        """Its text, cut only at line ends, with bad bytes treated as `errors` says."""
        codec, chunks = self._encoded()
        if codec == "utf-8":
            return (self.decode(block, line) for line, block in self.blocks(chunks))
        return (block for _, block in self._whole_lines(self._decoded(chunks, codec), "\r", "\n"))

    def decode(self, data: bytes, line: int = 1) -> str:
        """UTF-8 that starts on `line`, with bad bytes treated as `errors` says."""
        try:
            return data.decode(errors="strict" if self.errors == "skip" else self.errors)
        except UnicodeDecodeError as error:
            if self.errors == "skip":
                return SURROGATE.sub(UNDECODABLE, data.decode(errors="surrogateescape"))
            raise self._undecodable(error, line, "utf-8") from None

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

    def choose_fields(self, names: Sequence[str], chats: Sequence[str] = ()) -> list[str]:
        """Those of a file's keys or columns that make a document. `chats` are those that are known to hold messages."""
        given = self.field if isinstance(self.field, tuple) else (self.field,)
        wanted = [field for field in given if field is not None]
        if None in given:  # the fields were named for other files
            wanted = [field for field in wanted if any(same_name(name, field) for name in names)]
        return [self._spelling(field, names) for field in wanted or usual_fields(names, chats) or ["text"]]

    def _spelling(self, wanted: str, names: Sequence[str]) -> str:
        matches = [name for name in names if name == wanted] or [name for name in names if same_name(name, wanted)]
        if len(matches) > 1:
            raise FileError(f"{self.name}: the fields {listed(matches)} could each be {quoted(wanted)}; rename one")
        if matches:
            return matches[0]
        hint = near_matches(wanted, [quoted(name)[1:-1] for name in names[:30]])
        raise FileError(f"{self.name}: there is no field {quoted(wanted)}; set field to the one with the text: {hint}")

    @property
    def is_plain(self) -> bool:
        """Whether the file is uncompressed UTF-8, so that it can be read from any offset."""
        with open(self.path, "rb") as file:
            return not compression_of(file) and self._codec(file.read(_CHUNK)) == "utf-8"

    def line_bounds(self, size: int) -> list[int]:
        """Offsets of line starts about `size` bytes apart, from 0 to the end; none unless the file is plain UTF-8."""
        if not self.is_plain:
            return []
        with open(self.path, "rb") as file:
            bounds, end = [0], os.fstat(file.fileno()).st_size
            while bounds[-1] + size < end:
                file.seek(bounds[-1] + size)
                while (piece := file.readline(_CHUNK)) and not piece.endswith(b"\n"):
                    pass
                bounds.append(file.tell())
        return bounds if bounds[-1] == end else [*bounds, end]

    def _codec(self, head: bytes) -> str:
        """The encoding that was asked for, or else the one that a byte-order mark declares, or else UTF-8."""
        if self.encoding is not None:
            return codecs.lookup(self.encoding).name.removesuffix("-sig")
        declared = next((codec for mark, codec in _MARKS.items() if head.startswith(mark)), None)
        if not declared and b"\x00" in head and _UNMARKED_UTF16.search(head) and not head.startswith(codecs.BOM_UTF8):
            raise FileError(
                f"{self.name}: it has zero bytes and no byte-order mark, so it may be UTF-16 or UTF-8; "
                'set encoding to "utf-16-le", "utf-16-be" or "utf-8"'
            )
        return declared or "utf-8"

    def _encoded(self) -> tuple[str, Iterator[bytes]]:
        """The codec, and the bytes from `start` to `stop`."""
        chunks = self._raw_chunks()
        if self.start:  # only UTF-8 is ever split
            return "utf-8", chunks
        head = next(chunks, b"")
        if len(head) < 4 and b"\n" not in head:  # a pipe may give less than a byte-order mark at a time
            head += next(chunks, b"")
        for magic, what in _NOT_TEXT.items():
            if re.match(magic, head):
                raise FileError(f"{self.name}: this is {what}")
        if (codec := self._codec(head)) != "utf-8":
            return codec, chain([head], chunks)
        return codec, chain([head.removeprefix(codecs.BOM_UTF8)], chunks)

    def _raw_chunks(self) -> Iterator[bytes]:
        with self.open() as file:
            read = file.read if self.is_file else file.read1  # from a pipe, take what has come
            if self.start:
                file.seek(self.start)
            while chunk := read(_CHUNK if self.stop is None else min(_CHUNK, self.stop - file.tell())):
                yield chunk

    def _decoded(self, chunks: Iterator[bytes], codec: str) -> Iterator[str]:
        """The text, cut anywhere. Under "skip", Python's own handlers leave surrogates where bytes were bad."""
        lenient = "surrogatepass" if codec.startswith(("utf-16", "utf-32")) else "surrogateescape"
        line, mark = 1, "\ufeff"
        try:
            for text in codecs.iterdecode(chunks, codec, lenient if self.errors == "skip" else self.errors):
                yield (SURROGATE.sub(UNDECODABLE, text) if self.errors == "skip" else text).removeprefix(mark)
                line, mark = line + text.count("\n"), ""
        except UnicodeDecodeError as error:
            raise self._undecodable(error, line, codec) from None
        except UnicodeError as error:
            cause = f'this is not {codec.upper()}: {error}; set encoding to the file\'s own, such as "utf-16-le"'
            raise self.error(line, cause) from None

    def _whole_lines(self, chunks: Iterable[AnyStr], cr: AnyStr, lf: AnyStr) -> Iterator[tuple[int, AnyStr]]:
        line, size, join = 1, 0, lf[:0].join
        pending: list[AnyStr] = []
        for chunk in chunks:
            cut = chunk.rfind(lf) + 1 or chunk.rfind(cr, 0, -1) + 1  # a last \r may be half of \r\n
            if cut:
                pending.append(chunk[:cut])
                block = join(pending)
                pending, size = [], 0
                yield line, block
                line += count_line_ends(block)
            pending.append(chunk[cut:])
            size += len(pending[-1])
            self.check_length(size, line)
        if size:
            yield line, join(pending)

    def _undecodable(self, error: UnicodeDecodeError, line: int, codec: str) -> FileError:
        """`line` is where the bytes that the codec was given start."""
        return self.error(
            line + count_line_ends(error.object[: error.start].decode(error.encoding, "replace")),
            f"byte 0x{error.object[error.start]:02X} is not valid {codec.upper()}; "
            'set encoding to the file\'s own, such as "cp1252" or "utf-16-le", or errors to "replace" or "skip"',
        )


def count_line_ends(data: AnyStr) -> int:
    cr, lf = ("\r", "\n") if isinstance(data, str) else (b"\r", b"\n")
    return data.count(lf) + (data.count(cr) - data.count(cr + lf) if cr in data else 0)


def universal_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
