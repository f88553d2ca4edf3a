"""Parquet, of which only the columns with the text are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from lexigraft import FileError, InvalidValueError, LexigraftError
from lexigraft.plugin import quoted
from lexigraft_readers.records import BESIDE_A_CHAT, CHAT_FIELDS, document_of
from lexigraft_readers.source import Source

_BATCH_BYTES = 1 << 22


class ParquetReader:
    """A range is a run of row groups."""

    suffixes = (".parquet", ".parq", ".pq")
    reads_several_fields = True

    def read(self, source: Source) -> Iterator[str]:
        with _open(source) as (arrow, file):
            schema = file.schema_arrow
            chats = [field.name for field in schema if _holds_messages(field.type)]
            names = source.choose_fields(schema.names, chats)
            for name in names:
                _check_column(source, arrow, schema.field(name))
            is_text = len(names) == 1 and names[0] not in chats and names[0].casefold() not in CHAT_FIELDS
            columns = names if is_text else list({*names, *filter(schema.names.__contains__, BESIDE_A_CHAT)})
            groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
            row = 1 + sum(group.num_rows for group in groups[: source.start])
            for index, group in list(enumerate(groups))[source.start : source.stop]:
                size = min(max(_BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1), 1), 1024)
                for batch in file.iter_batches(size, row_groups=[index], columns=columns, use_threads=False):
                    if is_text:
                        yield from _texts(source, arrow, batch.column(names[0]), row, names[0])
                    else:
                        yield from _chats(source, batch, row, names)
                    row += batch.num_rows

    def split(self, source: Source, size: int) -> list[int]:
        with _open(source) as (_, file):
            bounds, filled = [0], 0
            for index in range(file.num_row_groups):
                if filled >= size:
                    bounds.append(index)
                    filled = 0
                filled += file.metadata.row_group(index).total_byte_size
            return [*bounds, file.num_row_groups]


@contextmanager
def _open(source: Source) -> Iterator[tuple[Any, Any]]:
    try:
        arrow, parquet = import_module("pyarrow"), import_module("pyarrow.parquet")
    except ImportError:
        raise FileError(f"{source.name}: reading Parquet needs pyarrow; pip install pyarrow") from None
    with source.open() as stream:
        if not stream.seekable():
            raise FileError(f"{source.name}: Parquet has its index at the end; save it as an uncompressed file first")
        try:
            # Without a buffer size, Arrow reads a column's whole row group at once.
            yield (
                arrow,
                parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True),
            )
        except LexigraftError:
            raise
        except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
            raise FileError(f"{source.name}: this is not Parquet, or is cut short or damaged: {error}") from None


def _holds_messages(kind: Any) -> bool:
    return "list<" in str(kind).partition("struct<")[0] and "struct<" in str(kind)


def _check_column(source: Source, arrow: Any, column: Any) -> None:
    kind = column.type.value_type if arrow.types.is_dictionary(column.type) else column.type
    is_text = str(kind).removeprefix("large_").removesuffix("_view") in ("string", "binary", "null")
    if not (is_text or _holds_messages(kind) or column.name.casefold() in CHAT_FIELDS):
        raise FileError(
            f"{source.name}: the column {quoted(column.name)} holds {column.type}, not text; set field to another"
        )


def _chats(source: Source, batch: Any, first_row: int, names: list[str]) -> Iterator[str]:
    errors = "replace" if source.errors == "replace" else "strict"
    for row, record in enumerate(batch.to_pylist(), first_row):
        try:
            record |= {key: value.decode(errors=errors) for key, value in record.items() if isinstance(value, bytes)}
            yield document_of(record, names)
        except (InvalidValueError, UnicodeDecodeError) as error:
            if source.errors != "skip":
                raise FileError(f'{source.name}: row {row}: {error}; mend it, or set errors to "skip"') from None


def _texts(source: Source, arrow: Any, column: Any, first_row: int, name: str) -> Iterator[str]:
    """Through bytes, because older writers store text as binary, and none is bound to check its UTF-8."""
    for row, data in enumerate(column.cast(arrow.large_binary()).to_pylist(), first_row):
        try:
            if data is not None:
                yield data.decode(errors="replace" if source.errors == "replace" else "strict")
                continue
            cause = 'is null; mend it, or set errors to "skip"'
        except UnicodeDecodeError as error:
            cause = f'has byte 0x{data[error.start]:02X}, which is not valid UTF-8; set errors to "replace" or "skip"'
        if source.errors != "skip":
            raise FileError(f"{source.name}: row {row}: the column {quoted(name)} {cause}")
