"""Which module defines each component, so that a file imports only those that it uses. A class is named as its `type`."""

NORMALIZERS: dict[str, str] = {
}

PRE_TOKENIZERS: dict[str, str] = {
}

POST_PROCESSORS: dict[str, str] = {
}

DECODERS: dict[str, str] = {
}

# For old files with no `type`: the first component of a kind whose keys are all there.
UNTYPED: dict[str, dict[str, set[str]]] = {
    "normalizer": {
    },
    "model": {"WordLevel": {"vocab", "unk_token"}},
    "post_processor": {
    },
    "decoder": {
    },
}


def offers(package: str, modules: dict[str, str]) -> dict[str, str]:
    return {name: f"lexigraft_text.{package}.{module}:{name}" for name, module in modules.items()}
