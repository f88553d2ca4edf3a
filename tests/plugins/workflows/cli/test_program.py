"""What every command has in common. The tests that need real pipes, signals or a terminal start a process."""

import json
import os
import re
import select
import signal
import subprocess
import sys

import pytest

import lexigraft
from commands import ESTONIAN, LEXIGRAFT, as_reference, command, succeed, write
from support import ROOT


def process(*arguments, **environment):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*LEXIGRAFT, *arguments], env=os.environ | environment, **pipes)


def finish(*arguments, stdin=b"", **environment):
    with process(*arguments, **environment) as running:
        out, err = running.communicate(stdin, timeout=120)
    return running.returncode, out, err.decode()


@pytest.mark.parametrize(("page", "name"), [("commands", "cli.md"), ("steps", "config.md")])
def test_the_reference_pages_are_current(page, name):
    marker = f"<!-- The rest is the output of `lexigraft reference {page}`. -->\n\n"
    written = (ROOT / "docs/reference" / name).read_text(encoding="utf-8").partition(marker)[2]
    assert written == succeed("reference", page).out, f"replace the end of {name} with `lexigraft reference {page}`"


def test_a_repeated_option_keeps_every_value():
    write("pairs.jsonl", '{"a": "the dog", "b": "a fox"}\n')
    both = succeed("encode", "base.json", "pairs.jsonl", "--field", "a", "--field", "b").out
    assert both == succeed("encode", "base.json", "--text", "the dog\na fox").out
    assert succeed("encode", "base.json", "--text", "the dog", "--text", "a fox").out.count("\n") == 2
    count = ["count", "base.json", "pairs.jsonl", "--checkpoint", "progress", "-o", "n.json", "--field", "a"]
    for more, words in (([], {"the", "Ġdog"}), (["--field", "b"], {"the", "Ġdog", "a", "Ġfox"})):
        succeed(*count, *more)
        assert set(lexigraft.WordCounts.load("n.json")) == words
    write("kept.txt", ESTONIAN[0])
    keep = ["--keep", "kept.txt", "--keep", "english.txt"]
    succeed("extend", "base.json", "estonian.txt", "--new-tokens", 9, *keep, "-o", "o.json")
    assert succeed("encode", "o.json", "kept.txt").out == succeed("encode", "base.json", "kept.txt").out


def test_help_loads_nothing_heavy():
    code = "import sys; from lexigraft_workflows.cli.program import main; "
    code += "main(['--help']); main(['train', '-h']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    packages = {name.partition(".")[0] for name in loaded.splitlines()[-1].split()}
    assert packages & {"torch", "transformers", "numpy", "regex", "cattrs", "yaml", "tqdm", "distributed"} == set()


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("encod", 2, 'unknown command "encod"; did you mean "encode"'),
        ("encode base.json --tokns", 2, 'unknown option --tokns; did you mean "--tokens"'),
        ("encode base.json english.txt --text a", 2, "not both"),
        ("encode base.json english.txt --scheduler x", 2, "need --shards"),
        ("extend base.json english.txt -o o.json", 2, "--new-tokens"),
        ("extend base.json english.txt --new-tokens -5 -o o.json", 2, "whole number"),
        ("convert base.json -o a.json -o b.json", 2, "given twice"),
        ("convert base.json a.json", 2, "-o/--output"),
        ("train gpt2 english.txt --option a=1 --option a=2 -o o.json", 2, "the same key twice"),
        ("add base.json -o o.json", 2, "nothing to do"),
        ("add base.json a --fold --special -o o.json", 2, "not for fold"),
        ("add base.json --role eso=a -o o.json", 2, 'did you mean "eos"'),
        ("run a.toml --set size", 2, "key=value"),
        ("encode none.json english.txt", 1, "none.json: cannot read it"),
        ("encode base.json englsh.txt", 1, 'englsh.txt: no such file or folder; did you mean "english.txt"'),
        ("encode base.json english.txt -o english.txt", 1, "also an input"),
        ("encode half.json english.txt", 1, "half.json: "),
        (
            "train bert english.txt --option vocab_sise=9 -o o.json",
            1,
            'vocab_sise: unknown key; did you mean "vocab_size"',
        ),
        ("train bert english.txt --model Unigran -o o.json", 1, 'did you mean "Unigram"'),
        ("train gpt2 english.txt --vocab-size 4 -o o.json", 1, "at least 257"),
        ("compare base.json base.json english.txt -o report.pdf", 1, ".html, .json or .txt"),
        ("count base.json english.txt -o base.json", 1, "also an input"),
        ("train gpt2 blank.txt -o o.json", 1, "blank.txt: there is no text in it"),
        ("check none.json", 1, "none.json: cannot read it"),
    ],
)
def test_a_mistake_gets_one_line_and_an_exit_code(line, code, cause):
    write("blank.txt", "\n")
    write("half.json", '{"version": "1.0", "model": {')
    result = command(*line.split())
    assert (result.code, result.out) == (code, "")
    assert result.err.startswith("lexigraft: error: ")
    assert result.err.count("\n") == 1
    assert cause in result.err


def test_an_unexpected_error_has_a_traceback_only_on_request(monkeypatch):
    monkeypatch.setattr(lexigraft, "load", lambda *_, **__: 1 / 0)
    assert "ZeroDivisionError: division by zero (set LEXIGRAFT_TRACEBACK=1" in command("inspect", "base.json").err
    monkeypatch.setenv("LEXIGRAFT_TRACEBACK", "1")
    with pytest.raises(ZeroDivisionError):
        command("inspect", "base.json")


