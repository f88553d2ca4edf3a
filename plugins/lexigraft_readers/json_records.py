"""JSON Lines, and JSON files that hold an array of records. A record is an object, a string or a chat."""

import codecs
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import msgspec
from attrs import evolve

from lexigraft import InvalidValueError
from lexigraft.plugin import quoted
from lexigraft_readers.chats import Chat, is_chat
from lexigraft_readers.records import CHAT_FIELDS, document_of
from lexigraft_readers.source import SURROGATE, Source, count_line_ends

_SAMPLE = 100
"""The text field is chosen among the keys of this many records."""
_NOT_LINES = re.compile(rb"\s*(\[|\{[ \t]*[\r\n])")
_BETWEEN = re.compile(r"[\s,]*")
MESSAGE_LIST = re.compile(rb'\s*\[\s*\{\s*"(role|from)"\s*:\s*"\w+"\s*,\s*"(content|value)"')

# `int` would refuse a very long number, even in a field that is not read.
_LENIENT = json.JSONDecoder(strict=False, parse_int=lambda digits: int(digits) if len(digits) < 99 else float(digits))


class JsonReader:
    """Tells the layout from the content, since either kind is found under either suffix."""

    suffixes = (".jsonl", ".ndjson", ".jsonlines", ".json")
    reads_several_fields = True

    def read(self, source: Source) -> Iterator[str]:
        return self.read_chunks(source, source.chunks())

    def read_chunks(self, source: Source, chunks: Iterator[bytes]) -> Iterator[str]:
        if source.stop is not None:  # every range must choose the field that the whole file would
            return _read_lines(
                source, source.blocks(chunks), _sample(next(evolve(source, start=0, stop=None).blocks())[1])
            )
        head = next((chunk for chunk in chunks if chunk), b"")
        if _NOT_LINES.match(head):
            return _read_values(source, chain([head], chunks), source.field is None and bool(MESSAGE_LIST.match(head)))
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


def _choose_keys(source: Source, sample: list[object]) -> Sequence[str]:
    records = [record for record in sample if isinstance(record, dict)]
    keys = dict.fromkeys(key for record in records for key in record)
    named = [name for name in (source.field if isinstance(source.field, tuple) else [source.field]) if name]
    # Records that spell a key in different cases are no ambiguity: each is looked at by itself.
    spellings: dict[str, str] = {}
    for key in [*filter(keys.__contains__, [*named, "text"]), *keys]:
        spellings.setdefault(key.strip().casefold(), key)
    chats = [key for key in spellings.values() if any(is_chat(record.get(key)) for record in records)]
    return source.choose_fields([*spellings.values()], chats) if keys else named or ["text"]


def _read_lines(source: Source, blocks: Iterator[tuple[int, bytes]], sample: list[object]) -> Iterator[str]:
    """msgspec picks the text out of a well-formed line; any other gets a second, slower look."""
    key, *others = keys = _choose_keys(source, sample)
    is_plain = not others and key.casefold() not in CHAT_FIELDS
    plain_key = key if is_plain and key.isprintable() and not {'"', "\\"} & set(key) else "\u200b"  # for msgspec
    record: Any = msgspec.defstruct("Record", [("text", str)], rename={"text": plain_key}, gc=False)
    decode = msgspec.json.Decoder(record).decode
    for first_line, block in blocks:
        # BytesIO finds line ends several times faster than `splitlines`, but knows only \n.
        for line, data in enumerate(block.splitlines() if b"\r" in block else io.BytesIO(block), first_line):
            try:
                text = decode(data).text
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                text = _read_line(source, data, line, keys)
            if text is not None:
                yield text


def _read_line(source: Source, data: bytes, line: int, keys: Sequence[str]) -> str | None:
    text = source.decode(data, line).strip("\ufeff\n")  # joined files keep their byte-order marks
    if not text.strip():
        return None
    try:
        return _text_of(source, _LENIENT.decode(text), line, keys)
    except (json.JSONDecodeError, RecursionError) as error:
        source.reject(line, _not_json(error))
        return None


def _not_json(error: json.JSONDecodeError | RecursionError) -> str:
    if isinstance(error, RecursionError):
        return "the record is nested too deeply"
    return f"this is not valid JSON: {error.msg}"


def _text_of(source: Source, record: object, line: int, keys: Sequence[str]) -> str | None:
    try:
        text = document_of(record, keys, or_usual=source.field is None)
    except InvalidValueError as error:
        source.reject(line, str(error))
        return None
    except RecursionError as error:
        source.reject(line, _not_json(error))
        return None
    if text.isascii() or not (lone := SURROGATE.search(text)):
        return text
    if source.errors != "replace":
        what = f"the field {quoted(keys[0])}" if isinstance(record, dict) and len(keys) == 1 else "the record"
        source.reject(line, f"{what} has a lone surrogate, \\u{ord(lone[0]):04x}, at character {lone.start()}")
        return None
    if isinstance(text, Chat):
        return Chat(*json.loads(SURROGATE.sub("\ufffd", json.dumps([text.messages, text.tools], ensure_ascii=False))))
    return SURROGATE.sub("\ufffd", text)


def _read_values(source: Source, chunks: Iterator[bytes], are_chats: bool) -> Iterator[str]:
    values = _values(source, _decoded(source, chunks), opening=not are_chats)
    sample = list(islice(values, _SAMPLE))
    keys = _choose_keys(source, [record for _, record in sample])
    for line, record in chain(sample, values):
        if (text := _text_of(source, record, line, keys)) is not None:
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


def _values(source: Source, pieces: Iterator[str], opening: bool) -> Iterator[tuple[int, Any]]:
    """The items of one array, if `opening` allows one, or else a series of values, each with its line.

    The standard library parses each value; this only feeds it, so that memory does not grow with the file. A value
    that does not parse may only be unfinished. The buffer then doubles, which keeps the time linear.

    The streaming parsers do not serve: ijson refuses NaN, which Python writes, and turns a lone surrogate into "?";
    json-stream is slower, and overlooks whatever follows the first array.
    """
    buffer, at, line, ended = "", 0, 1, False
    in_array, closed = False, False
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
