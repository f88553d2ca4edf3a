"""The files in which a folder repeats its vocabulary for tools that do not read tokenizer.json."""

import tempfile
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

import lexigraft
from lexigraft import InvalidValueError, LexigraftWarning, Tokenizer

_FORMATS: Final = {
    "vocab.txt": "vocab.txt",
    "vocab.json": "vocab.json",
    "tokenizer.model": "sentencepiece",
    "spiece.model": "sentencepiece",
    "tekken.json": "tekken",
}


def older_forms(tokenizer: Tokenizer, like: Path, *, with_pipeline: bool = False) -> dict[str, bytes]:
    """Return each such file of the folder `like` as it is for this tokenizer, if its format can hold that.

    With `with_pipeline`, a file is also left out if its readers would assume another pipeline, or lose a token's flags.
    """
    files: dict[str, bytes] = {}
    for name, format in _FORMATS.items():
        if (like / name).is_file():
            with tempfile.TemporaryDirectory() as trial, suppress(InvalidValueError, LexigraftWarning):
                options: dict[str, Any] = {"like": like / name} if format == "tekken" else {}
                with warnings.catch_warnings(action="error" if with_pipeline else "ignore", category=LexigraftWarning):
                    lexigraft.export(tokenizer, Path(trial, name), format=format, **options)
                files |= {
                    path.name: path.read_bytes() for path in Path(trial).iterdir() if (like / path.name).is_file()
                }
    return files
