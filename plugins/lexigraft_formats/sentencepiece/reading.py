"""From a SentencePiece model to a tokenizer with its ids."""

import math
from collections import Counter

from lexigraft import FileError, Registry, Tokenizer
from lexigraft.plugin import StrPath, limits, listed, warn
from lexigraft_formats.documents import Json, assemble, sequence
from lexigraft_formats.merges import merges_of_ranking
from lexigraft_formats.sentencepiece.pipeline import SPACE, decoder_steps, normalizer_steps, pre_tokenizer_steps
from lexigraft_formats.sentencepiece.schema import MODEL_TYPES, ROLES, ModelProto, Piece, PieceType

BYTE_PIECES = frozenset(f"<0x{byte:02X}>" for byte in range(256))


def to_tokenizer(proto: ModelProto, source: StrPath, registry: Registry) -> Tokenizer:
    """It adds no token around the text, as SentencePiece by default does not."""
    if fault := _fault(proto):
        raise FileError(f"{source}: {fault}")
    if proto.denormalizer.precompiled_charsmap:
        warn(f"{source}: its denormalization rules are left out, so decoded text may differ")
    symbols = _texts(proto, PieceType.USER_DEFINED)
    is_bpe = MODEL_TYPES[proto.trainer.model_type] == "BPE"
    # The cuts only save time, so they are made only where no piece crosses them.
    at_spaces = not is_bpe and not any(SPACE in piece.text[1:] for piece in proto.pieces)
    fixed = (PieceType.CONTROL, PieceType.UNKNOWN)
    special = {piece.text: at for at, piece in enumerate(proto.pieces) if piece.type in fixed}
    tokenizer = assemble(
        source,
        registry,
        special,
        normalizer=sequence("normalizers", normalizer_steps(proto.normalizer)),
        pre_tokenizer=sequence("pretokenizers", pre_tokenizer_steps(symbols, at_spaces)),
        model=_bpe(proto, source) if is_bpe else _unigram(proto),
        decoder=sequence("decoders", decoder_steps(proto.normalizer, proto.trainer.byte_fallback)),
    )
    roles = {role: token for role in ROLES if (token := getattr(proto.trainer, f"{role}_piece")) in special}
    return tokenizer.with_roles(**roles | {"unk": _texts(proto, PieceType.UNKNOWN)[0]})


def _texts(proto: ModelProto, kind: PieceType) -> list[str]:
    return [piece.text for piece in proto.pieces if piece.type == kind]


def _fault(proto: ModelProto) -> str | None:
    kind = MODEL_TYPES.get(proto.trainer.model_type, proto.trainer.model_type)
    if kind not in ("BPE", "Unigram"):
        return f"its model_type is {kind}, and only BPE and Unigram can be read"
    if proto.trainer.treat_whitespace_as_suffix or not proto.normalizer.escape_whitespaces:
        return "a model with treat_whitespace_as_suffix, or without escape_whitespaces, cannot be read"
    for at, piece in enumerate(proto.pieces):
        if not 0 < len(piece.text) <= limits.MAX_TOKEN_BYTES:
            return f"piece {at} is empty, or longer than the limit of {limits.MAX_TOKEN_BYTES} bytes"
        if not math.isfinite(piece.score) or not PieceType.NORMAL <= piece.type <= PieceType.BYTE:
            return f"piece {at} has the score {piece.score} and the type {piece.type}, which is not valid"
    if repeated := [text for text, count in Counter(piece.text for piece in proto.pieces).items() if count > 1]:
        return f"the pieces {listed(repeated)} are there more than once"
    if unused := _texts(proto, PieceType.UNUSED):
        return f"the pieces {listed(unused)} have the type UNUSED, which cannot be read"
    if (count := len(_texts(proto, PieceType.UNKNOWN))) != 1:
        return f"it has {count} unknown pieces, and must have one"
    if set(_texts(proto, PieceType.BYTE)) != (BYTE_PIECES if proto.trainer.byte_fallback else set()):
        return "it must have all 256 byte pieces if it has byte_fallback, and otherwise none"
    return None


def _unigram(proto: ModelProto) -> Json:
    lowest = min((piece.score for piece in proto.pieces if piece.type == PieceType.NORMAL), default=0.0)

    def score(piece: Piece) -> float:
        # SentencePiece never finds a byte piece in text. Here the nearest is to make it as unlikely as can be.
        return lowest if piece.type == PieceType.BYTE else piece.score

    return {
        "type": "Unigram",
        "unk_id": [piece.type for piece in proto.pieces].index(PieceType.UNKNOWN),
        "vocab": [(piece.text, score(piece)) for piece in proto.pieces],
        "byte_fallback": proto.trainer.byte_fallback,
    }


def _bpe(proto: ModelProto, source: StrPath) -> Json:
    vocab = {piece.text: at for at, piece in enumerate(proto.pieces)}
    # Among equal scores SentencePiece takes the leftmost pair, so it grows a run of spaces before it starts another.
    normal = [piece for piece in proto.pieces if piece.type == PieceType.NORMAL]
    normal.sort(key=lambda piece: (-piece.score, -len(piece.text)))
    merges = merges_of_ranking([piece.text for piece in normal])
    if orphans := [left + right for left, right in merges if left not in vocab or right not in vocab]:
        warn(f"{source}: {listed(orphans)} have a character that is not a piece, and will not be produced")
    return {
        "type": "BPE",
        "unk_token": _texts(proto, PieceType.UNKNOWN)[0],
        "fuse_unk": True,
        "byte_fallback": proto.trainer.byte_fallback,
        "ignore_merges": any(len(symbol) > 1 for symbol in _texts(proto, PieceType.USER_DEFINED)),
        "vocab": vocab,
        "merges": [(left, right) for left, right in merges if left in vocab and right in vocab],
    }
