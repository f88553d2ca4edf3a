"""GGUF has no flags for a token that takes the white space beside it. llama.cpp goes by words in the model's name."""

from collections.abc import Collection
from typing import Final

NAME_KEY: Final = "general.name"
TELLING_WORDS: Final = ("phi3", "phi-3", "modern-bert")
_PHI_KEEPS = frozenset(("<unk>", "<s>", "<|endoftext|>"))


def stripped(name: str, added: Collection[str]) -> set[tuple[str, str]]:
    """Each added token that strips in a model of this name, with its flag."""
    if "phi3" in name.lower() or "phi-3" in name.lower():
        # llama.cpp cannot load a model of such a name that lacks these tokens.
        return {(token, "rstrip") for token in {*added} - _PHI_KEEPS} if {*_PHI_KEEPS, "</s>"} <= {*added} else set()
    return {("[MASK]", "lstrip")} if "modern-bert" in name.lower() and "[MASK]" in added else set()
