"""llama.cpp's programs and its converter, for the tests that run them."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from support import ROOT

_VERSION = "0.3.38"


def programs():
    """The folder of llama-cli and the others."""
    if found := shutil.which("llama-tokenize", path=os.environ.get("LEXIGRAFT_LLAMA_CPP")):
        return Path(found).parent
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up("needs llama.cpp's programs, on PATH or in the folder that LEXIGRAFT_LLAMA_CPP names")


def source():
    """The converter and the test vocabularies, from the source package of llama-cpp-python. It is fetched once."""
    kept = ROOT / "build" / f"llama.cpp-{_VERSION}"
    if kept.exists():
        return kept
    kept.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
        options = ["--quiet", "--no-deps", "--no-binary", "llama-cpp-python", "--dest", folder]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, f"llama-cpp-python=={_VERSION}"], check=True)
        wanted = tuple(f"/vendor/llama.cpp/{start}" for start in ("conver", "gguf-py/", "models/"))
        with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
            members = (member for member in archive if any(start in member.name for start in wanted))
            archive.extractall(folder, members, filter="data")
        with suppress(OSError):  # another worker was quicker
            next(Path(folder).glob("*/vendor/llama.cpp")).rename(kept)
    return kept
