"""Corpora: streaming documents from text, JSON, CSV and Parquet files, compressed or not."""

from lexigraft.plugin import hookimpl

LEXIGRAFT_HOOK_API = 1

__all__: list[str] = []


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
