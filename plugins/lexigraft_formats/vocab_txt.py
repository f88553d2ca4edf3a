"""BERT's vocab.txt: one WordPiece token to a line, whose number is its id."""

import os
from collections.abc import Collection, Sequence
from os import PathLike
from typing import Final, Literal

import attrs

from lexigraft import FileError, Registry, Tokenizer
from lexigraft.plugin import listed, open_atomically, warn
from lexigraft_formats import options
from lexigraft_formats.documents import Json, assemble, placeholder, steps_of
from lexigraft_formats.exporting import Export
from lexigraft_formats.lines import read_lines

BERT_ROLES: Final = {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}
_NAME = "vocab.txt"
_MODEL = {"type": "WordPiece", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}


@attrs.frozen(kw_only=True)
class VocabTxt:
    """The vocabulary of a tokenizer with BERT's pipeline."""

    lowercase: bool | None = options.flag(None)
    """By default, true unless the vocabulary has words with capitals."""
    strip_accents: bool | None = options.flag(None)
    """By default, as `lowercase`."""
    handle_chinese_chars: bool = options.flag(True)
    unk_token: str | None = options.text()
    """By default "[UNK]", or else "<unk>"."""
    special_tokens: Sequence[str] | None = options.option(None, "a list of tokens", options.is_token_list)
    """By default, those of BERT's five that the file has."""
    blank_lines: Literal["refuse", "skip", "count"] = options.option(
        "refuse", "refuse, skip or count", lambda value: value in ("refuse", "skip", "count")
    )
    """Whether a blank line before the last token takes an id. Nothing in the file tells."""
    lossy: bool = options.flag()

    @staticmethod
    def recognizes(path: str) -> bool:
        name = os.path.basename(path).lower()
        return name.endswith(".txt") and not name.endswith("merges.txt") and not os.path.isdir(path)

    def read(self, source: str | PathLike[str], registry: Registry) -> Tokenizer:
        vocab = self._read_vocab(source)
        unk = self.unk_token or _usual_unknown_token(vocab)
        if unk not in vocab:
            raise FileError(f"{source}: no line has {listed([unk])}; if this is a vocabulary, set the option unk_token")
        special = self.special_tokens
        if special is None:
            special = [token for token in BERT_ROLES.values() if token in vocab]
        if missing := [token for token in special if token not in vocab]:
            raise FileError(f"{source}: no line has the special tokens {listed(missing)}")
        normalizer = {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": self.handle_chinese_chars,
            "strip_accents": self.strip_accents,
            "lowercase": not _is_cased(vocab) if self.lowercase is None else self.lowercase,
        }
        framed = "[CLS]" in vocab and "[SEP]" in vocab
        frame = {"cls": ["[CLS]", vocab.get("[CLS]")], "sep": ["[SEP]", vocab.get("[SEP]")]}
        return assemble(
            source,
            registry,
            {token: vocab[token] for token in (*special, unk)},
            normalizer=normalizer,
            pre_tokenizer={"type": "BertPreTokenizer"},
            model={**_MODEL, "unk_token": unk, "vocab": vocab},
            post_processor={"type": "BertProcessing", **frame} if framed else None,
            decoder={"type": "WordPiece", "prefix": "##", "cleanup": True},
        )

    def write(self, tokenizer: Tokenizer, target: str | PathLike[str]) -> None:
        export = Export(tokenizer, target, _NAME)
        model = export.model(["WordPiece"])
        tokens = export.tokens_in_order()
        lines = [placeholder(at) if token is None else token for at, token in enumerate(tokens)]
        if broken := [line for line in lines if not line or "\n" in line or "\r" in line or line[-1] in " \t"]:
            raise export.refusal(f"the tokens {listed(broken)}, which do not survive on a line")
        losses = [f"the model's {key} {model[key]!r}" for key in _MODEL if model[key] != _MODEL[key]]
        steps = [step["type"] for kind in ("normalizer", "pre_tokenizer") for step in steps_of(tokenizer, kind)]
        if steps != ["BertNormalizer", "BertPreTokenizer"]:
            losses.append(f"a pipeline other than BERT's ({' + '.join(steps) or 'an empty one'})")
        elif needed := _options_needed(tokenizer, model, lines):
            losses.append(f"the options {needed}, which its readers must be given")
        export.report_losses(losses + export.ordinary_added_tokens(), self.lossy)
        usual = [token for token in BERT_ROLES.values() if token in lines]
        if any(token.special for token in tokenizer.added_tokens.values()):
            export.report_special_tokens(dict.fromkeys([*usual, model["unk_token"]]))
        with open_atomically(target) as file:
            file.write("".join(f"{line}\n" for line in lines).encode())

    def _read_vocab(self, source: str | PathLike[str]) -> Json:
        lines = read_lines(source)
        if self.blank_lines == "refuse" and "" in lines:
            raise FileError(
                f"{source}: line {lines.index('') + 1} is blank, and a token's id is the number of its line; "
                "set the option blank_lines to skip, or to count if a model was trained with this very file"
            )
        tokens = [line for line in lines if line or self.blank_lines == "count"]
        vocab = {token: at for at, token in enumerate(tokens) if token}
        if repeated := [token for at, token in enumerate(tokens) if token and vocab[token] != at]:
            warn(f"{source}: more than one line has {listed(repeated)}; the last gives the id")
        return vocab


def _options_needed(tokenizer: Tokenizer, model: Json, tokens: Collection[str]) -> str:
    """List the options without which a reader would guess another pipeline than that of a BERT tokenizer."""
    [normalizer] = steps_of(tokenizer, "normalizer")
    lowercase = normalizer["lowercase"]
    ours = {
        "lowercase": (lowercase, not _is_cased(tokens)),
        "strip_accents": (lowercase if normalizer["strip_accents"] is None else normalizer["strip_accents"], lowercase),
        "handle_chinese_chars": (normalizer["handle_chinese_chars"], True),
        "unk_token": (model["unk_token"], _usual_unknown_token(tokens)),
    }
    return ", ".join(f"{name}={value!r}" for name, (value, guess) in ours.items() if value != guess)


def _usual_unknown_token(vocab: Collection[str]) -> str:
    return "<unk>" if "<unk>" in vocab and "[UNK]" not in vocab else "[UNK]"


def _is_cased(vocab: Collection[str]) -> bool:
    words = [token for token in vocab if token.isalpha()]
    return sum(word != word.lower() for word in words) * 1000 > len(words)