def test_encode_and_decode_round_trip_through_pipes_under_an_ascii_locale():
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "ascii"}
    text = "\n".join([*ESTONIAN, "日本語 \x1b[0m", ""]).encode()
    _, ids, _ = finish("encode", "base.json", stdin=text, **ascii_locale)
    assert finish("decode", "base.json", stdin=ids, **ascii_locale) == (0, text, "")
    assert "decoded  mäe".encode() in finish("inspect", "base.json", "--text", "mäe", **ascii_locale)[1]


@pytest.mark.posix
def test_encode_answers_each_line_as_it_comes_and_stops_quietly_on_ctrl_c():
    with process("encode", "base.json") as running:
        for text in ("the dog", "a fox"):
            running.stdin.write(f"{text}\n".encode())
            running.stdin.flush()
            assert select.select([running.stdout], [], [], 60)[0]
            assert json.loads(running.stdout.readline()) == as_reference("base.json").encode(text).ids
        running.send_signal(signal.SIGINT)
        assert (running.wait(60), running.stderr.read()) == (130, b"lexigraft: error: interrupted\n")


def test_training_reads_standard_input_and_refuses_an_empty_one():
    train = ["train", "gpt2", "--vocab-size", "260", "-o", "o.json", "-q"]
    assert finish(*train)[0] == 2
    assert finish(*train, stdin=b"zzzz zzzz") == (0, b"", "")
    assert "zzzz" in as_reference("o.json").get_vocab()


def test_a_closed_pipe_is_quiet():
    with process("encode", "base.json", "english.txt") as running:
        running.stdout.close()
        assert (running.stderr.read(), running.wait(60)) == (b"", 141)


def test_a_closed_pipe_does_not_cost_a_pipeline_its_result(folder):
    write("p.json", {"tokenizer": "base.json", "steps": [{"type": "inspect"}, {"type": "save", "path": "out.json"}]})
    with process("run", "p.json", "-q") as running:
        running.stdout.close()
        assert running.stderr.read() == b""
    assert (folder / "out.json").exists()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_one_line():
    with open("/dev/full", "wb") as full:
        result = subprocess.run([*LEXIGRAFT, "encode", "base.json", "english.txt"], stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (1, b"lexigraft: error: no space left on device\n")


def on_terminal(*arguments):
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    with (
        subprocess.Popen([*LEXIGRAFT, *map(str, arguments)], stdout=terminal, stderr=terminal),
        open(screen, "rb", 0) as file,
    ):
        os.close(terminal)
        shown = b""
        try:
            while chunk := file.read(4096):
                shown += chunk
        except OSError:  # how Linux tells that the other end is closed
            pass
    return shown.decode()


@pytest.mark.posix
def test_a_terminal_gets_escapes_and_progress_bars():
    ids = as_reference("base.json").encode("a\x1b[2J\x9b\u202eb").ids
    assert on_terminal("decode", "base.json", "--ids", *ids) == "a\\u001b[2J\\u009b\\u202eb\r\n"
    assert "Counting words" in on_terminal("extend", "base.json", "estonian.txt", "--new-tokens", 5, "-o", "o.json")


GREETER = '''
from lexigraft.plugin import hookimpl

class Greet:
    """Say hello."""

    def configure(self, parser):
        parser.add_argument("name")

    def run(self, args):
        print("hello", args.name)
        return 7

@hookimpl
def lexigraft_commands():
    return {"greet": Greet}
'''


def test_another_package_adds_a_command_beside_a_broken_one(folder):
    for name, source in (("greeter", GREETER), ("broken", "raise RuntimeError('no')")):
        write(f"site/{name}.py", source)
        write(f"site/{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        write(f"site/{name}-1.dist-info/entry_points.txt", f"[lexigraft]\n{name} = {name}\n")
    site = {"PYTHONPATH": os.pathsep.join([str(folder / "site"), *filter(None, [os.environ.get("PYTHONPATH")])])}
    warning = "lexigraft: warning: plugin broken is not loaded: RuntimeError: no\n"
    code, out, err = finish("--help", **site)
    assert (code, err) == (0, warning)
    assert re.search(rb"greet +Say hello", out)
    assert finish("greet", "you", **site) == (7, b"hello you\n", warning)
    code, out, _ = finish("plugins", "--json", **site)
    listing = json.loads(out)
    assert (code, listing["failures"]) == (1, [{"plugin": "broken", "cause": "RuntimeError: no"}])
    assert {"plugin": "greeter", "package": "greeter", "offers": {"command": ["greet"]}} in listing["plugins"]


def test_every_built_in_offer_loads():
    assert re.search(r"lexigraft_bpe \(from lexigraft\)\n +model +BPE", succeed("plugins").out)


@pytest.mark.parametrize(
    "line",
    [
        "encode base.json english.txt",
        "extend base.json estonian.txt --new-tokens 5 -o new.json",
        pytest.param("run p.json", marks=pytest.mark.slow),
    ],
)
def test_a_command_says_once_that_it_has_no_kernels(folder, line):
    write("site/sitecustomize.py", "import sys; sys.modules['lexigraft._native'] = None")
    count = {"type": "count", "corpus": ["english.txt", "estonian.txt"], "path": "n.json"}
    write("p.json", {"tokenizer": "base.json", "executor": {"type": "processes", "workers": 2}, "steps": [count]})
    path = os.pathsep.join([str(folder / "site"), *filter(None, [os.environ.get("PYTHONPATH")])])
    code, _, err = finish(*line.split(), PYTHONPATH=path, LEXIGRAFT_PURE="")
    assert (code, err.count("without its compiled kernels")) == (0, 1), err
    assert "lexigraft: warning: lexigraft was installed without" in err
