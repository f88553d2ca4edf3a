"""From a tokenizer to a SentencePiece model with its ids."""

from collections.abc import Mapping, Sequence
from os import PathLike

import attrs

from lexigraft import Tokenizer
from lexigraft.plugin import listed, quoted
from lexigraft_formats.documents import Json, placeholder, steps_of
from lexigraft_formats.exporting import Export, matching_rules
from lexigraft_formats.merges import building_ranks, first_conflict, merge_ranks, merges_of_scores
from lexigraft_formats.sentencepiece.pipeline import SPACE, Recognized
from lexigraft_formats.sentencepiece.reading import BYTE_PIECES, crosses_byte_names, symbol_score, to_tokenizer
from lexigraft_formats.sentencepiece.rules import Rules
from lexigraft_formats.sentencepiece.schema import MODEL_TYPES, ROLES, ModelProto, PieceProto, PieceType, TrainerSpec

_NAME = "SentencePiece"
_LARGEST_FLOAT = 3.4e38
# SentencePiece has two flags for what a pipeline does to spaces, so these show whether the flags say it all.
_PROBES = {
    "spaces between words": "a  a ",
    "line ends": "a\na",
    "tabs": "a\ta",
    "a space at the start of a text": " a",
    "a run of unknown characters": "a\U00020000\U00020001",
    "unknown characters around a space": "\U00020000 \U00020001",
    "a CRLF line end": "a\r\na",
}


def to_proto(tokenizer: Tokenizer, target: str | PathLike[str], lossy: bool) -> ModelProto:
    export = Export(tokenizer, target, _NAME)
    model = export.model(["BPE", "Unigram"])
    if tokenizer.respelling is not None:
        raise export.refusal("a byte-level model")
    export.check_plain_merges(model)
    pipeline = Recognized(steps_of(tokenizer, "normalizer"), steps_of(tokenizer, "pre_tokenizer"))
    if not pipeline.writes_spaces:
        raise export.refusal(f"a pipeline that does not write spaces as {SPACE}")
    types = _piece_types(export, model, pipeline)
    normal = [text for text, kind in types.items() if kind == PieceType.NORMAL]

    losses = list(pipeline.losses)
    ordinary = [token.content for token in tokenizer.added_tokens.values() if not token.special]
    if ordinary and pipeline.spec.add_dummy_prefix:
        losses.append(f"the {SPACE} that follows the added tokens {listed(ordinary)}")
    elif ordinary and pipeline.spec.remove_extra_whitespaces:
        losses.append(f"the trimming of spaces around the added tokens {listed(ordinary)}")
    losses += matching_rules(token for token in tokenizer.added_tokens.values() if not token.special)
    if gone := sorted(pipeline.symbols - types.keys()):
        losses.append(f"the special treatment of {listed(gone)}, which are not in the vocabulary")
    if pipeline.cuts_at_spaces and (crossing := [text for text in normal if SPACE in text[1:]]):
        losses.append(f"the cuts before {SPACE}, which keep {listed(crossing)} from being produced")
    if pipeline.cuts_byte_names and (crossing := [text for text in normal if crosses_byte_names(text)]):
        losses.append(f'the cut in text such as "<0x41>", which keeps {listed(crossing)} from being produced there')
    if model["type"] == "BPE":
        scores = _merge_scores(model, normal, pipeline, losses)
    else:
        scores = {text: max(-_LARGEST_FLOAT, min(float(score), _LARGEST_FLOAT)) for text, score in model["vocab"]}
    pieces = [PieceProto(text, scores[text] if kind == PieceType.NORMAL else 0.0, kind) for text, kind in types.items()]
    trainer = attrs.evolve(_trainer_spec(tokenizer, model, types), treat_whitespace_as_suffix=pipeline.as_suffix)
    proto = ModelProto(pieces, trainer, pipeline.spec)

    ours, theirs = tokenizer.replace(truncation=None, padding=None), to_tokenizer(proto, target, tokenizer.registry)
    losses += [f"this pipeline's treatment of {what}" for what in _differences(ours, theirs, _PROBES)]
    export.report_losses(losses, lossy)
    return proto


