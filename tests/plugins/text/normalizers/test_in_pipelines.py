"""Normalizers in a tokenizer: offsets, the opening of the input, files and bad options."""

import base64
import copy
import json
import pickle
import random
import struct
from contextlib import nullcontext
from functools import reduce

import pytest

from lexigraft import FileError, InvalidValueError, Tokenizer
from lexigraft_text import Regex
from lexigraft_text.normalizers import (
    NFC,
    NFD,
    NFKC,
    NFKD,
    BertNormalizer,
    ByteLevel,
    Lowercase,
    Nmt,
    Precompiled,
    Prepend,
    Replace,
    Sequence,
    Strip,
    StripAccents,
)
from lexigraft_text.normalizers.byte_level import ALPHABET, to_bytes
from lexigraft_text.pre_tokenizers import Metaspace, WhitespaceSplit
from lexigraft_text.pre_tokenizers import Sequence as Splitters
from rewriting import charsmap, reference_with
from support import pure, reference

TABLE = charsmap({"\x10": "", "ﬁ": "fi", "e\u0301": "é", "\r": " "})
EVERY = [
    *(NFC(), NFD(), NFKC(), NFKD(), Lowercase(), StripAccents(), Nmt(), ByteLevel(), Strip(right=False), Prepend("a ")),
    *(BertNormalizer(), Replace("a ", "b c"), Replace(Regex(" {2,}"), " "), Precompiled(TABLE)),
    Sequence([NFD(), Sequence([StripAccents()]), Sequence([])]),
]
both_paths = pytest.mark.parametrize("path", [nullcontext, pure], ids=["default", "python"])


def load(normalizer):
    """Our tokenizer from this JSON for a normalizer, with a token for each character."""
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    pipeline = {"normalizer": normalizer, "pre_tokenizer": {"type": "FixedLength", "length": 1}, "model": model}
    return Tokenizer.from_str(json.dumps({"version": "1.0", **pipeline}))


def by_character(normalizer):
    return load(None).replace(normalizer=normalizer)


@both_paths
@pytest.mark.parametrize(
    ("normalizer", "text", "offsets"),
    [
        (NFC(), "xe\u0301 y", [(0, 1), (1, 3), (3, 4), (4, 5)]),
        (NFC(), "\u1100\u1161\u11a8!", [(0, 3), (3, 4)]),
        (NFC(), "a\u0316\u0301b", [(0, 3), (0, 3), (3, 4)]),
        (NFD(), "a\u0301\u0323", [(0, 1), (1, 3), (1, 3)]),
        (BertNormalizer(), "\x00e\u0301中", [(1, 2), (3, 4), (3, 4), (3, 4)]),
        (Replace("ab", "x"), "cabd", [(0, 1), (1, 3), (3, 4)]),
        (Replace(Regex(" {2,}"), " "), "a   b", [(0, 1), (1, 4), (4, 5)]),
        (Precompiled(TABLE), "\x10\x10cat", [(2, 3), (3, 4), (4, 5)]),
        (Precompiled(TABLE), "ﬁ\x10e\u0301", [(0, 1), (0, 1), (2, 4)]),
        (Precompiled(TABLE), "a\r\nb", [(0, 1), (1, 2), (3, 4)]),
        (Sequence([Strip(), Prepend("▁"), NFKC()]), " ﬁx ", [(1, 2), (1, 2), (1, 2), (2, 3)]),
    ],
)
def test_a_span_covers_the_characters_that_made_it(path, normalizer, text, offsets):
    with path():
        assert by_character(normalizer).encode(text).offsets == offsets


@both_paths
@pytest.mark.parametrize("normalizer", EVERY, ids=repr)
def test_the_words_that_open_the_input_are_the_references(path, normalizer):
    generator = random.Random(1)
    texts = ["".join(generator.choices(["a", " ", " ", "\x10", "ﬁ", "中", "´", "e\u0301"], k=3)) for _ in range(300)]
    with path():
        splitter = Splitters([WhitespaceSplit(), Metaspace(prepend_scheme="first")])
        tok = load(None).replace(normalizer=normalizer, pre_tokenizer=splitter)
        words = {word for text in texts for word, _ in tok.pre_tokenize(text)}
        vocab = {word: number for number, word in enumerate(["?", *sorted(words)])}
        tok = tok.with_model(type(tok.model)(vocab, unk_token="?"))
        assert [row.ids for row in tok.encode_batch(texts)] == [row.ids for row in reference(tok).encode_batch(texts)]


