"""Damaged vocabularies and random text: the kernels must do what Python does, and not crash."""

import json
import random

import pytest

from effort import rounds
from lexigraft import InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import Extension, Pruning, Training
from lexigraft_unigram import UnigramTrainer
from support import FRAGMENTS, pure

pytestmark = pytest.mark.kernel
ROUNDS = rounds(1200)
SPLINTERS = [
    *(bytes([byte]) for byte in b'[]{},"\\-+.eE019 \n\x00\x80\xc3\xff'),
    *(b"\\u", b"\\ud83d", b"\\ude00", b"\\u0000", b"null", b"e308", b"e-400", b"9" * 20, b"0" * 30, b'["",0],'),
]


def text_of(draw, fragments, most):
    return "".join(draw.choices(fragments, k=draw.randint(1, most)))


def same_on_both_paths(work, *arguments):
    def outcome():
        try:
            return work(*arguments)
        except InvalidValueError as error:
            return str(error)

    native = outcome()
    with pure():
        assert outcome() == native
    return native


def load_and_encode(path, texts):
    tokenizer = Tokenizer.from_file(path)
    encodings = [tokenizer.encode(text, seed=1) for text in texts]
    return tokenizer.to_str(), [(encoding.ids, encoding.offsets) for encoding in encodings]


def test_damaged_vocabularies_are_read_or_refused_alike(tmp_path):
    path, refused = tmp_path / "tokenizer.json", 0
    for seed in range(ROUNDS):
        draw = random.Random(seed)
        fragments = draw.sample(FRAGMENTS, 5)
        pieces = [
            (text_of(draw, fragments, 3), draw.uniform(-9, 1) * draw.choice([1, 1, 1e-9, 1e307])) for _ in range(12)
        ]
        vocab = bytearray(json.dumps(pieces, ensure_ascii=draw.random() < 0.5).encode())
        for _ in range(draw.randint(0, 2)):
            at = draw.randrange(len(vocab))
            vocab[at : at + draw.randint(0, 2)] = draw.choice(SPLINTERS)
        options = draw.choice(
            [b'"unk_id":0', b'"unk_id":3,"alpha":0.5', b'"unk_id":1,"byte_fallback":true', b'"unk_id":null']
        )
        path.write_bytes(b'{"version":"1.0","model":{"type":"Unigram",%b,"vocab":%b}}' % (options, vocab))
        texts = [text_of(draw, fragments, most) for most in (3, 20, 600)]
        refused += isinstance(same_on_both_paths(load_and_encode, path, texts), str)
    assert 0 < refused < ROUNDS


def train_extend_and_prune(trainer, first, second, count):
    model = trainer.train(first, Training())
    extended = model.extend(second, Extension(ids=range(len(model.vocab), len(model.vocab) + count), keep=first))
    return extended.pieces, extended.prune(second, Pruning(remove=min(count, 2))).pieces


def test_random_words_are_learned_from_alike():
    for seed in range(ROUNDS // 5):
        draw = random.Random(seed)
        fragments = draw.sample(FRAGMENTS, draw.randint(1, 6))
        first, second = (
            WordCounts(
                {text_of(draw, fragments, 20): draw.choice([1, 2, 50, 2**63 - 1]) for _ in range(draw.randint(0, 9))}
            )
            for _ in range(2)
        )
        trainer = UnigramTrainer(vocab_size=draw.randint(10, 60), max_piece_length=draw.choice([2, 8, 9, 16, 99]))
        same_on_both_paths(train_extend_and_prune, trainer, first, second, draw.randint(1, 20))
