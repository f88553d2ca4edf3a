"""The format that `load` and `export` see."""

import os
from itertools import islice
from os import PathLike

import attrs

from lexigraft import FileError, InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import limits, open_atomically
from lexigraft_formats import options
from lexigraft_formats.file_names import first_bytes, is_model_name, says_nothing
from lexigraft_formats.sentencepiece.reading import to_tokenizer
from lexigraft_formats.sentencepiece.schema import ModelProto
from lexigraft_formats.sentencepiece.writing import to_proto
from lexigraft_formats.templates import framed
from lexigraft_formats.tiktoken import holds_ranks


@attrs.frozen(kw_only=True)
class SentencePiece:
    """A .model file of the type BPE, Unigram or character."""

    add_bos: bool = options.flag()
    """For reading: whether encoding puts the bos token before each text."""
    add_eos: bool = options.flag()
    """For reading: whether encoding puts the eos token after each text."""
    single_precision: bool = options.flag(True)
    """For reading: whether Unigram settles ties between splits as SentencePiece does, or else as `tokenizers` does."""
    lossy: bool = options.flag()

    @staticmethod
    def recognizes(path: str) -> bool:
        if is_model_name(path) and not os.path.isdir(path):
            return not holds_ranks(path)
        return says_nothing(path) and _holds_pieces(path)

    def read(self, source: str | PathLike[str], registry: Registry) -> Tokenizer:
        tokenizer = to_tokenizer(read_proto(source), source, registry, self.single_precision)
        return framed(tokenizer, source, self.add_bos, self.add_eos)

    def write(self, tokenizer: Tokenizer, target: str | PathLike[str]) -> None:
        with open_atomically(target) as file:
            file.write(to_proto(tokenizer, target, self.lossy).serialize())


def _holds_pieces(path: str) -> bool:
    """Whether a file starts with a piece: a message whose first field is a text, and whose second is a score."""
    head = first_bytes(path)
    return len(head) > 4 and head[0] == head[2] == 0x0A and head[4 + head[3] : 5 + head[3]] == b"\x15"


def read_proto(source: str | PathLike[str]) -> ModelProto:
    with FileError.on_os_error(source), open(source, "rb") as file:
        data = b"".join(islice(iter(lambda: file.read(1 << 20), b""), (limits.MAX_FILE_BYTES >> 20) + 1))
    if len(data) > limits.MAX_FILE_BYTES:
        raise FileError(f"{source}: the file is larger than the limit of {limits.MAX_FILE_BYTES} bytes")
    try:
        return ModelProto.parse(data)
    except InvalidValueError as error:
        cause = "it is a Git LFS pointer; run git lfs pull" if data.startswith(b"version https://git-lfs") else error
        raise FileError(f"{source}: this is not a whole SentencePiece model: {cause}") from None
