"""GPT-2's pair of files: vocab.json with the ids, and merges.txt with one merge to a line."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from os import PathLike
from typing import cast

import attrs
import msgspec

from lexigraft import FileError, InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import decode_json, listed, quoted, read_text
from lexigraft_formats import options
from lexigraft_formats.byte_level import (
    PATTERNS,
    Alphabet,
    byte_level,
    fitting_pattern,
    pattern_option,
    phrases_among,
    pipeline,
    pipeline_losses,
)
from lexigraft_formats.documents import Json, assemble, sequence, steps_of
from lexigraft_formats.exporting import Export
from lexigraft_formats.file_set import replace_files
from lexigraft_formats.lines import read_lines
from lexigraft_formats.merges import Merge, building_ranks, merge_ranks, tie_losses

_NAME = "vocab.json"
_ENDINGS = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))
_WORD_END = "</w>"
_CLIP_START, _CLIP_END = "<|startoftext|>", "<|endoftext|>"
_CLIP_WORDS = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
_CLIP_NORMALIZERS: list[Json] = [
    {"type": "NFC"},
    {"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "},
    {"type": "Lowercase"},
]
_CLIP_PRE_TOKENIZERS: list[Json] = [
    {"type": "Split", "pattern": {"Regex": _CLIP_WORDS}, "behavior": "Removed", "invert": True},
    byte_level(use_regex=True),
]


@attrs.frozen(kw_only=True)
class VocabJson:
    """The two files of a byte-level BPE model. A path may name either, or their folder."""

    merges: str | PathLike[str] | None = options.path()  # noqa: RUF009
    """For reading: where the merges are, if not beside the vocabulary."""
    pattern: str | None = pattern_option()
    """A regular expression or a name such as "gpt2". By default the one that fits the tokens best."""
    add_prefix_space: bool = options.flag()
    special_tokens: Sequence[str] | None = options.option(None, "a list of tokens", options.is_token_list)
    """By default, the entries in angle brackets that no merge builds."""
    lossy: bool = options.flag()

    @staticmethod
    def recognizes(path: str) -> bool:
        return any(path.endswith(pair) for pair in _ENDINGS)

    def read(self, source: str | PathLike[str], registry: Registry) -> Tokenizer:
        vocab_path, merges_path = _paths(source)
        vocab = read_ids(vocab_path)
        merges = read_merges(self.merges or merges_path, vocab, vocab_path)
        alphabet, built = Alphabet(registry), dict.fromkeys(left + right for left, right in merges)
        spelled = {token: alphabet.to_bytes(token) or b"" for token in built}
        # Only CLIP marks the ends of words in a vocabulary of bytes.
        is_clip = all(alphabet.spell(bytes([byte])) + _WORD_END in vocab for byte in range(256))
        marked = [] if is_clip else [token for token in built if token.endswith(_WORD_END)]
        if foreign := [token for token in built if not spelled[token]] or marked:
            raise FileError(f"{vocab_path}: only byte-level vocabularies can be read, and {listed(foreign)} are not")
        special = _usual_special_tokens(vocab, built) if self.special_tokens is None else self.special_tokens
        if missing := [token for token in special if token not in vocab]:
            raise FileError(f"{vocab_path}: it lacks the special tokens {listed(missing)}")
        model = {"type": "BPE", "vocab": vocab, "merges": merges}
        if not is_clip:
            pattern = self.pattern or fitting_pattern(list(spelled.values()), ("gpt2", "cl100k", "o200k"), vocab_path)
            if self.add_prefix_space and PATTERNS.get(pattern, pattern) != PATTERNS["gpt2"]:
                raise InvalidValueError("the option add_prefix_space needs the pattern gpt2")
            stages = {"model": model, **pipeline(pattern, vocab_path, self.add_prefix_space)}
        elif self.pattern or self.add_prefix_space:
            raise InvalidValueError(f"{vocab_path}: it is CLIP's, which takes neither pattern nor add_prefix_space")
        else:
            stages = _clip_stages(model)
        return assemble(vocab_path, registry, {token: vocab[token] for token in special}, **stages)

    def write(self, tokenizer: Tokenizer, target: str | PathLike[str]) -> None:
        export = Export(tokenizer, target, _NAME)
        model = export.model(["BPE"])
        steps = steps_of(tokenizer, "normalizer"), steps_of(tokenizer, "pre_tokenizer")
        is_clip = model.get("end_of_word_suffix") == _WORD_END and steps == (_CLIP_NORMALIZERS, _CLIP_PRE_TOKENIZERS)
        export.check_plain_merges(model | {"end_of_word_suffix": None} if is_clip else model, "byte_fallback")
        if tokenizer.respelling is None:
            raise export.refusal("a BPE model that is not byte-level")
        ranks, losses = merge_ranks(model), export.ordinary_added_tokens() + tie_losses(model)
        if model.get("ignore_merges"):
            added = tokenizer.added_tokens
            words = [token for token, token_id in model["vocab"].items() if len(token) > 1 and token_id not in added]
            built = building_ranks(words, ranks)
            if stray := [word for word in words if word not in built]:
                losses.append(f"ignore_merges, without which {listed(stray)} are never produced")
        if phrases := phrases_among(left + right for left, right in ranks):
            losses.append(f"tokens across words, such as {listed(phrases, 3)}")
        if not is_clip and (needed := pipeline_losses(tokenizer, {"gpt2": PATTERNS["gpt2"]})):
            losses.append(f"a pipeline other than GPT-2's ({', '.join(needed)})")
        export.report_losses(losses, self.lossy)

        vocab = dict(sorted(tokenizer.get_vocab().items(), key=lambda entry: entry[1]))
        export.report_special_tokens(_usual_special_tokens(vocab, {left + right for left, right in ranks}))
        merges = "".join(f"{left} {right}\n" for left, right in sorted(ranks, key=ranks.__getitem__))
        vocab_path, merges_path = _paths(target)
        replace_files(
            os.path.dirname(vocab_path) or os.curdir,
            {
                os.path.basename(vocab_path): msgspec.json.encode(vocab) + b"\n",
                os.path.basename(merges_path): f"#version: 0.2\n{merges}".encode(),
            },
        )


def _usual_special_tokens(vocab: Iterable[str], built: Collection[str]) -> list[str]:
    """Find the entries in angle brackets that no merge builds."""
    bracketed = [token for token in vocab if token.startswith("<") and token.endswith(">")]
    return [token for token in bracketed if token not in built and not token.endswith(_WORD_END)]


def _clip_stages(model: Json) -> Json:
    """CLIP lowercases text and drops its spaces, since the last token of each word is marked."""
    vocab = model["vocab"]
    stages = {
        "normalizer": sequence("normalizers", _CLIP_NORMALIZERS),
        "pre_tokenizer": sequence("pretokenizers", _CLIP_PRE_TOKENIZERS),
        "model": model | {"end_of_word_suffix": _WORD_END, "unk_token": _CLIP_END if _CLIP_END in vocab else None},
        "decoder": byte_level(),
    }
    if _CLIP_START in vocab and _CLIP_END in vocab:
        frame = {"cls": [_CLIP_START, vocab[_CLIP_START]], "sep": [_CLIP_END, vocab[_CLIP_END]]}
        stages["post_processor"] = {
            "type": "RobertaProcessing",
            **frame,
            "trim_offsets": False,
            "add_prefix_space": False,
        }
    return stages


def read_ids(path: str | PathLike[str]) -> dict[str, int]:
    """Read a vocab.json."""
    vocab = decode_json(read_text(path).encode(), dict[str, object], str(path), "")
    if wrong := [token for token, token_id in vocab.items() if type(token_id) is not int]:
        raise FileError(f"{path}: the ids of {listed(wrong)} are not whole numbers")
    return cast(dict[str, int], vocab)


def _paths(given: str | PathLike[str]) -> tuple[str, str]:
    """Return the paths of the vocabulary and of the merges."""
    path = os.fspath(given)
    for vocab, merges in _ENDINGS:
        for ending in (vocab, merges):
            if path.endswith(ending):
                return path.removesuffix(ending) + vocab, path.removesuffix(ending) + merges
    if os.path.isdir(path) or not os.path.splitext(path)[1]:
        return os.path.join(path, "vocab.json"), os.path.join(path, "merges.txt")
    return path, os.path.join(os.path.dirname(path), "merges.txt")


def read_merges(path: str | PathLike[str], vocab: Mapping[str, int], vocab_path: str | PathLike[str]) -> list[Merge]:
    merges: list[Merge] = []
    if not (lines := read_lines(path)):
        raise FileError(f'{path}: the file is empty; one for a model with no merges has the line "#version: 0.2"')
    for number, line in enumerate(lines, 1):
        if not line or (not merges and line.startswith("#version")):
            continue
        parts = line.split()
        if len(parts) != 2:
            raise FileError(f"{path}: line {number}: {quoted(line)} is not two tokens with a space between them")
        left, right = parts
        for token in (left, right, left + right):
            if token not in vocab:
                raise FileError(
                    f"{path}: line {number} joins {quoted(left)} and {quoted(right)}, "
                    f"but {quoted(token)} is not in {vocab_path}"
                )
        merges.append((left, right))
    return merges
