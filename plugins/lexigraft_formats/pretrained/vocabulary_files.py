"""Folders with no tokenizer.json, where the pipeline follows from the kind of vocabulary file and from the class."""

from collections.abc import Iterable
from pathlib import Path

import attrs

from lexigraft import AddedToken, MissingFileError, Registry, Tokenizer
from lexigraft.plugin import abilities, listed, warn
from lexigraft_formats.documents import assemble
from lexigraft_formats.lines import read_lines
from lexigraft_formats.pretrained.class_pipeline import (
    TIES_DIFFERENCE,
    ClassPipeline,
    lacks_tokens,
    writes_spaces_otherwise,
)
from lexigraft_formats.pretrained.config import MODEL_FILES, TOKEN_GROUPS, Config
from lexigraft_formats.sentencepiece.format import read_proto
from lexigraft_formats.sentencepiece.reading import to_tokenizer
from lexigraft_formats.sentencepiece.schema import MODEL_TYPES, ModelProto, PieceProto, PieceType
from lexigraft_formats.tekken import Tekken
from lexigraft_formats.templates import framed, with_template
from lexigraft_formats.tiktoken import Tiktoken, holds_ranks
from lexigraft_formats.vocab_json import VocabJson, read_ids, read_merges
from lexigraft_formats.vocab_txt import VocabTxt

_LIKE_FAIRSEQ = ("XLMRobertaTokenizer", "LayoutXLMTokenizer", "MBartTokenizer", "MBart50Tokenizer", "NllbTokenizer")
_RENUMBERED_HERE = ("T5Tokenizer", "CamembertTokenizer", "SeamlessM4TTokenizer", *_LIKE_FAIRSEQ)
# These did so while they ran on SentencePiece itself, up to transformers 4.
_ADDED_BOS_BY_DEFAULT = ("LlamaTokenizer", "GemmaTokenizer")


def read_vocabulary(
    folder: Path, shown: str, config: Config, registry: Registry, pipeline: str | None
) -> tuple[Tokenizer, list[str]]:
    """Read a folder's vocabulary file, before any token from its config. Also return how its class would differ."""
    known, differences = config.tokenizer_class, list[str]()
    model_file = next((folder / name for name in MODEL_FILES if (folder / name).is_file()), None)
    is_understood = known.known
    if (folder / "tekken.json").is_file():
        return Tekken(add_bos=config.get("add_bos_token", bool, True)).read(folder / "tekken.json", registry), []
    if (folder / "vocab.json").is_file() and (folder / "merges.txt").is_file():
        tokenizer = _read_merges(folder, config, registry)
    elif model_file and holds_ranks(model_file):
        tokenizer = Tiktoken().read(model_file, registry)
    elif model_file:
        tokenizer, differences = _read_model(model_file, config, registry, pipeline)
        is_understood &= bool(known.model) or not known.is_specific
        is_understood &= not known.renumbers or known.name in _RENUMBERED_HERE
        is_understood &= known.name != "RemBertTokenizer"  # from a lone model it drops its own template
    elif (folder / "vocab.txt").is_file():
        tokenizer = _read_words(folder / "vocab.txt", config, registry)
    else:
        raise MissingFileError(
            f"{shown}: it has no tokenizer.json, tekken.json, vocab.txt, vocab.json with merges.txt, "
            "or SentencePiece model"
        )
    if not is_understood:
        warn(
            f"{shown}: it has no tokenizer.json, and what its class {known.name} does in code is not "
            "known here, so ids may differ from those of transformers"
        )
    return tokenizer, differences


def with_listed_tokens(folder: Path, config: Config) -> Config:
    """Beside a lone SentencePiece model, NLLB's class has only those languages that the config lists."""
    is_listed = any(config.values.get(key) is not None for key in TOKEN_GROUPS[:2])
    if config.tokenizer_class.name != "NllbTokenizer" or is_listed or not (folder / MODEL_FILES[2]).is_file():
        return config
    return attrs.evolve(config, values=config.values | {"extra_special_tokens": []})


def with_class_templates(tokenizer: Tokenizer, config: Config, follows_class: bool) -> Tokenizer:
    """Put the tokens around a tokenizer's inputs that its class would."""
    known = config.tokenizer_class
    templates = ClassPipeline.of(tokenizer, config).templates() or known.fallback_template
    is_stated = "add_bos_token" in config.values or "add_eos_token" in config.values
    if templates and (missing := lacks_tokens(tokenizer, templates)):
        warn(f"{config.path}: the class {known.name} puts {listed(missing)} around the text, but they are no tokens")
        return tokenizer
    if templates and not (known.frames and is_stated):
        return with_template(tokenizer, config.path, *templates)
    usual = templates[0] == "bos A" if templates else not follows_class and known.name in _ADDED_BOS_BY_DEFAULT
    bos, eos = config.get("add_bos_token", bool, usual), config.get("add_eos_token", bool, False)
    return framed(tokenizer, config.path, bos, eos)


def _read_words(path: Path, config: Config, registry: Registry) -> Tokenizer:
    known = config.tokenizer_class
    tokenizer = VocabTxt(
        lowercase=config.get("do_lower_case", bool, True if known.roles else None),
        strip_accents=config.get("strip_accents", bool),
        handle_chinese_chars=config.get("tokenize_chinese_chars", bool, True),
        unk_token=config.role_token("unk"),
        special_tokens=_special_among(read_lines(path), config),
        blank_lines="count",
    ).read(path, registry)
    is_word_piece = known.model.get("type") == "WordPiece"
    return ClassPipeline.of(tokenizer, config).with_stages(tokenizer) if is_word_piece else tokenizer


