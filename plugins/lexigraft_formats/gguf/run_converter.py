"""A script that runs llama.cpp's converter as it is, and has it write a vocabulary that is given.

    python run_converter.py CONVERTER JOB.json [the converter's arguments]

The job has our `metadata`, which decides the ids, and describes the folder of stand_in.py, from which the converter
says what each token means. This imports nothing of lexigraft, so it runs in any Python with the converter's packages.
"""

import importlib
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

_PREFIX = "tokenizer.ggml."
_EMBEDDINGS = "token_embd.weight"
_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED, _UNUSED = range(1, 6)
_VOCABULARY_KEYS = ("scores", "merges", "precompiled_charsmap", "add_space_prefix", "remove_extra_whitespaces")


def put(writer: Any, key: str, value: Any) -> None:
    """Give a `GGUFWriter` a value, with the type that llama.cpp expects."""
    if isinstance(value, list):
        writer.add_array(key, bytes(value) if key.endswith("charsmap") else value)
    else:
        {bool: writer.add_bool, int: writer.add_uint32, str: writer.add_string}[type(value)](key, value)


def _open_tokenizer(folder: Path, **_: Any) -> Any:
    """In place of AutoTokenizer. It runs none of a model's code, and has what the converter asks of such code."""
    from transformers import PreTrainedTokenizerFast

    tokenizer: Any = PreTrainedTokenizerFast.from_pretrained(folder)
    special = {token.content: at for at, token in tokenizer.added_tokens_decoder.items() if token.special}
    vars(tokenizer).update(mergeable_ranks={}, special_tokens=special)
    return tokenizer