@pytest.mark.parametrize("normalizer", EVERY, ids=repr)
def test_saving_pickling_and_copying_keep_a_normalizer(normalizer):
    assert normalizer.normalize("") == ""
    normalizer.normalize("fills the caches")
    saved = by_character(normalizer).to_str()
    assert Tokenizer.from_str(saved).normalizer == normalizer
    assert json.loads(saved)["normalizer"] == json.loads(reference_with(normalizer).to_str())["normalizer"]
    assert pickle.loads(pickle.dumps(normalizer)) == copy.deepcopy(normalizer) == normalizer


@pytest.mark.parametrize(
    "spelling",
    [
        {"clean_text": False, "handle_chinese_chars": True, "lowercase": True},
        {"type": "Bert", "clean_text": True, "handle_chinese_chars": False, "strip_accents": True, "lowercase": False},
        {"strip_left": False, "strip_right": True},
        {"normalizers": [{"type": "NFC"}, {"prepend": "x"}]},
        {"pattern": {"Regex": "a+"}, "content": "b"},
        {"prepend": "▁"},
        {"type": "Strip", "strip_left": True, "strip_right": False, "left": False},
    ],
    ids=str,
)
def test_old_spellings_mean_what_they_do_to_the_reference(spelling):
    assert (
        json.loads(load(spelling).to_str())["normalizer"] == json.loads(reference_with(spelling).to_str())["normalizer"]
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: BertNormalizer(lowercase="no"), "lowercase must be True or False, not 'no'"),
        (lambda: BertNormalizer(strip_accents=0), "strip_accents must be True or False"),
        (lambda: Strip(left=None), "left must be True or False"),
        (lambda: Prepend(b"a"), "prepend must be a str"),
        (lambda: Prepend("\ud800"), "lone surrogate"),
        (lambda: Replace(1, "a"), "pattern must be"),
        (lambda: Replace("a", None), "content must be a str"),
        (lambda: Precompiled("AAAA"), "precompiled_charsmap must be bytes"),
        (lambda: Sequence(NFC()), "must be a list of normalizers"),
        (lambda: Sequence([NFC(), Lowercase]), r"normalizers\[1\] must be an instance"),
        (lambda: Sequence([WhitespaceSplit()]), r"normalizers\[0\] must be an instance"),
        (lambda: reduce(lambda inner, _: Sequence([inner]), range(10_000), NFC()), "nested more than 32 deep"),
        (lambda: Sequence([Metaspace()]), r"normalizers\[0\] must be an instance"),
    ],
)
def test_a_bad_option_is_refused_by_name(make, message):
    with pytest.raises(InvalidValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("blob", "cause"),
    [(b"", "has 0 bytes"), (TABLE[:100], "has 100 bytes and declares a trie of"), (TABLE + b"\xff", "is not UTF-8")],
    ids=["empty", "cut short", "not UTF-8"],
)
def test_a_damaged_table_is_refused_at_load(blob, cause):
    with pytest.raises(FileError, match=f"normalizer: precompiled_charsmap is damaged: .*{cause}"):
        load({"type": "Precompiled", "precompiled_charsmap": base64.b64encode(blob).decode()})


@both_paths
def test_a_trie_that_points_outside_itself_is_an_error_in_use(path):
    with path(), pytest.raises(InvalidValueError, match="has 1 units and refers to unit 97"):
        by_character(Precompiled(struct.pack("<II", 4, 0))).encode("a")


@both_paths
def test_a_replacement_may_be_longer_than_the_kernel_takes(path):
    with path():
        offsets = by_character(Precompiled(charsmap({"a": "b" * 2000}))).encode("ca").offsets
    assert offsets == [(0, 1)] + [(1, 2)] * 2000


@both_paths
def test_steps_that_multiply_the_text_are_stopped(path):
    doubling = Sequence([Replace("a", "aa")] * 60)
    with path(), pytest.raises(InvalidValueError, match="times longer"):
        by_character(doubling).encode("a")
    with pytest.raises(InvalidValueError, match="times longer"):
        doubling.normalize("a")


def test_the_byte_alphabet_is_the_references_and_spells_every_byte():
    from tokenizers import pre_tokenizers

    assert sorted(ByteLevel().alphabet) == sorted(pre_tokenizers.ByteLevel.alphabet())
    assert to_bytes(ALPHABET) == bytes(range(256))
    assert ByteLevel().to_bytes("ĠÃ©") == " é".encode()
    assert ByteLevel().to_bytes("a b") is None