def _piece_types(export: Export, model: Json, pipeline: Recognized) -> dict[str, PieceType]:
    """Return every piece, in order of id."""
    tokens, added = export.tokens_in_order(), export.tokenizer.added_tokens
    unk = model.get("unk_token") if model.get("unk_id") is None else tokens[model["unk_id"]]
    if unk is None or unk not in tokens:
        raise export.refusal("a model that has no unknown token")
    if broken := [token for token in tokens if token is not None and (not token or "\0" in token)]:
        raise export.refusal(f"the tokens {listed(broken)}")
    byte_pieces = BYTE_PIECES if model.get("byte_fallback") else frozenset()
    if missing := sorted(byte_pieces.difference(tokens)):
        raise export.refusal(f"byte_fallback without the tokens {listed(missing)}")

    symbols = pipeline.symbols
    if model["type"] == "Unigram":  # there a symbol shows only by its score, unless the rules would have changed it
        rules = Rules(pipeline.spec.precompiled_charsmap)
        scored = [text for text, score in model["vocab"] if score >= 0 and abs(score - symbol_score(text)) < 1e-6]
        symbols = symbols.union(text for text in scored if rules.apply(text) == text)

    def type_of(token_id: int, token: str | None) -> PieceType:
        if token == unk:
            return PieceType.UNKNOWN
        if token in byte_pieces:
            return PieceType.BYTE
        if token is None or (token_id in added and added[token_id].special):
            return PieceType.CONTROL
        return PieceType.USER_DEFINED if token_id in added or token in symbols else PieceType.NORMAL

    return {token or placeholder(at): type_of(at, token) for at, token in enumerate(tokens)}


def _merge_scores(model: Json, normal: Sequence[str], pipeline: Recognized, losses: list[str]) -> dict[str, float]:
    """Find scores under which SentencePiece merges as the model does. If there are none, append a loss."""
    ranks = merge_ranks(model)
    built = building_ranks(normal, ranks)
    last = len(model["merges"])
    scores = {text: float(-built.get(text, last + at)) for at, text in enumerate(normal)}
    # A merge of a character that is no piece is warned of when the model is read back.
    implied = [(left, right) for left, right in merges_of_scores(scores) if left in scores and right in scores]
    if conflict := first_conflict(implied, ranks):
        losses.append(f"the merges around {quoted(conflict)}, which SentencePiece would build in its own way")
    # In a model from SentencePiece the option is there for the symbols, and reading it back warns of the rest.
    is_for_symbols = any(len(symbol) > 1 for symbol in pipeline.symbols) and not pipeline.cuts_at_spaces
    if (
        model.get("ignore_merges")
        and not is_for_symbols
        and (stray := [text for text in normal if len(text) > 1 and text not in built])
    ):
        losses.append(f"ignore_merges, without which {listed(stray)} are never produced")
    return scores


def _trainer_spec(tokenizer: Tokenizer, model: Json, types: Mapping[str, PieceType]) -> TrainerSpec:
    roles = {role: token for role, token in tokenizer.roles.items() if types.get(token) == PieceType.CONTROL}
    roles["unk"] = next(text for text, kind in types.items() if kind == PieceType.UNKNOWN)
    fields: Json = {f"{role}_id": tokenizer.token_to_id(roles[role]) if role in roles else -1 for role in ROLES}
    fields |= {f"{role}_piece": roles[role] for role in ROLES if role in roles}
    return TrainerSpec(
        model_type=next(number for number, name in MODEL_TYPES.items() if name == model["type"]),
        vocab_size=len(types),
        byte_fallback=bool(model.get("byte_fallback")),
        **fields,
    )


def _differences(ours: Tokenizer, theirs: Tokenizer, texts: Mapping[str, str]) -> list[str]:
    def ids(tokenizer: Tokenizer, text: str) -> list[int]:
        return list(tokenizer.encode(text, add_special_tokens=False).ids)

    return [what for what, text in texts.items() if ids(ours, text) != ids(theirs, text)]