def _read_merges(folder: Path, config: Config, registry: Registry) -> Tokenizer:
    path, model = folder / "vocab.json", config.tokenizer_class.model
    vocab = read_ids(path)
    special = _special_among(vocab, config)
    if model.get("type") != "BPE":
        return VocabJson(special_tokens=special).read(folder, registry)
    unknown = config.role_token("unk") if model["unk_token"] else None
    model = model | {"unk_token": unknown, "vocab": vocab, "merges": read_merges(folder / "merges.txt", vocab, path)}
    bare = assemble(path, registry, {token: vocab[token] for token in special or ()}, model=model)
    return ClassPipeline.of(bare, config).with_stages(bare)


def _read_model(path: Path, config: Config, registry: Registry, pipeline: str | None) -> tuple[Tokenizer, list[str]]:
    """Read a SentencePiece model, as its class does if the config asks for that or if little depends on it."""
    known, proto = config.tokenizer_class, _renumbered(read_proto(path), config)
    follows_class = pipeline == "class" or (pipeline is None and known.name in _RENUMBERED_HERE[1:])
    if follows_class and known.model.get("type") == "Unigram":  # it takes the scores of any kind of model
        unigram = next(number for number, name in MODEL_TYPES.items() if name == "Unigram")
        proto = attrs.evolve(proto, trainer=attrs.evolve(proto.trainer, model_type=unigram))
    # The known classes run on `tokenizers`, and settle Unigram's ties as it does.
    tokenizer = to_tokenizer(proto, path, registry, single_precision=pipeline == "file" or not known.known)
    theirs = ClassPipeline.of(tokenizer, config)
    has_ties = bool(getattr(getattr(tokenizer.model, "merges", None), "ties", ()))
    if pipeline == "file" or not known.known:
        return tokenizer, []
    if not known.model:
        return (tokenizer if config.get("legacy", bool, True) else _with_one_prefix(tokenizer)), [
            TIES_DIFFERENCE
        ] * has_ties

    is_bpe = MODEL_TYPES[proto.trainer.model_type] == "BPE"
    merged = [piece.score for piece in proto.pieces if piece.type == PieceType.NORMAL and len(piece.text) > 1]
    by_id = ["ranks merges by their ids, not by their scores"] * (is_bpe and merged != sorted(merged, reverse=True))
    is_asked = any(config.get(name, bool) is not None for name in known.options)
    is_close = not by_id and writes_spaces_otherwise(tokenizer, theirs)
    if not follows_class and (has_ties or not (is_asked or is_close)):
        return tokenizer, [*theirs.pipeline_differences(tokenizer), *by_id]
    if is_bpe:
        if by_id or has_ties:
            pieces = [attrs.evolve(piece, score=float(-at)) for at, piece in enumerate(proto.pieces)]
            tokenizer = to_tokenizer(attrs.evolve(proto, pieces=pieces), path, registry)
        symbols = [piece.text for piece in proto.pieces if piece.type == PieceType.USER_DEFINED]
        tokenizer = tokenizer.with_tokens([AddedToken(symbol, normalized=False) for symbol in symbols])
    tokenizer = theirs.with_stages(tokenizer)
    return tokenizer, theirs.pipeline_differences(tokenizer)


def _with_one_prefix(tokenizer: Tokenizer) -> Tokenizer:
    """Put the first ▁ only at the start of a text, and not after each added token too. That is `legacy: false`."""
    get, steps = tokenizer.registry.get, abilities.flatten(tokenizer.normalizer)
    others = [step for step in steps if not isinstance(step, get("normalizer", "Prepend"))]
    if len(others) == len(steps):
        return tokenizer
    prefix = get("pre_tokenizer", "Metaspace")(prepend_scheme="first", split=False)
    rest = [tokenizer.pre_tokenizer] if tokenizer.pre_tokenizer else []
    return tokenizer.replace(
        normalizer=get("normalizer", "Sequence")(others),
        pre_tokenizer=get("pre_tokenizer", "Sequence")([prefix, *rest]),
    )


def _special_among(tokens: Iterable[str], config: Config) -> list[str] | None:
    """Return the special tokens that a vocabulary has; None, to go by convention, if the folder names none."""
    names = config.special_names()
    return sorted(names.intersection(tokens)) if names else None


def _renumbered(proto: ModelProto, config: Config) -> ModelProto:
    """Put the pieces in the order in which the class numbers them."""
    pieces, known = proto.pieces, config.tokenizer_class

    def control(*texts: str | None, after: int = 3) -> list[PieceProto]:
        present = {piece.text for piece in pieces[after:]}
        return [PieceProto(text, type=PieceType.CONTROL) for text in texts if text and text not in present]

    bos, pad, eos, mask = map(config.role_token, ("bos", "pad", "eos", "mask"))
    if known.name == "T5Tokenizer":
        pieces = pieces + control(*(token.content for token in reversed(config.class_tokens())))
    elif known.name == "CamembertTokenizer":
        first, unused = control("<s>NOTUSED", pad, "</s>NOTUSED", after=1), control("<unk>NOTUSED")
        pieces = [*first, *pieces[:1], *unused, *pieces[1:], *control(mask)]
    elif known.name == "SeamlessM4TTokenizer":
        pieces = [*control(pad, after=0), *pieces]
    elif known.name in _LIKE_FAIRSEQ:
        last = [*known.tokens, mask] if known.name != "NllbTokenizer" else []  # NLLB's are added tokens
        pieces = [*control(bos or config.role_token("cls"), pad, eos), *pieces[:1], *pieces[3:], *control(*last)]
    return attrs.evolve(proto, pieces=pieces)
