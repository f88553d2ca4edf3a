"""A plugin's function becomes a command and a step, with the options that it declares."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pytest

import lexigraft
from commands import ENGLISH, ESTONIAN, as_reference, command, fill, succeed, write
from lexigraft import Tokenizer
from lexigraft.plugin import Documents, ModelName, OutputFolder, hookimpl
from lexigraft_workflows import command_for, step_for
from lexigraft_workflows.cli import program

if TYPE_CHECKING:
    import torch

CALLS = []


def take(
    tokenizer: Tokenizer,
    donor: Tokenizer,
    texts: Iterable[str] | Mapping[str, int] | None = None,
    new_tokens: int = 8000,
    *,
    names: Iterable[str] = (),
    order: Literal["rank", "use"] = "rank",
    share: float = 0.5,
    whole: bool = True,
    notes: str | PathLike[str] | None = None,
    report: Callable[[str], object] | None = None,
) -> Tokenizer:
    """Take a donor's tokens.

    Args:
        share: Up to 100% of them,
            and no more.
    """
    CALLS.append((donor.get_vocab_size(), texts and list(texts), new_tokens, list(names), order, share, whole, notes))
    report("took one")
    return tokenizer.with_tokens(["<taken>"])


def drop(tokenizer: Tokenizer, tokens: Iterable[str] = (), pattern: str | None = None) -> Tokenizer:
    CALLS.append((list(tokens), pattern))
    return tokenizer


def fit(
    model: ModelName,
    tokenizer: "Tokenizer",
    output: OutputFolder,
    held_out: Documents | None = None,
    device: "str | torch.device | None" = None,
) -> str:
    CALLS.append((model, tokenizer.get_vocab_size(), output, held_out and list(held_out), device))
    return "fitted"


def tune(model: ModelName, texts: Iterable[str], output: OutputFolder) -> None:
    """Tune it.

    Args:
        none that can be parsed
    """
    CALLS.append((model, list(texts), output))


class Plugin:
    @hookimpl
    def lexigraft_operations(self):
        return {"take": take, "drop": drop}

    @hookimpl
    def lexigraft_commands(self):
        return {"fit": command_for(fit), "tune": command_for(tune)}

    @hookimpl
    def lexigraft_steps(self):
        return {"fit": step_for(fit)}


REGISTRY = lexigraft.Registry([Plugin()])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    fill(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(program, "default_registry", lambda: REGISTRY)
    write("donor.json", Path("base.json").read_text(encoding="utf-8"))
    write("model/config.json", {})
    CALLS.clear()


def run(*steps):
    return lexigraft.run(write("p.json", {"tokenizer": "base.json", "steps": steps}), registry=REGISTRY)


def test_the_command_and_the_step_pass_the_same_options(capsys):
    line = "take base.json donor.json estonian.txt --new-tokens 5 --names a b --order use --share 1 --no-whole"
    assert succeed(*line.split(), "--notes", "english.txt", "-o", "out.json").out == "took one\n"
    assert as_reference("out.json").token_to_id("<taken>") == 300
    keys = {"new_tokens": 5, "names": ["a", "b"], "order": "use", "share": 1, "whole": False, "notes": "english.txt"}
    assert run({"type": "take", "donor": "donor.json", "corpus": "estonian.txt", **keys}).get_vocab_size() == 301
    assert capsys.readouterr().out == "took one\n"
    assert [(300, ESTONIAN, 5, ["a", "b"], "use", 1.0, False, Path("english.txt"))] * 2 == CALLS


def test_what_is_left_out_keeps_the_functions_default():
    succeed("take", "base.json", "donor.json", "-o", "out.json")
    run({"type": "take", "donor": "donor.json"})
    assert CALLS == [(300, None, 8000, [], "rank", 0.5, True, None)] * 2


def test_the_help_comes_from_the_docstring():
    assert "Take a donor's tokens." in succeed("--help").out
    assert "--share N Up to 100% of them, and no more. (default: 0.5)" in " ".join(succeed("take", "-h").out.split())


def test_the_list_after_the_tokenizer_comes_from_arguments_and_files():
    write("list.txt", "c\r\nd\r\n")
    succeed("drop", "base.json", "a", "--tokens", "b", "--file", "list.txt", "--pattern", "1", "-o", "out.json")
    assert CALLS == [(["a", "b", "c", "d"], "1")]


def test_a_function_that_is_no_operation_has_its_own_inputs_and_outputs():
    result = succeed("fit", "model", "base.json", "-o", "out/", "--held-out", "english.txt", "--device", "cpu")
    assert result.out == "fitted\n"
    run({"type": "fit", "model": "model", "output": "out", "held_out": "english.txt", "device": "cpu"})
    succeed("tune", "owner/name", "english.txt", "-o", "out")
    assert [*[("model", 300, Path("out"), ENGLISH, "cpu")] * 2, ("owner/name", ENGLISH, Path("out"))] == CALLS


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("take base.json donor.json -o donor.json", "also an input"),
        ("take base.json donor.json --notes english.txt -o english.txt", "also an input"),
        ("take base.json none.json -o out.json", "none.json: cannot read it"),
        ("take base.json donor.json --share nan -o out.json", "expected a number"),
        ("drop base.json --file english.txt -o english.txt", "also an input"),
        ("fit model base.json -o model/", "also an input"),
        ("fit ./none base.json -o out/", "none: there is no such folder"),
    ],
)
def test_a_mistake_is_refused_before_the_function_is_called(line, cause):
    assert cause in command(*line.split()).err
    assert not CALLS


def test_fold_and_rename_are_commands_too():
    succeed("fold", "base.json", "rebane", "-o", "out.json")
    succeed("rename", "out.json", "--names", "<eos>", "<end>", "-o", "out.json")
    assert as_reference("out.json").encode("rebane<end>").tokens == ["rebane", "<end>"]


def test_each_path_of_a_list_of_corpora_is_one_corpus():
    from lexigraft_bpe import parity_bpe

    files = ["english.txt", "estonian.txt"]
    expected = parity_bpe(lexigraft.load("base.json"), [ENGLISH, ESTONIAN], new_tokens=6).get_vocab()
    succeed("parity", "base.json", "--languages", *files, "--new-tokens", 6, "-o", "out.json")
    assert as_reference("out.json").get_vocab() == expected
    assert run({"type": "parity", "languages": files, "new_tokens": 6}).get_vocab() == expected
