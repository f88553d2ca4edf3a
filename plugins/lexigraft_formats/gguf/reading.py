"""From the metadata of a GGUF file to a tokenizer that gives the ids that llama.cpp gives."""

import math
import re
from collections import Counter
from os import PathLike
from typing import Any, Final

from lexigraft import FileError, Registry, Tokenizer
from lexigraft.plugin import listed, near_matches, quoted, warn
from lexigraft_formats.byte_level import byte_level, pipeline
from lexigraft_formats.documents import Json, assemble, sequence
from lexigraft_formats.gguf.metadata import PREFIX
from lexigraft_formats.gguf.pre_tokenizers import BY_NAME, Pre, steps_for
from lexigraft_formats.gguf.stripping import NAME_KEY, stripped
from lexigraft_formats.merges import Merge, merges_of_scores
from lexigraft_formats.sentencepiece.pipeline import SPACE, decoder_steps, normalizer_steps
from lexigraft_formats.sentencepiece.schema import NormalizerSpec, PieceType
from lexigraft_formats.sentencepiece.ties import ties_that_matter
from lexigraft_formats.templates import with_template

ROLE_KEYS: Final = {
    "bos": "bos_token_id",
    "eos": "eos_token_id",
    "unk": "unknown_token_id",
    "sep": "seperator_token_id",  # so spelled in the format
    "pad": "padding_token_id",
    "mask": "mask_token_id",
    "cls": "cls_token_id",
}
TEMPLATE_KEY: Final = "tokenizer.chat_template"
CUT_AT_LINES: Final = {"type": "Split", "pattern": {"Regex": r"\n+"}, "behavior": "Isolated", "invert": False}

# What llama.cpp assumes for each kind of tokenizer, where the file does not say.
_DEFAULT_IDS = {
    "gpt2": {"bos": 11, "eos": 11},
    "llama": {"unk": 0, "bos": 1, "eos": 2},
    "t5": {"eos": 1, "unk": 2},
    "bert": {"unk": 100, "bos": 101, "sep": 102},
    "gemma4": {},
}
_MATCHED_WHOLE = (PieceType.CONTROL, PieceType.UNKNOWN, PieceType.USER_DEFINED)


def to_tokenizer(
    metadata: Json, source: str | PathLike[str], registry: Registry, pattern: str | None = None
) -> Tokenizer:
    """`pattern` takes the place of the pre-tokenizer that a byte-level file names."""
    file = _Vocabulary(metadata, source)
    if pattern is not None and file.kind != "gpt2":
        raise FileError(f"{source}: the option pattern is for byte-level BPE, and this tokenizer is {file.kind}")
    add_bos = file.kind in ("llama", "gemma4")
    if file.kind == "gpt2":
        pre = _named_pre(file) if pattern is None else None
        parts, add_bos = _byte_level_bpe(file, pre, pattern), bool(pre and pre.add_bos)
    else:
        parts = {"llama": _scored_bpe, "t5": _unigram, "bert": _word_piece, "gemma4": _listed_bpe}[file.kind](file)
    whole = {token: at for at, token in enumerate(file.tokens) if file.types[at] in _MATCHED_WHOLE}
    strips = stripped(str(metadata.get(NAME_KEY)), whole)
    added = [
        {"id": at, "content": token, "special": file.types[at] != PieceType.USER_DEFINED}
        | {flag: (token, flag) in strips for flag in ("single_word", "lstrip", "rstrip", "normalized")}
        for token, at in whole.items()
    ]
    tokenizer = assemble(source, registry, {}, added_tokens=added, **parts).with_roles(**_roles(file))
    if template := _chat_template(metadata):
        tokenizer = tokenizer.replace(settings={"chat_template": template})
    if file.kind == "bert":
        first, last = f"#{file.id_of('bos')}", f"#{file.id_of('sep')}"
        return with_template(tokenizer, source, f"{first} A {last}", f"{first} A {last} B:1 {last}:1")
    single = [f"#{file.id_of('bos')}", "A"] if file.get("add_bos_token", bool, add_bos) else ["A"]
    single += [f"#{file.id_of('eos')}"] if file.get("add_eos_token", bool, file.kind == "t5") else []
    second = ["B" if word == "A" else word for word in single]
    return (
        tokenizer if single == ["A"] else with_template(tokenizer, source, " ".join(single), " ".join(single + second))
    )


