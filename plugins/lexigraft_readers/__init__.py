"""Corpora: streaming documents from text, JSON, CSV and Parquet files, compressed or not."""

from typing import TYPE_CHECKING

import lazy_loader

from lexigraft.plugin import hookimpl

if TYPE_CHECKING:
    from lexigraft_readers.chats import Chat
    from lexigraft_readers.documents import running_text
    from lexigraft_readers.json_records import JsonReader
    from lexigraft_readers.parquet import ParquetReader
    from lexigraft_readers.plain_text import PresumedTextReader, TextReader
    from lexigraft_readers.tables import CsvReader
else:
    __getattr__, __dir__, _ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "chats": ["Chat"],
            "documents": ["running_text"],
            "json_records": ["JsonReader"],
            "parquet": ["ParquetReader"],
            "plain_text": ["PresumedTextReader", "TextReader"],
            "tables": ["CsvReader"],
        },
    )

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = ("lexigraft_scale",)

__all__ = ["Chat", "CsvReader", "JsonReader", "ParquetReader", "PresumedTextReader", "TextReader", "running_text"]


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
