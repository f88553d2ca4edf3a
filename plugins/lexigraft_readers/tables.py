"""CSV and TSV, as programs and spreadsheets write them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from lexigraft import FileError
from lexigraft.plugin import limits, listed, quoted
from lexigraft_readers.source import Source, same_name, universal_newlines

_DELIMITERS = ",\t;|"
_ONE_COLUMN = "\ud800"
"""A delimiter that no text holds. Programs do not agree on what to quote in a table of one column."""
_HEADER_LINES = 100
_COLUMN_NAME = re.compile(r"[^\W\d][\w .()/-]{0,40}")


class _Header(NamedTuple):
    line: int
    cells: list[str]
    delimiter: str
    padded: bool
    """Whether a space follows each delimiter."""


class CsvReader:
    """The header is the first row that names the text column. It tells the delimiter; rows above it are titles."""

    suffixes = (".csv", ".tsv", ".tab")

    def read(self, source: Source) -> Iterator[str]:
        # The limit belongs to the whole process, and is 128 KB at first. We only ever raise it.
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_TEXT_CHARS))
        lines = chain.from_iterable(_lines(source))
        head = list(islice(lines, _HEADER_LINES))
        if not any(map(str.strip, head)):
            head += islice(filter(str.strip, lines), 1)
            if not any(map(str.strip, head)):
                return
        header = _find_header(source, head)
        column, width = header.cells.index(source.choose_field(header.cells)), len(header.cells)
        for line, row in _rows(source, chain(head[header.line :], lines), header):
            if not any(map(str.strip, row)) or (width > 1 and _is_header(row, header)):
                continue
            if len(row) <= column:
                source.reject(line, f"the row ends before the column {quoted(header.cells[column])}")
            elif len(row) > width and any(map(str.strip, row[width:])):
                delimiter = quoted(header.delimiter)
                source.reject(line, f"the row has {len(row)} cells and the header {width}: a {delimiter} needs quotes")
            else:
                yield row[column]


def _lines(source: Source) -> Iterator[io.StringIO]:
    for line, block in source.blocks():
        text = source.decode(block, line)
        yield io.StringIO(text if source.keep_newlines else universal_newlines(text), newline="")


def _is_header(row: list[str], header: _Header) -> bool:
    """Joined files repeat it."""
    return row[-1] == header.cells[-1] and [row[0].lstrip("\ufeff"), *row[1:]] == header.cells


def _find_header(source: Source, head: list[str]) -> _Header:
    wanted = source.field or "text"
    declared = re.fullmatch(r'"?sep=(.)"?\s*', head[0])  # Excel's way to name the delimiter
    delimiters = source.delimiter or (declared[1] if declared else _DELIMITERS)
    other: list[str] = []  # the first of the widest rows that look like a header
    for line, text in enumerate(head, 1):
        for delimiter in delimiters:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=delimiter != " "), [])
            if not any(same_name(cell, wanted) for cell in cells):
                if len(cells) > len(other) and _could_be_header(cells, text, delimiter):
                    other = cells
            # Under another header of its width, "text" is a value, as in a column of media types.
            elif source.field or len(other) < max(len(cells), 2):
                padded = len(cells) > 1 and delimiter != " " and text.count(f"{delimiter} ") == len(cells) - 1
                return _Header(line, cells, delimiter if len(cells) > 1 else _ONE_COLUMN, padded)
    seen = f" (it may be {listed(other, 12)})" if other else ""
    raise FileError(
        f"{source.name}: no header with a column {quoted(wanted)} is in the first {_HEADER_LINES} lines{seen}; "
        "set field to the name of the column with the text, or add a header"
    )


def _could_be_header(cells: list[str], text: str, delimiter: str) -> bool:
    """A title is prose, or has dates, numbers or empty cells. pandas leaves the name of its first column empty."""
    return f"{delimiter} " not in text and all(map(_COLUMN_NAME.fullmatch, cells[cells[0] == "" :]))


def _rows(source: Source, lines: Iterator[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Each row with its first line. After bad quoting, reading goes on from the next line."""
    taken: list[str] = []
    put_back: list[str] = []

    def feed() -> Iterator[str]:
        while text := put_back.pop() if put_back else next(lines, ""):
            taken.append(text)
            yield text

    line = header.line + 1
    while True:
        try:
            for row in csv.reader(feed(), delimiter=header.delimiter, skipinitialspace=header.padded, strict=True):
                yield line, row
                line += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            if header.delimiter == "\t":  # many programs write TSV with no quoting, so a quote may be just text
                yield line, taken[0].rstrip("\r\n").split("\t")
            elif "end of data" in str(error):
                source.reject(line, "a quote opens here and is never closed")
            elif "expected after" in str(error):
                source.reject(line, "a quoted cell goes on after its closing quote; a quote in a cell must be doubled")
            else:
                source.reject(line, str(error))
            put_back += reversed(taken[1:])
            taken.clear()
            line += 1
