"""No job loses a file: outputs never replace inputs, and only our own files are deleted."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import lexigraft
from commands import LEXIGRAFT, as_reference, command, succeed, write


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def model():
    succeed("convert", "base.json", "-o", "model/")
    write("model/model.safetensors", "weights")


@pytest.mark.posix
@pytest.mark.parametrize(
    "line",
    [
        "extend base.json --counts n.json --new-tokens 5 -o n.json",
        "extend base.json --counts n.json --new-tokens 5 -o link.json",
        "extend base.json --counts n.json --new-tokens 5 -o hard.json",
        "extend base.json estonian.txt --keep english.txt --new-tokens 5 -o ./english.txt",
        "extend model estonian.txt --new-tokens 5 -o model/tokenizer_config.json",
        "extend model estonian.txt --new-tokens 5 -o model/model.safetensors",
        "extend base.json model/tokenizer.json --format text --new-tokens 5 -o model/",
        "extend base.json merges.txt --new-tokens 5 -o vocab.json",
        "count base.json english.txt --counts n.json -o n.json",
        "count model english.txt -o model/tokenizer.json",
        "encode model english.txt -o model/tokenizer.json",
        "decode model --ids 1 -o model/tokenizer_config.json",
        "compare model base.json english.txt -o model/tokenizer.json",
        "add base.json --terms english.txt -o english.txt",
        "run p.json",
        "run p.json --set steps.save.path=n.json",
        "run p.json --set steps.save.path=out.json --set steps.count.path=base.json",
    ],
)
def test_no_output_replaces_an_input(model, line):
    succeed("count", "base.json", "estonian.txt", "-o", "n.json")
    os.symlink("n.json", "link.json")
    os.link("n.json", "hard.json")
    write("merges.txt", "my notes on merges")
    steps = [{"type": "save", "path": "p.json"}, {"type": "count", "counts": "n.json", "path": "m.json"}]
    write("p.json", {"tokenizer": "base.json", "steps": steps})
    before = contents()
    assert "also an input" in command(*line.split()).err
    assert contents() == before


def test_two_outputs_cannot_share_a_name():
    steps = [{"type": "count", "corpus": "english.txt", "path": "x.json"}, {"type": "save", "path": "x.json"}]
    assert "two outputs" in command("run", write("p.json", {"tokenizer": "base.json", "steps": steps})).err


def test_a_file_behind_standard_input_is_an_input():
    before = contents()
    with open("english.txt", "rb") as text:
        arguments = [*LEXIGRAFT, "encode", "base.json", "-o", "english.txt"]
        assert b"also an input" in subprocess.run(arguments, stdin=text, capture_output=True).stderr
    assert contents() == before


@pytest.mark.parametrize("name", ["base.json", "config.json"])
def test_a_tokenizer_is_updated_in_place(name):
    os.rename("base.json", name)
    assert succeed("extend", name, "estonian.txt", "--new-tokens", 5, "-q", "-o", name).err == ""
    assert as_reference(name).get_vocab_size() == 305


@pytest.mark.parametrize("first", [True, False], ids=["before the first run", "after it"])
def test_shards_beside_the_corpus_delete_nothing_of_it(first):
    write("data/a.txt", "the dog")
    if not first:
        succeed("encode", "base.json", "data", "--shards", "data")
        write("data/20261226-000001.npy", "mine")
    write("data/20261226.json", [{"text": "the fox"}])
    succeed("encode", "base.json", "data/a.txt", "data/*.json", "--shards", "data")
    assert json.loads(Path("data/manifest.json").read_bytes())["documents"] == 2
    assert Path("data/20261226.json").exists()
    assert first or Path("data/20261226-000001.npy").read_text() == "mine"


@pytest.mark.parametrize(
    "line",
    [
        "encode base.json data --shards data/shards",
        "encode base.json data --shards data",
        "extend base.json data --new-tokens 5 --checkpoint data/progress -o out.json",
        "extend base.json data --new-tokens 5 -o data/out.json",
        "extend base.json data --new-tokens 5 -o data/out/",
        "count base.json data -o data/n.json",
    ],
)
def test_our_own_output_is_not_corpus(line):
    os.renames("estonian.txt", "data/estonian.txt")
    succeed(*line.split())
    before = contents()
    assert succeed(*line.split(), "-q").err == ""
    assert contents() == before


def test_a_manifest_that_is_not_ours_stays():
    succeed("encode", "base.json", "english.txt", "--shards", "out")
    write("out/manifest.json", {"mine": True})
    assert "choose another folder" in command("encode", "base.json", "estonian.txt", "--shards", "out").err


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs locks")
def test_the_next_run_clears_what_a_killed_run_left_but_not_a_live_runs():
    code = """
from lexigraft_scale.budget import scratch_folder
from lexigraft.plugin import open_atomically
with scratch_folder("progress"), open_atomically("n.json") as file:
    file.write(b"half"), file.flush(), print(flush=True), input()
"""

    def left_after_a_run():
        for lock in Path("progress").glob("*/.lock"):
            os.utime(lock, (0, 0))
        tokenizer = lexigraft.load("base.json")
        lexigraft.count_words(tokenizer, ["a"], memory_budget="1MB", checkpoint="progress").save("n.json")
        return len(list(Path("progress").glob("lexigraft-spills-*"))), len(list(Path().glob(".n.json.*")))

    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        assert left_after_a_run() == (1, 1)
        other.kill()
    assert left_after_a_run() == (0, 0)
