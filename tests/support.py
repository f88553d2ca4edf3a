"""The shared data, the reference, and awkward text."""

import gzip
import json
import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

from hypothesis import strategies as st

import lexigraft

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
TOKENIZERS = [
    *("gpt2", "roberta", "whisper", "smollm2", "modernbert", "cl100k", "o200k"),
    *("qwen", "mistral", "bert", "mbert", "t5", "xlmr"),
]
CORPORA = ["english", "code", "multilingual", "estonian"]

FRAGMENTS = [
    *"aabbcABzst  \n\t\r.,!-'_/<>#0123",
    *("  ", "\r\n", "'s", "'LL", "ab", "the", " the", "12345", "##", "▁", "Ġ", "\x00", "\x10", "\x1c", "\x7f"),
    *(
        "é",
        "e\u0301",
        "\u0323\u0301",
        "ß",
        "İ",
        "Σ",
        "ſ",
        "ǅ",
        "ﬁ",
        "²",
        "٣",
        "я",
        "中",
        "文",
        "カ",
        "ー",
        "한",
        "\u1100\u1161",
    ),
    *(
        "\x85",
        "\xa0",
        "\xad",
        "\u2003",
        "\u200b",
        "\u200d",
        "\u3000",
        "\ufeff",
        "\ufffd",
        "¿",
        "€",
        "😀",
        "🇪🇪",
        "\U0010ffff",
    ),
]
awkward_text = st.lists(st.sampled_from(FRAGMENTS) | st.characters(codec="utf-8"), max_size=24).map("".join)


def tokenizer_path(name):
    return SHARED / "tokenizers" / f"{name}.json"


@cache
def corpus(name):
    with gzip.open(SHARED / "corpus" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line)["text"] for line in lines]


@cache
def shared_tokenizer(name):
    return lexigraft.Tokenizer.from_file(tokenizer_path(name))


def reference(source):
    """The reference's tokenizer for the name of a shared file, a tokenizer.json as a dict, or what ours saves."""
    import tokenizers

    if isinstance(source, str):
        return tokenizers.Tokenizer.from_file(str(tokenizer_path(source)))
    return tokenizers.Tokenizer.from_str(json.dumps(source) if isinstance(source, dict) else source.to_str())


@contextmanager
def pure():
    """Force Python. A tokenizer chooses its path when it is first used, so make it and use it inside the block."""
    with mock.patch.dict(os.environ, LEXIGRAFT_PURE="1"):
        yield


def run_python(code, timeout=120, **options):
    """Run some code in a new interpreter that can import the test modules."""
    env = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    }
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, env=env, check=False, **options)