class _Conversion:
    """Takes part in the conversion of one model, which is an instance of the converter's class for its family."""

    def __init__(self, model: Any, job: dict[str, Any]) -> None:
        self.model, self.job, self.our_ids = model, job, dict(job["our_ids"])
        self.family_set_vocab, self.family_modify_tensors = model.set_vocab, model.modify_tensors
        model.set_vocab, model.modify_tensors = self.set_vocab, self.modify_tensors

    @contextmanager
    def in_stand_in(self, **attributes: Any) -> Iterator[None]:
        with patch.multiple(self.model, dir_model=Path(self.job["folder"]), **attributes):
            yield

    def modify_tensors(self, data: Any, name: str, block: int | None) -> Any:
        """Gemma 3 cuts its embeddings to a count of the tokens in tokenizer.json, unless it finds tokenizer.model."""
        if data.shape[:1] != (self.model.hparams.get("vocab_size"),):
            return self.family_modify_tensors(data, name, block)
        with self.in_stand_in():
            return list(self.family_modify_tensors(data, name, block))

    def set_vocab(self) -> None:
        writer = self.model.gguf_writer
        written = writer.kv_data[0]
        # An id that is written by now is ours if it comes from the config, and otherwise one that the family fixes.
        configured = [value for key, value in self.model.hparams.items() if key.endswith("_token_id")]
        settled = {key: field for key, field in written.items() if _is_role(key) and field.value in configured}
        self.ask_family()
        if f"{_PREFIX}tokens" not in written:
            return
        for key in [key for key in written if _is_role(key) and written[key] is not settled.get(key)]:
            if (our_id := self.our_ids.get(written.pop(key).value)) is not None:
                put(writer, key, our_id)
            elif key in settled:
                written[key] = settled[key]
        theirs = {key.removeprefix(_PREFIX): field.value for key, field in written.items() if key.startswith(_PREFIX)}
        ours = {key.removeprefix(_PREFIX): value for key, value in self.job["metadata"].items() if _PREFIX in key}
        self.take_types(ours, theirs)
        self.take_roles(ours, theirs)
        self.fit_to_rows(ours)
        for key in (*_VOCABULARY_KEYS, *ours):
            written.pop(_PREFIX + key, None)
        for key, value in ours.items():
            put(writer, _PREFIX + key, value)
        for key, value in self.job["metadata"].items():
            if key not in written and key != "general.name":
                put(writer, key, value)
        self.name_the_model()

    def ask_family(self) -> None:
        """Have the family's own code write the vocabulary of the stand-in."""
        model, written = self.model, self.model.gguf_writer.kv_data[0]
        base_ids = {ours: theirs for theirs, ours in self.our_ids.items()}

        def in_base(value: Any) -> Any:
            return [*map(in_base, value)] if isinstance(value, list) else base_ids.get(value, value)

        hparams = {key: in_base(value) if key.endswith("_token_id") else value for key, value in model.hparams.items()}
        hparams |= {key: self.job["vocab_size"] for key in ("vocab_size", "padded_vocab_size") if key in hparams}
        before = dict(written)
        with suppress(Exception, SystemExit), self.in_stand_in(hparams=dict(hparams)):
            self.family_set_vocab()
            return
        # It insists on a kind of tokenizer or a token that this model lacks, so it gets what most families get.
        written.clear()
        written.update(before)
        with self.in_stand_in(hparams=hparams):
            model._set_vocab_gpt2()
        if hparams.get("type_vocab_size"):
            model.gguf_writer.add_token_type_count(hparams["type_vocab_size"])

    def take_types(self, ours: dict[str, Any], theirs: dict[str, Any]) -> None:
        """The family says which added tokens are hidden from the reader. We see to it that each is matched whole."""
        names = [_bare(token) for token in theirs["tokens"]]
        further = list(zip(names, theirs["token_type"], strict=True))[self.job["vocab_size"] :]
        if {name for name, kind in further if kind != _UNUSED} - {*map(_bare, ours["tokens"] if further else ())}:
            sys.exit("The converter gives this model tokens that its tokenizer lacks, and lexigraft cannot place them.")
        types = ours["token_type"] = list(ours["token_type"])
        for base_id, name, our_id in self.job["added"]:
            # A family that read its vocabulary before it was shown the stand-in has another token there.
            kind = int(theirs["token_type"][base_id]) if names[base_id : base_id + 1] == [_bare(name)] else _UNUSED
            if types[our_id] in (_UNKNOWN, _CONTROL, _USER_DEFINED) and kind <= _USER_DEFINED:
                types[our_id] = _USER_DEFINED if kind == _NORMAL else kind

    def take_roles(self, ours: dict[str, Any], theirs: dict[str, Any]) -> None:
        """The family gives the roles, but for the tokens that encoding itself puts in."""
        encoded = {f"{role}_token_id" for role in ("bos", "eos") if ours[f"add_{role}_token"]}
        encoded |= {"t5": {"unknown_token_id"}, "bert": {"unknown_token_id", "seperator_token_id"}}.get(
            ours["model"], set()
        )
        ours |= {f"{role}_token_id": our_id for role, our_id in self.job["roles"].items()}
        ours |= {key: value for key, value in theirs.items() if key.endswith("_token_id") and key not in encoded}
        ours["add_bos_token"] |= bool(theirs.get("add_bos_token")) and "bos_token_id" in ours
        # llama.cpp knows many stop tokens only by their names.
        keys = [f"{role}_token_id" for role in ("eos", "eot", "eom")]
        stops = [our_id for our_id in self.job["renamed_stops"] if our_id not in map(ours.get, keys)]
        ours |= zip([key for key in keys if key not in ours], stops, strict=False)

    def fit_to_rows(self, ours: dict[str, Any]) -> None:
        """llama.cpp wants one token for each row of the embeddings, which may be padded or lack the last added ones."""
        shards, count = self.model.gguf_writer.tensors, len(ours["tokens"])
        rows = next((shard[_EMBEDDINGS].shape[0] for shard in shards if _EMBEDDINGS in shard), count)
        if _NORMAL in ours["token_type"][rows:]:
            sys.exit(f"The tokenizer has {count} tokens, and the model has embeddings for {rows}. Graft it first.")
        padding = range(count, rows)
        ours["tokens"] = ours["tokens"][:rows] + [f"<unused id {at}>" for at in padding]
        ours["token_type"] = ours["token_type"][:rows] + [_UNUSED] * len(padding)
        if scores := ours.get("scores"):
            ours["scores"] = scores[:rows] + [min(scores)] * len(padding)

    def name_the_model(self) -> None:
        """Some words in its name make llama.cpp strip spaces around tokens, so it has those that ours has."""
        writer = self.model.gguf_writer
        name = getattr(writer.kv_data[0].pop("general.name", None), "value", "")
        for word in self.job["telling_words"]:
            name = re.sub(word, word.replace("phi3", "phi-3").replace("-", " "), name, flags=re.IGNORECASE)
        word = self.job["metadata"].get("general.name")
        if name := f"{name} ({word})" if word else name:
            writer.add_name(name)


def _bare(token: str | bytes) -> str:
    """A token without the differences in how families write spaces."""
    return (token if isinstance(token, str) else token.decode(errors="replace")).replace("▁", " ").strip(" ")


def _is_role(key: str) -> bool:
    return key.startswith(_PREFIX) and key.endswith("_token_id")


def convert(script: Path, job: dict[str, Any], arguments: list[str]) -> None:
    with (
        patch.object(sys, "path", [str(script.parent), *sys.path]),
        patch.object(sys, "argv", [str(script), *arguments]),
    ):
        converter = importlib.import_module(script.stem)
        [text_model] = [kind for kind in converter.ModelBase.__subclasses__() if kind.__name__ == "TextModel"]
        initialize = text_model.__init__

        def take_part(model: Any, *args: Any, **options: Any) -> None:
            initialize(model, *args, **options)
            _Conversion(model, job)

        # The converter names a pre-tokenizer by a hash of the ids of a text, which any change of vocabulary alters.
        pre = job["metadata"][f"{_PREFIX}pre"]
        with (
            patch.multiple(text_model, __init__=take_part, get_vocab_base_pre=lambda *_: pre),
            patch("transformers.AutoTokenizer.from_pretrained", _open_tokenizer),
        ):
            converter.main()


if __name__ == "__main__":
    del sys.path[0]  # our modules must not hide those of the converter, which has one named conversion too
    convert(Path(sys.argv[1]), json.loads(Path(sys.argv[2]).read_bytes()), sys.argv[3:])
