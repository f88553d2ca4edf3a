"""From a SentencePiece model to a tokenizer with its ids."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from os import PathLike

from lexigraft import FileError, Registry, Tokenizer
from lexigraft.plugin import limits, listed, warn
from lexigraft_formats.documents import Json, assemble, sequence
from lexigraft_formats.merges import merges_of_scores
from lexigraft_formats.sentencepiece.pipeline import SPACE, decoder_steps, normalizer_steps, pre_tokenizer_steps
from lexigraft_formats.sentencepiece.rewrites import MAX_REWRITES, Rewrites, rewrites_of
from lexigraft_formats.sentencepiece.schema import MODEL_TYPES, ROLES, ModelProto, PieceProto, PieceType
from lexigraft_formats.sentencepiece.ties import ties_that_matter

BYTE_PIECES = frozenset(f"<0x{byte:02X}>" for byte in range(256))


def to_tokenizer(
    proto: ModelProto, source: str | PathLike[str], registry: Registry, single_precision: bool = True
) -> Tokenizer:
    """Build the tokenizer of a model. It adds no token around the text, as SentencePiece by default does not."""
    if fault := _fault(proto):
        raise FileError(f"{source}: {fault}")
    symbols = _texts(proto, PieceType.USER_DEFINED)
    rewrites = rewrites_of(proto.normalizer, symbols)
    for difference in _differences(proto, symbols, rewrites):
        warn(f"{source}: {difference}")
    is_bpe = MODEL_TYPES[proto.trainer.model_type] != "Unigram"
    # The cuts only save time, so they are made only where neither a piece nor a run of unknown text crosses them.
    found = [*_texts(proto, PieceType.NORMAL), *symbols]
    at_spaces = not is_bpe and SPACE in found and not any(SPACE in text[1:] for text in found)
    as_suffix = proto.trainer.treat_whitespace_as_suffix
    in_byte_names = proto.trainer.byte_fallback and (not is_bpe or _takes_whole_words(proto))
    if in_byte_names and (crossing := [text for text in found if crosses_byte_names(text)]):
        warn(f'{source}: because of the pieces {listed(crossing)}, text such as "<0x41>" may be taken for a byte')
        in_byte_names = False
    fixed = (PieceType.CONTROL, PieceType.UNKNOWN)
    special = {piece.text: at for at, piece in enumerate(proto.pieces) if piece.type in fixed}
    tokenizer = assemble(
        source,
        registry,
        special,
        normalizer=sequence("normalizers", normalizer_steps(proto.normalizer, rewrites.ordered, as_suffix)),
        pre_tokenizer=sequence(
            "pretokenizers", pre_tokenizer_steps(symbols if is_bpe else (), at_spaces, in_byte_names)
        ),
        model=_bpe(proto, source) if is_bpe else _unigram(proto, single_precision),
        decoder=sequence("decoders", decoder_steps(proto.normalizer, proto.trainer.byte_fallback, as_suffix)),
    )
    roles = {role: token for role in ROLES if (token := getattr(proto.trainer, f"{role}_piece")) in special}
    return tokenizer.with_roles(**roles | {"unk": _texts(proto, PieceType.UNKNOWN)[0]})


def _texts(proto: ModelProto, kind: PieceType) -> list[str]:
    return [piece.text for piece in proto.pieces if piece.type == kind]


def _fault(proto: ModelProto) -> str | None:
    kind = MODEL_TYPES.get(proto.trainer.model_type, proto.trainer.model_type)
    if kind not in ("BPE", "Unigram", "char"):
        return f"its model_type is {kind}, and only BPE, Unigram and character models can be read"
    if not proto.normalizer.escape_whitespaces:
        return "a model without escape_whitespaces cannot be read"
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


def _differences(proto: ModelProto, symbols: Sequence[str], rewrites: Rewrites) -> Iterator[str]:
    """Describe what a model does that a tokenizer.json cannot."""
    if proto.denormalizer.precompiled_charsmap:
        yield "its denormalization rules are left out, so decoded text may differ"
    if rewrites.entangled:
        yield f"ids may differ from SentencePiece's where {listed(rewrites.entangled)} overlap in a text"
    if rewrites.left_out:
        yield (
            f"only {MAX_REWRITES} normalization rules and user-defined symbols can be matched as SentencePiece does, "
            f"so ids may differ for text with {listed(rewrites.left_out)}"
        )
    if proto.normalizer.remove_extra_whitespaces and (spaced := [symbol for symbol in symbols if "  " in symbol]):
        yield f"runs of spaces are shortened even inside the user-defined symbols {listed(spaced)}, so ids may differ"


def crosses_byte_names(piece: str) -> bool:
    """Whether a piece could match across the cut that is made in text such as "<0x41>"."""
    return "<0x" in piece or piece.endswith("<0")


def symbol_score(symbol: str) -> float:
    """Return the score with which a user-defined symbol competes in Unigram, whatever score the file gives it."""
    return (len(symbol.encode()) - 1) / 10


def _unigram(proto: ModelProto, single_precision: bool) -> Json:
    lowest = min((piece.score for piece in proto.pieces if piece.type == PieceType.NORMAL), default=0.0)

    def score(piece: PieceProto) -> float:
        if piece.type == PieceType.USER_DEFINED:
            return symbol_score(piece.text)
        # SentencePiece never finds a byte piece in text. A cut sees to that, so any score will do.
        return lowest if piece.type == PieceType.BYTE else max(piece.score, lowest)

    return {
        "type": "Unigram",
        "unk_id": [piece.type for piece in proto.pieces].index(PieceType.UNKNOWN),
        "vocab": [(piece.text, score(piece)) for piece in proto.pieces],
        "byte_fallback": proto.trainer.byte_fallback,
        "single_precision": single_precision,
    }


def _takes_whole_words(proto: ModelProto) -> bool:
    """Whether BPE needs `ignore_merges`, which is the only way to produce a symbol that no merge builds."""
    return any(len(symbol) > 1 for symbol in _texts(proto, PieceType.USER_DEFINED))


def _bpe(proto: ModelProto, source: str | PathLike[str]) -> Json:
    """Build a BPE model. A character model is one without merges."""
    vocab = {piece.text: at for at, piece in enumerate(proto.pieces)}
    scores = {piece.text: piece.score for piece in proto.pieces if piece.type == PieceType.NORMAL}
    merges = merges_of_scores(scores) if MODEL_TYPES[proto.trainer.model_type] == "BPE" else []
    if orphans := [left + right for left, right in merges if left not in vocab or right not in vocab]:
        warn(f"{source}: {listed(orphans)} have a character that is not a piece, so only SentencePiece produces them")
    merges = [(left, right) for left, right in merges if left in vocab and right in vocab]
    built = {*orphans, *(left + right for left, right in merges)}
    if _takes_whole_words(proto) and (stray := [text for text in scores if len(text) > 1 and text not in built]):
        warn(
            f"{source}: no merge builds {listed(stray)}, so SentencePiece never produces them; "
            "lexigraft does where one is a whole text, or all that stands between user-defined symbols"
        )
    return {
        "type": "BPE",
        "unk_token": _texts(proto, PieceType.UNKNOWN)[0],
        "fuse_unk": True,
        "byte_fallback": proto.trainer.byte_fallback,
        "ignore_merges": _takes_whole_words(proto),
        "vocab": vocab,
        "merges": merges,
        "tied_merges": ties_that_matter(merges, scores),
    }
