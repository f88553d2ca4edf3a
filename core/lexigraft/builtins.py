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
def lexigraft_tokenizer_formats() -> dict[str, str]:
    return {"tokenizer.json": "lexigraft.formats:TokenizerJson"}


@hookimpl
def lexigraft_executors() -> dict[str, str]:
    return {"threads": "lexigraft.executors:ThreadExecutor"}


@hookimpl
def lexigraft_steps() -> dict[str, str]:
    modules = {
        "learning": ("Train", "Extend", "Prune", "Count"),
        "editing": ("Add", "Fold", "Rename", "Roles"),
        "reporting": ("Show", "Inspect", "Compare", "Check"),
        "saving": ("Save", "Encode"),
    }
    steps = {name.lower(): f"lexigraft.config.steps.{file}:{name}" for file, names in modules.items() for name in names}
    return steps | {"convert": steps["save"]}


@hookimpl
def lexigraft_commands() -> dict[str, str]:
    modules = {
        "coding": ("Encode", "Decode"),
        "learning": ("Train", "Extend", "Prune", "Count"),
        "editing": ("Add", "Convert"),
        "reporting": ("Inspect", "Compare", "Check"),
        "running": ("Run",),
        "plugins": ("Plugins",),
    }
    return {name.lower(): f"lexigraft.cli.{file}:{name}Command" for file, names in modules.items() for name in names}
