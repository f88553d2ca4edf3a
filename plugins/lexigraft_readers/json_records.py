"""JSON Lines, and JSON files that hold an array of records. A record is an object or a string."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import msgspec
from attrs import evolve

from lexigraft.plugin import quoted
from lexigraft_readers.source import SURROGATE, Source, count_line_ends, same_name

_SAMPLE = 100
"""The text field is chosen among the keys of this many records."""
_NOT_LINES = re.compile(rb"\s*(\[|\{[ \t]*[\r\n])")
_BETWEEN = re.compile(r"[\s,]*")
_KINDS = {type(None): "null", bool: "a boolean", float: "a number", list: "a list", dict: "an object"}

# Numbers are never used, and `int` would refuse very long ones.
_LENIENT = json.JSONDecoder(strict=False, parse_int=float)


class JsonReader:
    """Tells the layout from the content, since either kind is found under either suffix."""

    suffixes = (".jsonl", ".ndjson", ".jsonlines", ".json")

    def read(self, source: Source) -> Iterator[str]:
        if source.stop is not None:  # every range must choose the field that the whole file would
            return _read_lines(source, source.blocks(), _sample(next(evolve(source, start=0, stop=None).blocks())[1]))
        chunks = source.chunks()
        head = next((chunk for chunk in chunks if chunk), b"")
        if _NOT_LINES.match(head):
            return _read_values(source, chain([head], chunks))
        blocks = source.blocks(chain([head], chunks))
        first = next(blocks, (1, b""))
        return _read_lines(source, chain([first], blocks), _sample(first[1]))

    def split(self, source: Source, size: int) -> list[int]:
        return [] if _NOT_LINES.match(next(source.chunks())) else source.line_bounds(size)


def _sample(block: bytes) -> list[object]:
    records = []
    for line in islice(filter(bytes.strip, block.splitlines()), _SAMPLE):
        with suppress(ValueError, RecursionError):
            records.append(_LENIENT.decode(line.decode(errors="replace")))
    return records


def _choose_key(source: Source, records: list[object]) -> str:
    keys = list({key: None for record in records if isinstance(record, dict) for key in record})
    wanted = source.field or "text"
    # Records that spell the key in different cases are no ambiguity: each is looked at by itself.
    return next((key for key in [wanted, *keys] if key in keys and same_name(key, wanted)), None) or (
        source.choose_field(keys) if keys else wanted
    )


def _read_lines(source: Source, blocks: Iterator[tuple[int, bytes]], sample: list[object]) -> Iterator[str]:
    """msgspec picks the text out of a well-formed line; any other gets a second, slower look."""
    key = _choose_key(source, sample)
    plain_key = key if key.isprintable() and not {'"', "\\"} & set(key) else "\u200b"  # msgspec takes no others
    record: Any = msgspec.defstruct("Record", [("text", str)], rename={"text": plain_key}, gc=False)
    decode = msgspec.json.Decoder(record).decode
    for first_line, block in blocks:
        # BytesIO finds line ends several times faster than `splitlines`, but knows only \n.
        for line, data in enumerate(block.splitlines() if b"\r" in block else io.BytesIO(block), first_line):
            try:
                text = decode(data).text
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                text = _read_line(source, data, line, key)
            if text is not None:
                yield text


def _read_line(source: Source, data: bytes, line: int, key: str) -> str | None:
    text = source.decode(data, line).strip("\ufeff\n")  # joined files keep their byte-order marks
    if not text.strip():
        return None
    try:
        return _text_of(source, _LENIENT.decode(text), line, key)
    except (json.JSONDecodeError, RecursionError) as error:
        source.reject(line, _not_json(error))
        return None


def _not_json(error: json.JSONDecodeError | RecursionError) -> str:
    if isinstance(error, RecursionError):
        return "the record is nested too deeply"
    return f"this is not valid JSON: {error.msg}"


def _text_of(source: Source, record: object, line: int, key: str) -> str | None:
    text, what = record, "the record"
    if isinstance(record, dict):
        names = [key] if key in record else [name for name in record if same_name(name, key)]
        if len(names) != 1:
            source.reject(line, f"the record has {'more than one' if names else 'no'} field {quoted(key)}")
            return None
        text, what = record[names[0]], f"the field {quoted(key)}"
    if not isinstance(text, str):
        source.reject(line, f"{what} is {_KINDS[type(text)]}, not a string")
        return None
    if source.errors == "replace":
        return SURROGATE.sub("\ufffd", text)
    if not text.isascii() and (lone := SURROGATE.search(text)):
        source.reject(line, f"{what} has a lone surrogate, \\u{ord(lone[0]):04x}, at character {lone.start()}")
        return None
    return text


def _read_values(source: Source, chunks: Iterator[bytes]) -> Iterator[str]:
    values = _values(source, _decoded(source, chunks))
    sample = list(islice(values, _SAMPLE))
    key = _choose_key(source, [record for _, record in sample])
    for line, record in chain(sample, values):
        if (text := _text_of(source, record, line, key)) is not None:
            yield text


def _decoded(source: Source, chunks: Iterator[bytes]) -> Iterator[str]:
    """An array may be one endless line, so it is cut between characters and not between lines."""
    line, rest = 1, b""
    for chunk in chunks:
        data = rest + chunk
        whole = codecs.utf_8_decode(data, "ignore", False)[1]
        yield source.decode(data[:whole], line)
        line, rest = line + count_line_ends(data.rstrip(b"\r")), data[whole:]
    yield source.decode(rest, line)


def _values(source: Source, pieces: Iterator[str]) -> Iterator[tuple[int, Any]]:
    """The items of one array, or else a series of values, each with its line.

    The standard library parses each value; this only feeds it, so that memory does not grow with the file. A value
    that does not parse may only be unfinished. The buffer then doubles, which keeps the time linear.

    The streaming parsers do not serve: ijson refuses NaN, which Python writes, and turns a lone surrogate into "?";
    json-stream is slower, and overlooks whatever follows the first array.
    """
    buffer, at, line, ended = "", 0, 1, False
    opening, in_array, closed = True, False, False
    while True:
        start = gap.end() if (gap := _BETWEEN.match(buffer, at)) else at
        line, at = line + buffer.count("\n", at, start), start
        if at < len(buffer):
            if closed:
                raise source.error(line, "there is more after the end of the array")
            if buffer[at] == ("[" if opening else "]" if in_array else None):
                in_array, closed, opening, at = opening, not opening, False, at + 1
                continue
            opening = False
            try:
                value, end = _LENIENT.raw_decode(buffer, at)
                if ended or end < len(buffer):
                    yield line, value
                    line, at = line + buffer.count("\n", at, end), end
                    continue
            except RecursionError as error:
                raise source.error(line, _not_json(error)) from None
            except json.JSONDecodeError as error:
                if ended or (error.pos < len(buffer) - 16 and not error.msg.startswith("Unterminated")):
                    raise source.error(line + buffer.count("\n", at, error.pos), _not_json(error)) from None
        elif ended:
            if in_array:
                raise source.error(line, "the array is never closed; the file may be cut short")
            return
        buffer, at = buffer[at:], 0
        source.check_length(len(buffer), line)
        more = _take(pieces, len(buffer) + 1)
        buffer, ended = buffer + more, not more


def _take(pieces: Iterator[str], least: int) -> str:
    taken = []
    while least > 0 and (piece := next(pieces, None)) is not None:
        taken.append(piece)
        least -= len(piece)
    return "".join(taken)
