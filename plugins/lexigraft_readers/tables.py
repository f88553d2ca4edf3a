"""CSV and TSV, as programs and spreadsheets write them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import NamedTuple

from lexigraft import FileError, InvalidValueError
from lexigraft.plugin import limits, listed, quoted, warn
from lexigraft_readers.records import CHAT_FIELDS, document_of, same_name, usual_fields
from lexigraft_readers.source import Source, universal_newlines

_DELIMITERS = ",\t;|"
_ONE_COLUMN = "\ud800"
"""A delimiter that no text holds. Programs do not agree on what to quote in a table of one column."""
_HEADER_LINES = 100
_COLUMN_NAME = re.compile(r"[^\W\d][\w .()/-]{0,40}")
_DECLARATION = re.compile(r'"?sep=(.)"?\s*')  # Excel's way to name the delimiter
_TSV_NAME = re.compile(r"\.(tsv|tab)(\.\w+)?$", re.IGNORECASE)


class _Header(NamedTuple):
    line: int
    cells: list[str]
    delimiter: str
    padded: bool
    """Whether a space follows each delimiter."""


class CsvReader:
    """The header is the first row that names the text column. It tells the delimiter; rows above it are titles."""

    suffixes = (".csv", ".tsv", ".tab")
    reads_several_fields = True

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
        _check_titles(source, head, header)
        names = source.choose_fields(header.cells)
        column, width = max(map(header.cells.index, names)), len(header.cells)
        is_text = len(names) == 1 and names[0].casefold() not in CHAT_FIELDS
        for line, row in _rows(source, chain(head[header.line :], lines), header):
            if not any(map(str.strip, row)) or (width > 1 and _is_header(row, header)):
                continue
            if len(row) <= column:
                source.reject(line, f"the row ends before the column {quoted(header.cells[column])}")
            elif len(row) > width and any(map(str.strip, row[width:])):
                delimiter = quoted(header.delimiter)
                source.reject(line, f"the row has {len(row)} cells and the header {width}: a {delimiter} needs quotes")
            elif is_text:
                yield row[column]
            else:
                try:
                    yield document_of(dict(zip(header.cells, row, strict=False)), names)
                except InvalidValueError as error:
                    source.reject(line, str(error))


def _lines(source: Source) -> Iterator[io.StringIO]:
    for text in source.text_blocks():
        yield io.StringIO(text if source.keep_newlines else universal_newlines(text), newline="")


def _is_header(row: list[str], header: _Header) -> bool:
    """Joined files repeat it."""
    return row[-1] == header.cells[-1] and [row[0].lstrip("\ufeff"), *row[1:]] == header.cells


def _find_header(source: Source, head: list[str]) -> _Header:
    fields = source.field if isinstance(source.field, tuple) else (source.field,)
    wanted = [field or "text" for field in fields]
    declared = _DECLARATION.fullmatch(head[0])
    delimiters = source.delimiter or (declared[1] if declared else _DELIMITERS)
    other: list[str] = []  # the first of the widest rows that look like a header
    for line, text in enumerate(head, 1):
        for delimiter in delimiters:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=delimiter != " "), [])
            is_usual = None in fields and line == 1 and len(cells) > 1 and usual_fields(cells)
            if not (is_usual or any(same_name(cell, field) for cell in cells for field in wanted)):
                if len(cells) > len(other) and _could_be_header(cells, text, delimiter):
                    other = cells
            # Under another header of its width, "text" is a value, as in a column of media types.
            elif source.field or len(other) < max(len(cells), 2):
                padded = len(cells) > 1 and delimiter != " " and text.count(f"{delimiter} ") == len(cells) - 1
                return _Header(line, cells, delimiter if len(cells) > 1 else _ONE_COLUMN, padded)
    seen = f" (it may be {listed(other, 12)})" if other else ""
    raise FileError(
        f"{source.name}: no header with a column {quoted(wanted[0])} is in the first {_HEADER_LINES} lines{seen}; "
        "set field to the name of the column with the text, or add a header"
    )


def _could_be_header(cells: list[str], text: str, delimiter: str) -> bool:
    """A title is prose, or has dates, numbers or empty cells. pandas leaves the name of its first column empty."""
    return f"{delimiter} " not in text and all(map(_COLUMN_NAME.fullmatch, cells[cells[0] == "" :]))


def _check_titles(source: Source, head: list[str], header: _Header) -> None:
    """The lines above the header are left out, so say if they could be rows of the table."""
    above, width = head[: header.line - 1], len(header.cells)
    like_rows = [
        line
        for line, text in enumerate(above, 1)
        if sum(bool(cell.strip().strip('"')) for cell in text.split(header.delimiter)) >= min(width, 2)
        and (header.padded or f"{header.delimiter} " not in text)
        and not _DECLARATION.fullmatch(text)
    ]
    # A title may have a line or two such as "Exported,2024-03-01" among others.
    if not like_rows or (width > 1 and len(like_rows) < min(len(above), 3)):
        return
    first = above[like_rows[0] - 1].strip()
    doubt = f"{_named(_span(like_rows[0], like_rows[-1]))} ({listed(above[line - 1].strip() for line in like_rows)})"
    if width == 1 and source.field is None and len(like_rows) == len(above) > 1 and _COLUMN_NAME.fullmatch(first):
        raise source.error(
            header.line,
            f"if this is the header, {doubt} would be left out; "
            f'set field to {quoted(first)} to read every row, or to "text" to read from here',
        )
    warn(f"{source.name}: line {header.line} is taken for the header, so {doubt} above it cannot be read as data")


def _span(first: int, last: int) -> str:
    return f"{first}" if first == last else f"{first} to {last}"


def _named(*spans: str) -> str:
    more = f" and {len(spans) - 5:,} more places" if len(spans) > 5 else ""
    return f"line{'' if len(spans) == 1 and spans[0].isdigit() else 's'} {', '.join(spans[:5])}{more}"


def _rows(source: Source, lines: Iterator[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Each row with its first line. After bad quoting, reading goes on from the next line.

    Many programs write TSV with no quoting, so there a quote may be just text.
    """
    is_tsv = header.delimiter == "\t" or (
        header.delimiter == _ONE_COLUMN and (source.delimiter == "\t" or bool(_TSV_NAME.search(source.path)))
    )
    joined: list[str] = []
    parted: list[str] = []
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
                if len(taken) == 1 or not _could_be_rows(taken, header, is_tsv):
                    yield line, row
                elif header.delimiter == "\t" and all(map(_has_width, taken, repeat(header))):
                    parted.append(_span(line, line + len(taken) - 1))
                    yield from enumerate((text.rstrip("\r\n").split("\t") for text in taken), line)
                else:
                    joined.append(_span(line, line + len(taken) - 1))
                    yield line, row
                line += len(taken)
                taken.clear()
            break
        except csv.Error as error:
            if is_tsv:
                yield line, taken[0].rstrip("\r\n").split(header.delimiter)
            elif "end of data" in str(error):
                source.reject(line, "a quote opens here and is never closed")
            elif "expected after" in str(error):
                source.reject(line, "a quoted cell goes on after its closing quote; a quote in a cell must be doubled")
            else:
                source.reject(line, str(error))
            put_back += reversed(taken[1:])
            taken.clear()
            line += 1
    if parted:
        warn(
            f"{source.name}: {_named(*parted)}: each line is a whole row, so the quotes that join them are read as text"
        )
    if joined:
        warn(
            f"{source.name}: {_named(*joined)}: quotes join these lines into one row, though each could be a row; "
            "if the quotes are text, save the table with its quotes doubled, or read it as plain text"
        )


def _has_width(text: str, header: _Header) -> bool:
    return text.isspace() or text.count(header.delimiter) + 1 == len(header.cells)


def _could_be_rows(lines: list[str], header: _Header, is_tsv: bool) -> bool:
    """Whether the lines of one quoted row may be several rows, which stray quotes have joined.

    Prose seldom holds a tab, but often a comma. So lines of CSV must also have their numbers in the same columns.
    """
    if is_tsv:
        return sum(_has_width(text, header) for text in lines if text.strip()) > 1
    if not all(map(_has_width, lines, repeat(header))):
        return False
    shapes = {tuple(cell.strip().isdigit() for cell in text.split(header.delimiter)) for text in lines if text.strip()}
    return len(shapes) == 1 and any(*shapes)
