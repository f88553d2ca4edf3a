"""Seeded fuzzing of the merges reader and the BPE kernels."""

import json
import random

import msgspec
import pytest

from bpe_support import pure_and_native, random_counts, random_model, random_words, tokenizer_file
from effort import rounds
from lexigraft import LexigraftError, Tokenizer, WordCounts, default_registry
from lexigraft.plugin import Extension, Fields, Pruning
from lexigraft_bpe import BPE

pytestmark = [pytest.mark.kernel, pytest.mark.filterwarnings("ignore::lexigraft.LexigraftWarning")]

ROUNDS = rounds(120)
SPLINTERS = [
    *(b'"', b"[", b"]", b",", b" ", b"\n", b"\\", b"\\u", b"\\u0061", b"\\ud83d", b"\\ud83d\\ude00", b"\\n", b"null"),
    *(b"\xff", b"\xc3", b"7", b'""', b'"#version",', b'["a","a"],', b'"a a",', b"[]", b"{}", b"a" * 70),
]


def outcome(run):
    try:
        return run()
    except LexigraftError as error:
        return str(error)


def assert_paths_agree(run, *arguments):
    python, native = pure_and_native(lambda: outcome(lambda: run(*arguments)))
    assert native == python


def read(spec, merges):
    values = {key: msgspec.Raw(json.dumps(value)) for key, value in spec.items()} | {"merges": msgspec.Raw(merges)}
    return BPE.from_fields(Fields(values, "fuzz", "model", default_registry())).merges.ids


def is_well_formed(data):
    """The envelope hands on only what it could skip over."""
    try:
        msgspec.json.decode(data, type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return True


def test_damaged_merges_are_read_alike_or_refused_alike():
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        spec, _ = random_model(rng)
        whole = json.dumps(spec["merges"][:40], ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1])).encode()
        for _ in range(10):
            data = bytearray(whole)
            for _ in range(rng.randint(0, 2)):
                at = rng.randrange(len(data) + 1)
                data[at : at + rng.choice([0, 0, 1, 3, len(data)])] = rng.choice([b"", *SPLINTERS])
            if is_well_formed(data):
                assert_paths_agree(read, spec, bytes(data))
            else:
                outcome(lambda spec=spec, data=data: read(spec, bytes(data)))


def encode(spec, words):
    batch = Tokenizer.from_str(tokenizer_file(spec)).encode_batch(words, seed=1)
    return [(encoding.ids, encoding.offsets) for encoding in batch]


def operate(spec, counts, remove):
    model = Tokenizer.from_str(tokenizer_file(spec)).model
    words, first = WordCounts(counts), model.vocab.id_limit
    extended = model.extend(words, Extension(ids=range(first, first + 30)))
    return extended, extended.prune(words, Pruning(remove=remove))


def test_odd_models_encode_extend_and_prune_alike():
    for seed in range(ROUNDS):
        rng = random.Random(-seed)
        spec, chars = random_model(rng, dropout=True, shared_ids=True)
        if rng.random() < 0.1:
            spec["unk_token"] = "absent"
        assert_paths_agree(encode, spec, random_words(rng, spec, chars))
        assert_paths_agree(operate, spec, random_counts(rng, [*chars, "\U0010ffff"]), rng.randint(0, 9))
