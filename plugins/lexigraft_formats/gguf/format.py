"""The format that `load` and `export` see."""

import os
from os import PathLike

import attrs

from lexigraft import InvalidValueError, Registry, Tokenizer
from lexigraft_formats import options
from lexigraft_formats.byte_level import pattern_option
from lexigraft_formats.file_names import first_bytes, says_nothing
from lexigraft_formats.gguf.metadata import MAGIC, read_metadata, write_metadata
from lexigraft_formats.gguf.reading import to_tokenizer
from lexigraft_formats.gguf.writing import to_metadata


@attrs.frozen(kw_only=True)
class Gguf:
    """The tokenizer in a model for llama.cpp. What is written is a vocabulary without weights."""

    pattern: str | None = pattern_option()
    """For reading byte-level BPE: how text is cut into words, in place of what the file says."""
    lossy: bool = options.flag()

    @staticmethod
    def recognizes(path: str) -> bool:
        if path.lower().endswith(".gguf"):
            return not os.path.isdir(path)
        # Ollama keeps its models under names without an ending.
        return says_nothing(path) and first_bytes(path).startswith(MAGIC)

    def read(self, source: str | PathLike[str], registry: Registry) -> Tokenizer:
        return to_tokenizer(read_metadata(source), source, registry, self.pattern)

    def write(self, tokenizer: Tokenizer, target: str | PathLike[str]) -> None:
        start = first_bytes(target)
        if start.startswith(MAGIC) and any(start[8:16]):  # the number of tensors
            raise InvalidValueError(
                f"{target}: it holds a model's weights, and a vocabulary alone would replace them; "
                "choose another name, or convert a whole model with lexigraft to-gguf"
            )
        write_metadata(target, to_metadata(tokenizer, target, self.lossy))