class _Vocabulary:
    """The keys that start with "tokenizer.ggml.", checked."""

    def __init__(self, metadata: Json, source: str | PathLike[str]) -> None:
        self.metadata, self.source = metadata, source
        self.kind: str = self.get("model", str, "none")
        if self.kind in ("none", "no_vocab"):
            raise FileError(f"{source}: it holds no tokenizer; of a model in several files, only the first does")
        if self.kind not in _DEFAULT_IDS:
            raise self.fault("model", f"is {quoted(self.kind)}, and only {', '.join(_DEFAULT_IDS)} can be read")
        self.tokens: list[str] = [token or f"[EMPTY_{at}]" for at, token in enumerate(self.items("tokens", str))]
        if not self.tokens:
            raise self.fault("tokens", "is missing or empty")
        self.types: list[int] = self._for_each_token("token_type", PieceType.NORMAL, int)
        self.scores: list[float] = self._for_each_token("scores", 0.0, float, int)
        if not all(map(math.isfinite, self.scores)):
            raise self.fault("scores", "has a value that is not a finite number")
        while len(self.types) > 1 and self.types[-1] == PieceType.UNUSED:  # these only pad the embeddings
            del self.tokens[-1], self.types[-1], self.scores[-1]
        self.check_distinct()

    def get(self, key: str, kind: type, default: Any) -> Any:
        value = self.metadata.get(PREFIX + key, default)
        if value is not default and type(value) is not kind:
            raise self.fault(key, f"must be of the type {kind.__name__}, and is {value!r:.40}")
        return value

    def items(self, key: str, *kinds: type) -> list[Any]:
        values: list[Any] = self.get(key, list, [])
        if not {*map(type, values)} <= {*kinds}:
            raise self.fault(key, f"must be a list of values of the type {kinds[0].__name__}")
        return values

    def _for_each_token(self, key: str, default: object, *kinds: type) -> list[Any]:
        values = self.items(key, *kinds) or [default] * len(self.tokens)
        if len(values) < len(self.tokens):
            raise self.fault(key, f"has {len(values)} values for {len(self.tokens)} tokens")
        return values[: len(self.tokens)]

    def check_distinct(self) -> None:
        if repeated := [token for token, count in Counter(self.tokens).items() if count > 1]:
            raise self.fault("tokens", f"has {listed(repeated)} more than once")

    def id_of(self, role: str) -> int:
        token_id: int | None = self.get(ROLE_KEYS[role], int, _DEFAULT_IDS[self.kind].get(role))
        if token_id is None or not 0 <= token_id < len(self.tokens):
            raise self.fault(ROLE_KEYS[role], f"must be the id of one of the {len(self.tokens)} tokens, not {token_id}")
        return token_id

    def merges(self) -> list[Merge]:
        """Of a merge that is listed twice, llama.cpp takes the first."""
        lines = self.items("merges", str)
        if not lines:
            raise self.fault("merges", "is missing or empty")
        if broken := [line for line in lines if " " not in line[1:]]:
            raise self.fault("merges", f"has {listed(broken)}, which are not two tokens with a space between them")
        return [(line[: (cut := line.index(" ", 1))], line[cut + 1 :]) for line in dict.fromkeys(lines)]

    def vocab(self, merges: list[Merge]) -> dict[str, int]:
        """The tokens with their ids. A placeholder leaves a gap."""
        unused = {token for token, kind in zip(self.tokens, self.types, strict=True) if kind == PieceType.UNUSED}
        if unused:
            unused -= {token for left, right in merges for token in (left, right, left + right)}
        return {token: at for at, token in enumerate(self.tokens) if token not in unused}

    def fault(self, key: str, cause: str) -> FileError:
        return FileError(f"{self.source}: {PREFIX}{key} {cause}")


def _named_pre(file: _Vocabulary) -> Pre:
    name = file.get("pre", str, "")
    if not name:
        warn(
            f"{file.source}: it does not say how text is cut into words, so llama.cpp's default is used. "
            "Ids may differ from its authors' until you give the option pattern"
        )
    if (pre := BY_NAME.get(name or "default")) is None:
        advice = f"give the option pattern; {near_matches(name, BY_NAME)}"
        raise file.fault("pre", f"is {quoted(name)}, which lexigraft does not know, so {advice}")
    return pre


