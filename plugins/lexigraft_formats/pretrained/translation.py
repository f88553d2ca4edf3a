"""The classes of Marian and M2M100, in which a SentencePiece model cuts the text and vocab.json numbers the pieces."""

import re
import warnings
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Final

import attrs
import msgspec

from lexigraft import AddedToken, FileError, InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import limits, listed, quoted, warn
from lexigraft_formats.documents import placeholder
from lexigraft_formats.exporting import Export
from lexigraft_formats.sentencepiece.format import read_proto
from lexigraft_formats.sentencepiece.reading import to_tokenizer
from lexigraft_formats.sentencepiece.schema import MODEL_TYPES, ModelProto, PieceProto, PieceType
from lexigraft_formats.sentencepiece.writing import to_proto
from lexigraft_formats.templates import with_template
from lexigraft_formats.vocab_json import read_ids

_UNKNOWN_PENALTY: Final = 10.0
_LANGUAGES: Final = {
    "m2m100": "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr "
    "ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or pa pl ps "
    "pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu",
    "wmt21": "en ha is ja cs ru zh de",
}
"""In the order in which M2M100's class numbers them, after the last id of vocab.json."""


@attrs.frozen(kw_only=True)
class Marian:
    """The tokenizer for the source language. It has every id of vocab.json, so it decodes both languages."""

    eos_token: str = "</s>"
    unk_token: str = "<unk>"
    pad_token: str = "<pad>"
    separate_vocabs: bool = False

    @property
    def other_files(self) -> list[str]:
        return ["target.spm", *["target_vocab.json"] * self.separate_vocabs]

    def read(self, folder: Path, registry: Registry) -> Tokenizer:
        source = folder / "source.spm"
        proto = read_proto(source)
        if MODEL_TYPES.get(proto.trainer.model_type) != "Unigram":
            raise FileError(f"{source}: only a Marian folder with a Unigram model can be read")
        if self.separate_vocabs:
            warn(f"{folder}: the target language has a vocabulary of its own, whose ids this tokenizer cannot decode")
        roles = {"eos": self.eos_token, "unk": self.unk_token, "pad": self.pad_token}
        tokenizer = _numbered(proto, source, roles, registry)
        codes = [token for token in tokenizer.get_vocab() if re.fullmatch(">>.+<<", token)]
        tokenizer = tokenizer.with_tokens([AddedToken(code, normalized=False) for code in codes])
        return with_template(tokenizer, source, "A eos", "A B eos")

    def write(self, tokenizer: Tokenizer, folder: Path) -> None:
        _write(tokenizer, folder / "source.spm", tokenizer.id_limit)


@attrs.frozen(kw_only=True)
class M2M100:
    bos_token: str = "<s>"
    eos_token: str = "</s>"
    sep_token: str = "</s>"
    unk_token: str = "<unk>"
    pad_token: str = "<pad>"
    src_lang: str = "en"
    language_codes: str = "m2m100"

    @property
    def _languages(self) -> list[str]:
        if self.language_codes not in _LANGUAGES:
            raise InvalidValueError(f"language_codes is {quoted(self.language_codes)}, and not {listed(_LANGUAGES)}")
        return [f"__{code}__" for code in _LANGUAGES[self.language_codes].split()]

    def read(self, folder: Path, registry: Registry) -> Tokenizer:
        source = folder / "sentencepiece.bpe.model"
        roles = {role: getattr(self, f"{role}_token") for role in ("bos", "eos", "sep", "unk", "pad")}
        tokenizer = _numbered(read_proto(source), source, roles, registry)
        tokenizer = tokenizer.with_tokens([AddedToken(token, special=True) for token in self._languages])
        return with_template(tokenizer, source, f"=__{self.src_lang}__ A eos", f"=__{self.src_lang}__ A B eos")

    def write(self, tokenizer: Tokenizer, folder: Path) -> None:
        if (first := tokenizer.token_to_id(self._languages[0])) is None:
            raise InvalidValueError(f"it needs the token {quoted(self._languages[0])}")
        _write(tokenizer, folder / "sentencepiece.bpe.model", first)


def _numbered(proto: ModelProto, source: Path, roles: Mapping[str, str], registry: Registry) -> Tokenizer:
    """The tokenizer of a SentencePiece model, with the tokens and the ids of the vocab.json beside it."""
    ids = read_ids(path := source.with_name("vocab.json"))
    tokens = {token_id: token for token, token_id in ids.items()}
    if len(tokens) < len(ids) or not all(0 <= token_id <= limits.MAX_ID for token_id in tokens):
        raise FileError(f"{path}: its ids must differ, and lie between 0 and {limits.MAX_ID}")
    normal = [piece for piece in proto.pieces if piece.type == PieceType.NORMAL]
    if absent := [piece.text for piece in normal if piece.text not in ids]:
        warn(f"{source}: vocab.json lacks {listed(absent)}; transformers takes them for unknown, lexigraft splits them")
    piece = _piece_maker(proto, roles.values(), roles["unk"])
    pieces = [piece(tokens.get(token_id) or placeholder(token_id)) for token_id in range(max(tokens, default=-1) + 1)]
    tokenizer = to_tokenizer(attrs.evolve(proto, pieces=pieces), source, registry)
    return tokenizer.with_roles(**{role: token for role, token in roles.items() if token in ids})


def _piece_maker(proto: ModelProto, special: Collection[str], unknown: str) -> Callable[[str], PieceProto]:
    """A token that the model lacks must displace no other.

    In Unigram it scores as its text would if it were unknown. In BPE a merge could build it, so it is set apart.
    """
    own = {piece.text: piece for piece in proto.pieces if piece.type != PieceType.UNKNOWN}
    lowest = min((piece.score for piece in proto.pieces if piece.type == PieceType.NORMAL), default=0.0)
    is_bpe = MODEL_TYPES.get(proto.trainer.model_type) == "BPE"

    def piece(text: str) -> PieceProto:
        if text in special or (is_bpe and text not in own and len(text) > 1):
            return PieceProto(text, type=PieceType.UNKNOWN if text == unknown else PieceType.CONTROL)
        return own.get(text) or PieceProto(text, (lowest - _UNKNOWN_PENALTY) * len(text))

    return piece


def _write(tokenizer: Tokenizer, model_file: Path, id_limit: int) -> None:
    """Write the model, and vocab.json with the ids below a limit. The class matches added tokens by itself."""
    matched = [AddedToken(token.content, special=True) for token in tokenizer.added_tokens.values()]
    with warnings.catch_warnings(action="ignore"):  # they are about the model's own ids, which are not used
        proto = to_proto(tokenizer.with_tokens(matched), model_file.name, lossy=False)
    model_file.write_bytes(proto.serialize())
    tokens = Export(tokenizer, "vocab.json", "vocab.json").tokens_in_order()[:id_limit]
    ids = {token or placeholder(at): at for at, token in enumerate(tokens)}
    model_file.with_name("vocab.json").write_bytes(msgspec.json.format(msgspec.json.encode(ids)) + b"\n")
