"""Text files: by line, whole, or as running text."""

import codecs
import io
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse
from typing import Final

from attrs import evolve

from lexigraft import FileError
from lexigraft.plugin import quoted
from lexigraft_readers.json_records import MESSAGE_LIST, JsonReader
from lexigraft_readers.source import UNDECODABLE, Source, count_line_ends, universal_newlines

PASSAGE_BYTES: Final = 1 << 20
_SEARCHED: Final = 1 << 16
_WORD_AT_LINE_END = re.compile(rb"[0-9A-Za-z](?=[\r\n])")
_LINE_END = re.compile(rb"[^\r\n](?=[\r\n])")

_JSON_RECORD = re.compile(rb'\s*\{ *"\w+" *:')
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*"')
_CHAT_KEY = re.compile(rb'"(messages|conversations?)"\s*:\s*\[')
_UNDECIDED = re.compile(rb'\s*(\[\s*)?(\{\s*("\w*"? *)?)?')


class TextReader:
    """A document is a line without its end, a file, or a passage. A blank one is none, unless newlines are kept."""

    suffixes = (".txt", ".text", ".md", ".rst", ".py")
    reads_several_fields = True

    def read(self, source: Source) -> Iterator[str]:
        return _read(source, source.chunks())

    def split(self, source: Source, size: int) -> list[int]:
        if source.unit == "passage":
            return _passage_bounds(source, size) if source.is_plain else []
        return source.line_bounds(size) if source.unit == "line" else []


class PresumedTextReader(TextReader):
    """For standard input, and for a file whose name tells no format. One that starts with a JSON record is JSON."""

    def read(self, source: Source) -> Iterator[str]:
        chunks = source.chunks()
        head = b"" if source.start else _head(chunks)
        chunks = chain([head], chunks)
        if _is_json(source, _head(evolve(source, start=0, stop=None).chunks()) if source.start else head):
            return _as_json(source, chunks)
        fields = source.field if isinstance(source.field, tuple) else (source.field,)
        if None not in fields:
            raise FileError(
                f"{source.name}: the name does not tell the format, and plain text has no field "
                f'{quoted(fields[0] or "")}; set format, for example to "csv" or "parquet"'
            )
        return _read(source, chunks)

    def split(self, source: Source, size: int) -> list[int]:
        is_json = _is_json(source, _head(source.chunks()))
        return JsonReader().split(source, size) if is_json else super().split(source, size)


def _head(chunks: Iterator[bytes]) -> bytes:
    """Enough to tell JSON from text. A pipe may give a few bytes at a time."""
    head = b""
    while len(head) < _SEARCHED and _UNDECIDED.fullmatch(head) and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head


def _is_json(source: Source, head: bytes) -> bool:
    if source.field is not None:
        return bool(_JSON_START.match(head))
    is_chat = MESSAGE_LIST.match(head) or (_JSON_START.match(head) and _CHAT_KEY.search(head))
    return bool(is_chat or _JSON_RECORD.match(head)) and source.unit != "file" and not source.keep_newlines


def _as_json(source: Source, chunks: Iterator[bytes]) -> Iterator[str]:
    try:
        yield from JsonReader().read_chunks(source, chunks)
    except FileError as error:
        raise FileError(f'{error}\nit starts as JSON does; if it is plain text, set format to "text"') from None


def _read(source: Source, chunks: Iterator[bytes]) -> Iterator[str]:
    if source.unit == "passage":
        return filter(None, _passages(source, chunks))
    blocks = (source.decode(block, line) for line, block in source.blocks(chunks))
    return chain.from_iterable(_whole(source, blocks) if source.unit == "file" else _lines(source, blocks))


def _lines(source: Source, blocks: Iterator[str]) -> Iterator[Iterable[str]]:
    for text in blocks:
        if source.keep_newlines:
            yield io.StringIO(text, newline="")  # str.splitlines would also cut at form feeds and U+2028
        else:
            yield _not_blank(universal_newlines(text).split("\n"))


def _whole(source: Source, stream: Iterator[str]) -> Iterator[Iterable[str]]:
    blocks, size = [], 0
    for block in stream:
        blocks.append(block)
        source.check_length(size := size + len(block), 1)
    text = "".join(blocks)
    del blocks
    yield filter(None, [text]) if source.keep_newlines else _not_blank([universal_newlines(text)])


def _seam(window: bytes | bytearray) -> int | None:
    """Where a passage can end: before a line break, and if possible after a word, where every pre-tokenizer cuts."""
    # A short window is the end of a file or of a range, and a range must not cut before its own, better seam.
    found = _WORD_AT_LINE_END.search(window) or (len(window) == _SEARCHED and _LINE_END.search(window))
    return found.end() if found else None


def _passages(source: Source, chunks: Iterator[bytes]) -> Iterator[str]:
    """Each ends at the first seam after `PASSAGE_BYTES`, so a range that starts at a seam has the same passages."""

    def text_of(data: bytes | bytearray) -> str:
        text = universal_newlines(source.decode(bytes(data), line))
        if UNDECODABLE in text:
            return "\n".join(each for each in text.split("\n") if UNDECODABLE not in each)
        return text

    held, line, start, is_whole = bytearray(), 1, PASSAGE_BYTES, not source.start and source.stop is None
    for chunk in chain(chunks, [None]):
        held += chunk or b""
        while len(held) >= start + (_SEARCHED if chunk is not None else 1):
            seam = _seam(held[start : start + _SEARCHED])
            if seam is None:
                source.check_length(start := start + _SEARCHED, line)
            else:
                passage = held[: start + seam]
                yield text_of(passage)
                del held[: start + seam]
                line, start, is_whole = line + count_line_ends(bytes(passage)), PASSAGE_BYTES, False
    rest = text_of(held)
    yield "" if is_whole and rest.isspace() else rest


def _passage_bounds(source: Source, size: int) -> list[int]:
    """The offsets of some of the seams at which `_passages` cuts, about `size` bytes apart."""
    with open(source.path, "rb") as file:
        bounds, end = [0], os.fstat(file.fileno()).st_size
        at = PASSAGE_BYTES + (3 if file.read(3) == codecs.BOM_UTF8 else 0)
        while at < end:
            file.seek(at)
            window = file.read(_SEARCHED)
            if (seam := _seam(window)) is None:
                at += _SEARCHED
                continue
            if at + seam - bounds[-1] >= size:
                bounds.append(at + seam)
            at += seam + PASSAGE_BYTES
    return [*bounds, end]


def _not_blank(texts: list[str]) -> Iterator[str]:
    return filterfalse(str.isspace, filter(None, texts))