def _byte_level_bpe(file: _Vocabulary, pre: Pre | None, pattern: str | None) -> Json:
    merges = file.merges()
    named = pre or BY_NAME.get(file.get("pre", str, ""))
    ignore_merges = bool(named and named.ignore_merges)
    parts = {"model": {"type": "BPE", "vocab": file.vocab(merges), "merges": merges, "ignore_merges": ignore_merges}}
    if pre is None:
        return parts | pipeline(pattern or "", file.source)
    return {**parts, "pre_tokenizer": sequence("pretokenizers", steps_for(pre.patterns)), "decoder": byte_level()}


def _with_marked_spaces(spec: NormalizerSpec, model: Json) -> Json:
    return {
        "normalizer": sequence("normalizers", normalizer_steps(spec, {})),
        "model": model,
        "decoder": sequence("decoders", decoder_steps(spec, model["byte_fallback"])),
    }


def _character_bpe(file: _Vocabulary, merges: list[Merge]) -> Json:
    vocab = file.vocab(merges)
    unk = file.tokens[file.id_of("unk")]
    return {"type": "BPE", "vocab": vocab, "merges": merges, "unk_token": unk, "byte_fallback": "<0x0A>" in vocab}


def _scored_bpe(file: _Vocabulary) -> Json:
    entries = zip(file.tokens, file.scores, file.types, strict=True)
    scores = {token: score for token, score, kind in entries if kind == PieceType.NORMAL}
    merges = [(left, right) for left, right in merges_of_scores(scores) if left in scores and right in scores]
    model = _character_bpe(file, merges) | {"fuse_unk": True, "tied_merges": ties_that_matter(merges, scores)}
    return _with_marked_spaces(NormalizerSpec("", b"", file.get("add_space_prefix", bool, True), False), model)


def _listed_bpe(file: _Vocabulary) -> Json:
    """Gemma 4's: characters as in SentencePiece, but with a list of merges, and cut at the ends of lines."""
    parts = _with_marked_spaces(NormalizerSpec("", b"", False, False), _character_bpe(file, file.merges()))
    return parts | {"pre_tokenizer": CUT_AT_LINES}


def _unigram(file: _Vocabulary) -> Json:
    squeezes = file.get("remove_extra_whitespaces", bool, False)
    table = bytes(byte % 256 for byte in file.items("precompiled_charsmap", int))
    spec = NormalizerSpec("", table, file.get("add_space_prefix", bool, False) or squeezes, squeezes)
    normal = [score for score, kind in zip(file.scores, file.types, strict=True) if kind == PieceType.NORMAL]
    lowest = min(normal, default=0.0)
    vocab = [(token, max(score, lowest)) for token, score in zip(file.tokens, file.scores, strict=True)]
    model = {"type": "Unigram", "vocab": vocab, "unk_id": file.id_of("unk"), "byte_fallback": False}
    return _with_marked_spaces(spec, model)


def _word_piece(file: _Vocabulary) -> Json:
    """GGUF marks the tokens that start a word, with ▁, where BERT marks those that do not, with ##."""

    def respelled(token: str, kind: int) -> str:
        if token.startswith(SPACE) and token != SPACE:
            return token[1:]
        return token if kind != PieceType.NORMAL or re.fullmatch(r"\[\w+\]", token) else f"##{token}"

    file.tokens = list(map(respelled, file.tokens, file.types))
    file.check_distinct()
    cases = {key: file.get(f"normalizer.{key}", bool, None) for key in ("lowercase", "strip_accents")}
    cases["lowercase"] = cases["lowercase"] is not False
    marks = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    return {
        "normalizer": {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True, **cases},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"type": "WordPiece", "vocab": file.vocab([]), "unk_token": file.tokens[file.id_of("unk")], **marks},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
    }


def _roles(file: _Vocabulary) -> dict[str, str]:
    """A role makes its token special, so one that points at an ordinary token, such as "!", is left out."""
    ids = {role: file.get(key, int, -1) for role, key in ROLE_KEYS.items()}
    if file.kind == "bert":
        ids |= {"cls": file.id_of("bos"), "bos": -1, "eos": -1}
    return {
        role: file.tokens[at]
        for role, at in ids.items()
        if 0 <= at < len(file.tokens) and (file.types[at] in _MATCHED_WHOLE or re.fullmatch("<.+>", file.tokens[at]))
    }


def _chat_template(metadata: Json) -> str | dict[str, str] | None:
    templates = {
        key[len(TEMPLATE_KEY) + 1 :] or "default": value
        for key, value in metadata.items()
        if f"{key}.".startswith(f"{TEMPLATE_KEY}.") and isinstance(value, str)
    }
    return templates.get("default") if templates.keys() <= {"default"} else templates
