"""Folders with no tokenizer.json, where the pipeline follows from the kind of vocabulary file and from the class."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import attrs
import msgspec

from lexigraft import Registry, Tokenizer
from lexigraft.plugin import MissingFileError, limits, warn
from lexigraft_formats.lines import read_lines
from lexigraft_formats.pretrained.classes import is_known
from lexigraft_formats.pretrained.config import MODEL_FILES, Config, read_object
from lexigraft_formats.sentencepiece.format import read_proto
from lexigraft_formats.sentencepiece.reading import to_tokenizer
from lexigraft_formats.sentencepiece.schema import ModelProto, Piece, PieceType
from lexigraft_formats.templates import framed, with_template
from lexigraft_formats.tiktoken import Tiktoken, holds_ranks
from lexigraft_formats.vocab_json import VocabJson
from lexigraft_formats.vocab_txt import VocabTxt


def read_vocabulary(folder: Path, shown: str, config: Config, registry: Registry) -> Tokenizer:
    """The tokenizer of a folder's vocabulary file, before any token from its config."""
    model_file = next((folder / name for name in MODEL_FILES if (folder / name).is_file()), None)
    if (folder / "vocab.json").is_file() and (folder / "merges.txt").is_file():
        tokenizer = _read_merges(folder, config, registry)
    elif model_file and holds_ranks(model_file):
        tokenizer = Tiktoken().read(model_file, registry)
    elif model_file:
        tokenizer = to_tokenizer(_renumbered(read_proto(model_file), config), model_file, registry)
    elif (folder / "vocab.txt").is_file():
        unk = config.roles().get("unk")
        tokenizer = VocabTxt(
            lowercase=config.get("do_lower_case", bool, True if config.tokenizer_class.roles else None),
            strip_accents=config.get("strip_accents", bool),
            handle_chinese_chars=config.get("tokenize_chinese_chars", bool, True),
            unk_token=unk.content if unk else None,
            special_tokens=_special_among(read_lines(folder / "vocab.txt"), config),
            blank_lines="count",
        ).read(folder / "vocab.txt", registry)
    else:
        raise MissingFileError(
            f"{shown}: it has no tokenizer.json, vocab.txt, vocab.json with merges.txt, or SentencePiece model"
        )
    if not is_known(config.tokenizer_class):
        warn(
            f"{shown}: it has no tokenizer.json, and what its class {config.tokenizer_class.name} does in code is not "
            "known here, so ids may differ from those of transformers"
        )
    return tokenizer


def with_class_templates(tokenizer: Tokenizer, config: Config) -> Tokenizer:
    """A tokenizer that puts the tokens around its inputs that its class would."""
    known = config.tokenizer_class
    if known.templates:
        return with_template(tokenizer, config.path, *known.templates)
    bos, eos = config.get("add_bos_token", bool, known.add_bos_token), config.get("add_eos_token", bool, False)
    return framed(tokenizer, config.path, bos, eos)


def _read_merges(folder: Path, config: Config, registry: Registry) -> Tokenizer:
    pattern = config.tokenizer_class.pattern
    prefix = pattern == "gpt2" and config.get("add_prefix_space", bool, False)
    special = _special_among(read_object(folder / "vocab.json"), config)
    tokenizer = VocabJson(pattern=pattern, add_prefix_space=prefix, special_tokens=special).read(folder, registry)
    if config.tokenizer_class.name.startswith("Qwen"):
        return tokenizer.replace(normalizer=registry.get("normalizer", "NFC")())
    return tokenizer


def _special_among(tokens: Iterable[str], config: Config) -> list[str] | None:
    """The special tokens that a vocabulary has; None, to go by convention, if the folder names none."""
    names = config.special_names()
    return sorted(names.intersection(tokens)) if names else None


def _renumbered(proto: ModelProto, config: Config) -> ModelProto:
    """The pieces in the order in which the class numbers them."""

    def control(*texts: str) -> list[Piece]:
        present = {piece.text for piece in proto.pieces[3:]}
        return [Piece(text, type=PieceType.CONTROL) for text in texts if text not in present]

    pieces = proto.pieces
    if config.tokenizer_class.name == "T5Tokenizer":
        count = config.get("extra_ids", Annotated[int, msgspec.Meta(ge=0, le=limits.MAX_ID)], 100)
        pieces = pieces + control(*(f"<extra_id_{number}>" for number in reversed(range(count))))
    elif config.tokenizer_class.name == "XLMRobertaTokenizer":
        pieces = [*control("<s>", "<pad>", "</s>"), *pieces[:1], *pieces[3:], *control("<mask>")]
    return attrs.evolve(proto, pieces=pieces)
