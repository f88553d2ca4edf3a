"""Reading the examples of a page, and running them as its reader would: in order, in a new process and folder."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from manual.stand_ins import STAND_INS
from support import ROOT

_BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)", re.MULTILINE)


def examples_in(markdown):
    """Each block of Python and each command, with its language."""
    return [
        (language, code)
        for language, block in _BLOCK.findall(markdown)
        for code in ([block] if language == "python" else _COMMAND.findall(block))
    ]


def todays_pages():
    paths = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    return {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in paths}


class Reader:
    """Someone who is about to follow a page: their folder, their environment, and what they will type."""

    def __init__(self, examples, home):
        self.examples, self.home, self.folder = examples, home, home / "work"
        self.folder.mkdir()
        self.environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(home / "hub")}
        self.search("PATH", Path(sys.executable).parent)

    def search(self, variable, folder):
        self.environment[variable] = os.pathsep.join(filter(None, [str(folder), self.environment.get(variable)]))

    def meets(self, pattern):
        return any(re.search(pattern, code, re.MULTILINE) for _, code in self.examples)

    def rewrite(self, pattern, replacement):
        self.examples = [(language, re.sub(pattern, replacement, code)) for language, code in self.examples]

    def script(self):
        shell = "__import__('subprocess').run(['bash', '-o', 'pipefail', '-c', {!r}], check=True)"
        return "\n".join(code if language == "python" else shell.format(code) for language, code in self.examples)


def run_examples(examples, home):
    reader = Reader(examples, home)
    for library in ("torch", "transformers", "peft"):
        if reader.meets(rf"^(import|from) {library}\b"):
            pytest.importorskip(library)
    for pattern, prepare in STAND_INS:
        if reader.meets(pattern):
            prepare(reader)
    (home / "page.py").write_text(reader.script(), "utf-8")
    with open(home / "output", "wb") as output:
        process = subprocess.Popen(
            [sys.executable, home / "page.py"],
            cwd=reader.folder,
            env=reader.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=600)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # and with it any server that the page started
    assert process.wait() == 0, (home / "output").read_text("utf-8", "replace")[-6000:]
