"""Corpora: streaming documents from text, JSON, CSV and Parquet files, compressed or not."""

from typing import TYPE_CHECKING

from lexigraft.plugin import hookimpl, lazy_names

if TYPE_CHECKING:
    from lexigraft_readers.json_records import JsonReader
    from lexigraft_readers.parquet import ParquetReader
    from lexigraft_readers.plain_text import PresumedTextReader, TextReader
    from lexigraft_readers.tables import CsvReader

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = ("lexigraft_scale",)

__all__ = ["CsvReader", "JsonReader", "ParquetReader", "PresumedTextReader", "TextReader"]
__getattr__ = lazy_names(
    __name__,
    {"CsvReader": "tables", "JsonReader": "json_records", "ParquetReader": "parquet"}
    | dict.fromkeys(("PresumedTextReader", "TextReader"), "plain_text"),
)


@hookimpl(trylast=True)
def lexigraft_readers() -> dict[str, str]:
    return {
        "text": "lexigraft_readers.plain_text:TextReader",
        "jsonl": "lexigraft_readers.json_records:JsonReader",
        "json": "lexigraft_readers.json_records:JsonReader",
        "csv": "lexigraft_readers.tables:CsvReader",
        "tsv": "lexigraft_readers.tables:CsvReader",
        "parquet": "lexigraft_readers.parquet:ParquetReader",
    }


@hookimpl
def lexigraft_names() -> dict[str, str]:
    return {
        "Corpus": "lexigraft_readers.corpus:Corpus",
        "Reader": "lexigraft_readers.source:Reader",
        "Source": "lexigraft_readers.source:Source",
    }


@hookimpl
def lexigraft_moved(module: str) -> str | None:
    names = ("corpus", "json_records", "parquet", "plain_text", "source", "tables")
    moved = {f"lexigraft.corpora.{name}": f"{__name__}.{name}" for name in names}
    return __name__ if module == "lexigraft.corpora" else moved.get(module)
