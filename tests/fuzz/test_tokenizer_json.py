"""Damaged files must load and work, or be refused with our own error."""

import json
import random
import warnings

import pytest

from effort import rounds
from lexigraft import LexigraftError, LexigraftWarning, Padding, Tokenizer, Truncation
from small import trained
from support import pure

pytestmark = pytest.mark.kernel
ROUNDS = rounds(1200)
VALUES = [
    None,
    True,
    -1,
    0,
    1,
    70,
    2**24,
    2**32,
    2**64,
    1.5,
    "",
    " ",
    "a",
    "é",
    "\x00",
    "Sequence",
    [],
    [[]],
    ["a", "b"],
    {},
    {"a": 0},
]
BYTES = [b'"', b"\\", b"\\u", b"\\ud800", b"\\u0000", b"{", b"]", b",", b"0", b"-", b"e9", b"\xff", b"\xc3", b"\n", b""]


def damage_value(document, rng):
    node = document
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85):
            break
        node = node[key]
    if rng.random() < 0.25:
        del node[key]
    else:
        node[key] = json.loads(json.dumps(rng.choice(VALUES)))


def damaged(text, rng):
    document = json.loads(text)
    for _ in range(rng.randrange(3)):
        damage_value(document, rng)
    data = bytearray(json.dumps(document, ensure_ascii=rng.random() < 0.5).encode())
    if rng.random() < 0.4:
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(3)] = rng.choice(BYTES)
    return bytes(data)


def outcome(data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LexigraftWarning)
        try:
            tok = Tokenizer.from_str(data)
            encoding = tok.encode("The  sea, päike 中 <s>[SEP]", "shells 12", seed=0)
            return encoding.ids, encoding.offsets, tok.decode(encoding.ids, skip_unknown_ids=True), tok.to_str()
        except LexigraftError as error:
            return str(error)


@pytest.mark.parametrize("style", ["gpt2", "llama3", "bert", "sentencepiece"])
def test_a_damaged_file_has_one_outcome_on_both_paths(style):
    tok = trained(style).with_tokens(["<x>"])
    text = tok.replace(truncation=Truncation(30), padding=Padding(32, pad_token="<x>")).to_str()
    kinds = set()
    for seed in range(ROUNDS):
        data = damaged(text, random.Random(seed))
        native = outcome(data)
        with pure():
            assert outcome(data) == native, seed
        kinds.add(type(native))
    assert kinds == {str, tuple}
