"""A damaged file is refused with our own error, or gives a tokenizer that works."""

import base64
import contextlib
import io
import json
import os
import random
import tempfile
import warnings
from pathlib import Path

import pytest
import sentencepiece

import lexigraft
from effort import rounds
from lexigraft import LexigraftError, LexigraftWarning
from support import ROOT

ROUNDS = rounds(600)
TEXT = "The sun sets<s> on aaa bab, 12 käed ﬁ\n"
SAMPLES = ROOT / "tests" / "plugins" / "formats" / "samples"
SPLICES = [b"\0", b"\xff" * 9, b"\x80", b"\n", b" ", b"-1", b"99999999999", b"\xed\xa0\x80", b"\x0a\x00", b"\x18\x04"]
VALUES = [
    None,
    True,
    -1,
    2**40,
    1.5,
    "",
    "(",
    "\ud800",
    "Sequence",
    [],
    [[]],
    [None],
    {},
    {"type": []},
    {"content": ""},
]

pytestmark = pytest.mark.kernel


def sentencepiece_model(model_type, **options):
    model, rng = io.BytesIO(), random.Random(0)
    lines = (" ".join("".join(rng.choices("sunet", k=4)) for _ in range(9)) for _ in range(50))
    options |= {"model_type": model_type, "vocab_size": 25, "minloglevel": 3}
    if "normalization_rule_tsv" not in options:
        options["normalization_rule_name"] = "identity"
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=lines, model_writer=model, num_threads=1, **options)
    return model.getvalue()


def ranks():
    tokens = [*(bytes([byte]) for byte in b"abenstu "), b"ab", b"un", b"sun", b"aa"]
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens))


def folder_files():
    config = {
        "tokenizer_class": "BertTokenizer",
        "do_lower_case": True,
        "mask_token": {"content": "<m>", "lstrip": True},
        "image_token": "<i>",
        "extra_special_tokens": ["<e>", {"content": "<f>"}],
        "added_tokens_decoder": {"6": {"content": "<m>", "special": True}},
        "chat_template": [{"name": "default", "template": "x"}],
    }
    return {"tokenizer_config.json": json.dumps(config).encode(), "vocab.txt": b"[UNK]\n[CLS]\n[SEP]\nsun\nset\n##s\n"}


def llama_files():
    config = {"tokenizer_class": "LlamaTokenizer", "legacy": False, "add_bos_token": True, "unk_token": "<unk>"}
    return {"tokenizer_config.json": json.dumps(config).encode(), "tokenizer.model": sentencepiece_model("bpe")}


def marian_files():
    vocab = {token: at for at, token in enumerate(["</s>", "<unk>", "<pad>", ">>est<<", *"▁sunet", "▁kä"])}
    return {"vocab.json": json.dumps(vocab).encode(), "source.spm": sentencepiece_model("unigram")}


def model_with_rules():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.tsv").write_text("61 61\t62\nA\t20\nFB01\t66 69\n")
        return sentencepiece_model("unigram", normalization_rule_tsv=f"{folder}/rules.tsv", user_defined_symbols=["\n"])


# For each target: what is loaded, and the files that it reads.
TARGETS = {
    "bpe": ("a.model", lambda: {"a.model": sentencepiece_model("bpe", user_defined_symbols=["<u>"])}),
    "unigram": ("a.model", lambda: {"a.model": sentencepiece_model("unigram")}),
    "tiktoken": (
        "a.tiktoken",
        lambda: {
            "a.tiktoken": ranks(),
            "a.tiktoken.json": rb'{"pat_str": "\\pL{1,3}+|.", "special_tokens": {"<s>": 20}}',
        },
    ),
    "merges": ("vocab.json", lambda: {"vocab.json": b'{"a":0,"b":1,"ab":2,"<s>":3}', "merges.txt": b"#version\na b\n"}),
    "folder": ("", folder_files),
    "llama": ("", llama_files),
    "marian": ("", marian_files),
    "rules": ("a.model", lambda: {"a.model": model_with_rules()}),
    **{path.stem: ("a.json", lambda path=path: {"a.json": path.read_bytes()}) for path in sorted(SAMPLES.iterdir())},
}


def damaged_bytes(data, rng):
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        patch = rng.choice([rng.randbytes(1), rng.randbytes(1), rng.choice(SPLICES), data[other : other + 9]])
        data = data[:at] + patch + data[at + rng.choice([len(patch), len(patch), len(patch), 0, 20, len(data)]) :]
    return data


def damaged_value(value, rng):
    if not value or not isinstance(value, dict | list) or rng.random() < 0.1:
        return rng.choice(VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = damaged_value(value[key], rng)
    if rng.random() < 0.1:
        del value[key]
    return value


def exercise(path, scratch):
    """Returns whether the file loaded."""
    try:
        tokenizer = lexigraft.load(path)
    except LexigraftError as error:
        assert str(error).startswith(str(scratch.parent)), "the message starts with the file"  # noqa: PT017
        return False
    with contextlib.suppress(LexigraftError):
        tokenizer.decode(tokenizer.encode(TEXT).ids)
    for name in ("out.model", "out.tiktoken", "vocab.txt", "vocab.json", "") if tokenizer.id_limit < 1000 else ():
        with contextlib.suppress(LexigraftError):
            lexigraft.export(tokenizer, f"{scratch}/{name}")
    return True


@pytest.mark.parametrize("target", TARGETS)
def test_a_damaged_file_is_read_or_refused(tmp_path, monkeypatch, target):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    entry, make = TARGETS[target]
    clean, rng, outcomes = make(), random.Random(target), set()
    for _ in range(ROUNDS):
        files, name = dict(clean), rng.choice(sorted(clean))
        if name.endswith(".json") and rng.random() < 0.8:
            files[name] = json.dumps(damaged_value(json.loads(clean[name]), rng)).encode()
        else:
            files[name] = damaged_bytes(clean[name], rng)
        for name, data in files.items():
            (tmp_path / name).write_bytes(data)
        with warnings.catch_warnings(action="ignore", category=LexigraftWarning):
            outcomes.add(exercise(tmp_path / entry, tmp_path / "out"))
    assert outcomes == {True, False}
