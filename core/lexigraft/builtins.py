"""The readers, executors, pipeline steps and commands that come with the core, offered through the public hooks."""

from lexigraft.hookspecs import hookimpl


@hookimpl
def lexigraft_readers() -> dict[str, str]:
    return {
        "text": "lexigraft.corpora.plain_text:TextReader",
        "jsonl": "lexigraft.corpora.json_records:JsonReader",
        "json": "lexigraft.corpora.json_records:JsonReader",
        "csv": "lexigraft.corpora.tables:CsvReader",
        "tsv": "lexigraft.corpora.tables:CsvReader",
        "parquet": "lexigraft.corpora.parquet:ParquetReader",
    }


@hookimpl
def lexigraft_formats() -> dict[str, str]:
    return {"tokenizer.json": "lexigraft.formats:TokenizerJson"}


@hookimpl
def lexigraft_executors() -> dict[str, str]:
    return {"threads": "lexigraft.executors:ThreadExecutor"}
