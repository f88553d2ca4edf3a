"""Another package gets all six forms of an operation from one function and one hook."""

import importlib
import json
import shutil
import subprocess
import sys

import pytest

import lexigraft
from commands import command, fill, succeed, write
from lexigraft_workflows.cli import program

SOURCE = '''
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lexigraft import Tokenizer
from lexigraft.plugin import OutputFile, hookimpl


@dataclass
class Census:
    documents: int


def census(tokenizer: Tokenizer, texts: Iterable[str], output: OutputFile, longer_than: int = 0) -> Census:
    """List the documents that take many tokens.

    Args:
        longer_than: The most tokens that a short document has.
    """
    found = [text for text in texts if len(tokenizer.encode(text).ids) > longer_than]
    Path(output).write_text("|".join(found))
    return Census(len(found))


@hookimpl
def lexigraft_operations():
    return {"census": census}
'''
HELP = "The most tokens that a short document has."
STEP = {"type": "census", "corpus": "texts.txt", "output": "long.txt", "longer_than": 2}


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill(tmp_path)
    write("texts.txt", "q\nqqq\n")
    write("site/stranger.py", SOURCE)
    write("site/stranger-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: stranger\nVersion: 1\n")
    write("site/stranger-1.dist-info/entry_points.txt", "[lexigraft]\nstranger = stranger\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(program, "default_registry", lexigraft.Registry)
    yield
    sys.modules.pop("stranger", None)


def test_the_call_the_command_and_the_step_do_the_same(tmp_path):
    assert importlib.import_module("stranger").census(lexigraft.load("base.json"), ["q", "qqq"], "a", 2).documents == 1
    printed = succeed("census", "base.json", "texts.txt", "--longer-than", 2, "-o", "b", "--json").out
    assert json.loads(printed) == {"documents": 1}
    assert succeed("run", write("p.json", {"tokenizer": "base.json", "steps": [STEP]})).out == "Census(documents=1)\n"
    assert [(tmp_path / name).read_text() for name in ("a", "b", "long.txt")] == ["qqq"] * 3


def test_the_markers_protect_the_inputs():
    assert "also an input" in command("census", "base.json", "texts.txt", "-o", "texts.txt").err
    pipeline = {"tokenizer": "base.json", "steps": [STEP | {"output": "base.json"}]}
    assert "also an input" in command("run", write("p.json", pipeline)).err


def test_the_schema_has_its_keys():
    jsonschema = pytest.importorskip("jsonschema")
    printed = succeed("run", "--schema").out
    validator = jsonschema.Draft7Validator(json.loads(printed))
    assert validator.is_valid({"steps": [STEP]})
    assert not validator.is_valid({"steps": [STEP | {"longer_than": "2"}]})
    assert HELP in printed


def test_the_reference_pages_have_it():
    assert f"| `--longer-than N` | {HELP} (default: 0) |" in succeed("reference", "commands").out
    assert f"| `longer_than` | {HELP} (default: 0) |" in succeed("reference", "steps").out


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_shell_gets_its_options(shell):
    script = succeed("completion", shell).out
    assert "census" in script
    assert "longer-than" in script
    if shutil.which(shell):
        subprocess.run([shell, "-n", write("script", script)], check=True)
