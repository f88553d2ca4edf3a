"""Each pre-tokenizer in the table cuts text as the real llama.cpp does under that name."""

import json
import subprocess
from itertools import pairwise

import pytest

import lexigraft
import llama_cpp_support
from lexigraft import InvalidValueError, Tokenizer
from lexigraft_formats.byte_level import byte_level
from lexigraft_formats.gguf.metadata import read_metadata
from lexigraft_formats.gguf.pre_tokenizers import BY_NAME, PRES, steps_for

pytest.importorskip("gguf")
tokenizers = pytest.importorskip("tokenizers")
# The quick tests run without llama.cpp, so these count as slow.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*may give other ids", "ignore:.*ids may differ")]

TEXT = (
    "By the way, I'm sure she'll pay $1234567.89 (or 12345) in 2024... OK?!\n\n"
    "def f(x):\n\tif x_y >= 10:  # a/b\n          return [x,\t-1];\n \n/path\n"
    "Päike loojub, Türkiye'de «привет» — 你好，世界。こんにちは 안녕 하세요! مرحبا 🙂 the end"
)


def split(pattern, behavior="Isolated"):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": False}


def published_steps(name):
    """The pipeline as the model's tokenizer.json spells it, where that is not a plain list of patterns."""
    patterns = BY_NAME[name].patterns
    if name == "chameleon":
        isolated = [{"type": "Digits", "individual_digits": True}, {"type": "Punctuation", "behavior": "Isolated"}]
        return [*map(split, patterns[:3]), *isolated, byte_level(use_regex=True)]
    first = {
        "superbpe": {"type": "Digits", "individual_digits": False},
        "laguna": split(r"(?:\r?\n)+(?!\r?\n)", "MergedWithNext"),
    }
    return [first[name], *steps_for(patterns[1:])] if name in first else steps_for(patterns)


def revealing(name, text):
    """A tokenizer in which each word of a text, and each two neighbours, are a token, so that a wrong cut shows."""
    model = {"type": "BPE", "vocab": {}, "merges": [], "ignore_merges": BY_NAME[name].ignore_merges}
    document = {"model": model, "pre_tokenizer": {"type": "Sequence", "pretokenizers": published_steps(name)}}
    peer = tokenizers.Tokenizer.from_str(json.dumps(document))
    cutter, peer.pre_tokenizer = peer.pre_tokenizer, None
    words = [word for word, _ in cutter.pre_tokenize_str(text)]
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False)
    peer.train_from_iterator([*words, *map("".join, pairwise(words))], trainer)
    peer.pre_tokenizer = cutter
    return peer


def their_ids(path, text):
    command = [llama_cpp_support.programs() / "llama-tokenize", "-m", path, "--stdin", "--ids", "--no-escape"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=60, check=False)
    if b"unknown pre-tokenizer type" in done.stderr:
        pytest.skip("this build of llama.cpp is older than the pre-tokenizer")
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
    return json.loads(done.stdout)


@pytest.mark.parametrize("pre", PRES, ids=lambda pre: pre.name)
def test_llama_cpp_cuts_ordinary_text_as_the_pipeline_does(pre, tmp_path):
    peer = revealing(pre.name, TEXT)
    ours, expected = Tokenizer.from_str(peer.to_str()), peer.encode(TEXT).ids
    lexigraft.export(ours, path := tmp_path / "vocabulary.gguf", lossy=bool(pre.wrong_for))
    assert BY_NAME[read_metadata(path)["tokenizer.ggml.pre"]].patterns == pre.patterns
    assert list(ours.encode(TEXT).ids) == list(lexigraft.load(path).encode(TEXT).ids) == expected
    assert their_ids(path, TEXT) == expected


@pytest.mark.parametrize("text", ["x = [\n    1,\n    2]", "ภาษาไทยเป็นภาษาราชการ"])
def test_afmoe_is_refused_because_llama_cpp_cuts_ordinary_text_in_another_way(text, tmp_path):
    peer = revealing("afmoe", text)
    ours, path = Tokenizer.from_str(peer.to_str()), tmp_path / "vocabulary.gguf"
    with pytest.raises(InvalidValueError, match=r"afmoe gives other ids even with the published tokenizer.*lossy"):
        lexigraft.export(ours, path)
    lexigraft.export(ours, path, lossy=True)
    assert their_ids(path, text) != peer.encode(text).ids
