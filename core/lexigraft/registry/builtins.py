"""The one format and the one executor that come with the core, offered through the public hooks."""

from lexigraft.registry.hookspecs import hookimpl


@hookimpl
def lexigraft_tokenizer_formats() -> dict[str, str]:
    return {"tokenizer.json": "lexigraft.tokenizer:TokenizerJson"}


@hookimpl
def lexigraft_executors() -> dict[str, str]:
    return {"threads": "lexigraft.plugin:ThreadExecutor"}
