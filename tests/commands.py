"""Small texts and tokenizers for the tests of commands, pipelines and reports, and a way to run a command."""

import contextlib
import io
import json
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import tokenizers

from lexigraft_workflows.cli.program import main

ENGLISH = [
    "The quick brown fox jumps over the lazy dog.",
    "A lazy dog sleeps in the sun, and the fox runs over the hill.",
    "Then the sun sets, and the brown dog wakes.",
]
ESTONIAN = [
    "Väle pruun rebane hüppab üle laisa koera.",
    "Laisk koer magab päikese käes ja rebane jookseb üle mäe.",
    "Siis päike loojub ja pruun koer ärkab.",
]
LEXIGRAFT = [sys.executable, "-m", "lexigraft"]


@cache
def base_json():
    """Byte-level BPE that the reference trains on `ENGLISH`: 300 tokens, of which `<eos>` is the first."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=300, special_tokens=["<eos>"], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(ENGLISH, trainer)
    return tokenizer.to_str()


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes((text if isinstance(text, str) else json.dumps(text)).encode())
    return str(path)


def fill(folder):
    write(folder / "base.json", base_json())
    write(folder / "english.txt", "\n".join(ENGLISH) + "\n")
    write(folder / "estonian.txt", "\n".join(ESTONIAN) + "\n")


def as_reference(path):
    return tokenizers.Tokenizer.from_file(str(path))


class Result(NamedTuple):
    code: int
    out: str
    err: str


def command(*arguments):
    """Run a command line in this process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    return Result(code, out.getvalue(), err.getvalue())


def succeed(*arguments):
    result = command(*arguments)
    assert result.code == 0, result.err
    return result
