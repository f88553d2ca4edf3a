"""The one format that comes with the core, offered through the public hooks."""

from lexigraft.registry.hookspecs import hookimpl


@hookimpl
def lexigraft_tokenizer_formats() -> dict[str, str]:
    return {"tokenizer.json": "lexigraft.tokenizer:TokenizerJson"}
