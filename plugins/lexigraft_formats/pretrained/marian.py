"""Marian's folders, in which source.spm cuts the text and vocab.json numbers the pieces of both languages."""

import re
from pathlib import Path

import attrs

from lexigraft import AddedToken, FileError, Registry, Tokenizer
from lexigraft.plugin import limits, listed, warn
from lexigraft_formats.documents import placeholder
from lexigraft_formats.pretrained.config import Config
from lexigraft_formats.sentencepiece.format import read_proto
from lexigraft_formats.sentencepiece.reading import to_tokenizer
from lexigraft_formats.sentencepiece.schema import MODEL_TYPES, Piece, PieceType
from lexigraft_formats.templates import with_template
from lexigraft_formats.vocab_json import read_ids

_ROLES = {"eos": "</s>", "unk": "<unk>", "pad": "<pad>"}
_UNKNOWN_PENALTY = 10.0


def read_marian(folder: Path, config: Config, registry: Registry) -> Tokenizer:
    """Build the tokenizer for the source language. It has every id of vocab.json, so it decodes both languages."""
    source, ids = folder / "source.spm", read_ids(folder / "vocab.json")
    proto, tokens = read_proto(source), {token_id: token for token, token_id in ids.items()}
    if MODEL_TYPES.get(proto.trainer.model_type) != "Unigram":
        raise FileError(f"{source}: only a Marian folder with a Unigram model can be read")
    if len(tokens) < len(ids) or not all(0 <= token_id <= limits.MAX_ID for token_id in tokens):
        raise FileError(f"{folder / 'vocab.json'}: its ids must differ, and lie between 0 and {limits.MAX_ID}")
    own = {piece.text: piece for piece in proto.pieces}
    normal = [piece for piece in proto.pieces if piece.type == PieceType.NORMAL]
    if absent := [piece.text for piece in normal if piece.text not in ids]:
        warn(
            f"{source}: vocab.json lacks {listed(absent)}; Marian gives the unknown token for them, and we other pieces"
        )
    if config.get("separate_vocabs", bool, False):
        warn(f"{folder}: the target language has a vocabulary of its own, whose ids this tokenizer cannot decode")
    roles = {role: config.role_token(role) or token for role, token in _ROLES.items()}
    # A piece of the target language scores as its text would if it were unknown, so it never displaces another.
    unknown_score = min((piece.score for piece in normal), default=0.0) - _UNKNOWN_PENALTY

    def piece(token_id: int) -> Piece:
        text = tokens.get(token_id) or placeholder(token_id)
        if text in roles.values():
            return Piece(text, type=PieceType.UNKNOWN if text == roles["unk"] else PieceType.CONTROL)
        return own.get(text) or Piece(text, unknown_score * len(text))

    pieces = [piece(token_id) for token_id in range(max(tokens, default=-1) + 1)]
    tokenizer = to_tokenizer(attrs.evolve(proto, pieces=pieces), source, registry)
    codes = [AddedToken(token, normalized=False) for token in ids if re.fullmatch(">>.+<<", token)]
    tokenizer = tokenizer.with_tokens(codes).with_roles(
        **{role: token for role, token in roles.items() if token in ids}
    )
    return with_template(tokenizer, source, "A eos", "A B eos")
