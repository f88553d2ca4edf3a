"""The format that `load` and `export` see."""

import attrs

from lexigraft import FileError, InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import StrPath, read_bytes, write_atomically
from lexigraft_formats import options
from lexigraft_formats.sentencepiece.reading import to_tokenizer
from lexigraft_formats.sentencepiece.schema import ModelProto
from lexigraft_formats.sentencepiece.writing import to_proto
from lexigraft_formats.templates import framed
from lexigraft_formats.tiktoken import holds_ranks


@attrs.frozen(kw_only=True)
class SentencePiece:
    """A .model file of the type BPE or Unigram."""

    add_bos: bool = options.flag()
    """For reading: whether encoding puts the bos token before each text."""
    add_eos: bool = options.flag()
    """For reading: whether encoding puts the eos token after each text."""
    lossy: bool = options.flag()

    @staticmethod
    def recognizes(path: str) -> bool:
        return path.lower().endswith((".model", ".spm")) and not holds_ranks(path)

    def read(self, source: StrPath, registry: Registry) -> Tokenizer:
        return framed(to_tokenizer(read_proto(source), source, registry), source, self.add_bos, self.add_eos)

    def write(self, tokenizer: Tokenizer, target: StrPath) -> None:
        write_atomically(target, to_proto(tokenizer, target, self.lossy).serialize())


def read_proto(source: StrPath) -> ModelProto:
    data = read_bytes(source)
    try:
        return ModelProto.parse(data)
    except InvalidValueError as error:
        cause = "it is a Git LFS pointer; run git lfs pull" if data.startswith(b"version https://git-lfs") else error
        raise FileError(f"{source}: this is not a whole SentencePiece model: {cause}") from None
