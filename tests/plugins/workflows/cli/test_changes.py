import json

import pytest

import lexigraft
from commands import ESTONIAN, as_reference, command, succeed, write
from lexigraft_workflows.declarations.step import FunctionStep


def vocab(path):
    return as_reference(path).get_vocab()


def test_train_takes_a_preset_and_trainer_options():
    arguments = ["--vocab-size", 80, "--special-tokens", "<x>", "--option", "continuing_subword_prefix=@@"]
    succeed("train", "bert", "english.txt", *arguments, "-o", "new/out.json")
    learned = vocab("new/out.json")
    assert len(learned) == 80
    assert {"[CLS]", "<x>", "@@o"} <= learned.keys()


def test_train_keeps_a_tokenizers_size_and_can_swap_its_model(folder):
    succeed("train", "base.json", "estonian.txt", "-o", "same.json")
    assert len(vocab("same.json")) == 300
    assert vocab("same.json") != vocab("base.json")
    succeed("train", "base.json", "estonian.txt", "--model", "unigram", "-o", "other.json")
    assert json.loads((folder / "other.json").read_bytes())["model"]["type"] == "Unigram"


def test_extend_moves_no_id_and_keeps_what_it_is_told_to():
    result = succeed("extend", "base.json", "estonian.txt", "--new-tokens", 20, "--keep", "english.txt", "-o", "o.json")
    assert vocab("base.json").items() < vocab("o.json").items()
    assert len(vocab("o.json")) == 320
    assert succeed("encode", "o.json", "english.txt").out == succeed("encode", "base.json", "english.txt").out
    assert (result.out, result.err) == ("", "extend: 300 -> 320 tokens\nsaved the tokenizer to o.json\n")


def test_counts_a_budget_and_a_checkpoint_give_the_same_file(folder):
    extend = ["extend", "base.json", "--new-tokens", 20]
    succeed(*extend, "english.txt", "estonian.txt", "-o", "plain.json")
    succeed("count", "base.json", "english.txt", "-o", "counts.json")
    succeed(*extend, "estonian.txt", "--counts", "counts.json", "-o", "counted.json")
    succeed(*extend, "e*.txt", "--memory-budget", "1GB", "--checkpoint", "progress", "-o", "careful.json")
    assert len({(folder / f"{name}.json").read_bytes() for name in ("plain", "counted", "careful")}) == 1
    assert list((folder / "progress").iterdir())


def test_prune_then_extend_reuses_the_freed_ids():
    succeed("prune", "base.json", "estonian.txt", "--remove", 10, "--keep-ids", "-o", "less.json")
    assert len(vocab("less.json")) == 290
    succeed("extend", "less.json", "estonian.txt", "--new-tokens", 10, "--reuse-ids", "-o", "same.json")
    assert sorted(vocab("same.json").values()) == list(range(300))
    assert vocab("less.json").items() < vocab("same.json").items()


def test_add_takes_tokens_from_arguments_and_from_a_file():
    write("more.txt", "\ufeff<b> \r\n\r\n<c d>\r\n")
    warning = succeed("add", "base.json", "<a>", "--file", "more.txt", "--special", "-o", "out.json").err
    assert 'the end of "<b> " is dropped' in warning
    result = as_reference("out.json")
    assert result.encode("<a><b><c d>").ids == [300, 301, 302]
    assert result.decode([300, 301, 302]) == ""


def test_add_pins_renames_and_declares_roles():
    succeed("add", "base.json", "<p>", "--id", 500, "--rename", "<eos>", "<end>", "--role", "pad=<p>", "-o", "out/")
    assert as_reference("out/tokenizer.json").encode("<p><end>").ids == [500, 0]
    assert lexigraft.load("out").roles["pad"] == "<p>"


def test_a_token_that_starts_with_a_dash_follows_two_dashes():
    succeed("add", "-o", "out.json", "base.json", "--", "--flag")
    assert vocab("out.json")["--flag"] == 300


def test_a_file_name_in_place_of_a_token_gets_a_warning():
    assert "write --file english.txt" in succeed("add", "base.json", "english.txt", "-o", "out.json").err


def test_fold_reports_the_intermediate_tokens():
    result = succeed("add", "base.json", "rebane", "--fold", "-o", "out.json")
    assert as_reference("out.json").encode("rebane rebane").tokens == ["rebane", "Ġrebane"]
    assert result.out.startswith('folded: 2 ("rebane", "Ġrebane")\nintermediate: ')


def test_convert_goes_both_ways():
    succeed("convert", "base.json", "-o", "ranks.bin", "--to", "tiktoken")
    succeed("convert", "ranks.bin", "--from", "tiktoken", "--from-option", "pattern=gpt2", "-o", "back.json")
    text = " ".join(ESTONIAN) + " the dog<eos>"
    assert as_reference("back.json").encode(text).ids == as_reference("base.json").encode(text).ids


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        pytest.param(["-o", "english.txt/out.json"], "cannot write it: not a directory", marks=pytest.mark.posix),
        (["-o", "english.txt/"], "cannot write it"),
        pytest.param(["-o", "x" * 300], "name too long", marks=pytest.mark.posix),
        (["-o", "estonian.txt"], "it is also an input"),
        (["-o", "out.json", "--to", "tiktokn"], 'did you mean "tiktoken"'),
        (["-o", "out.json", "--to-option", "colour=1"], 'no option "colour"'),
        (["-o", "vocab.txt"], "vocab.txt"),
        (["-o", "out.json", "--memory-budget", "plenty"], "plenty"),
    ],
)
def test_what_would_fail_after_the_work_is_refused_before_it(folder, monkeypatch, output, cause):
    monkeypatch.setattr(FunctionStep, "run", lambda *_, **__: pytest.fail("the work was started"))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = command("extend", "base.json", "estonian.txt", "--new-tokens", 5, *output)
    assert result.code == 1
    assert cause in result.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    "line",
    [
        "train gpt2 english.txt -o o.json",
        "extend base.json estonian.txt --new-tokens 5 -o o.json",
        "prune base.json estonian.txt --remove 5 -o o.json",
        "count base.json english.txt -o o.json",
        "encode base.json english.txt --shards out",
        "run p.json",
    ],
)
def test_a_scheduler_gets_the_work(monkeypatch, line):
    addresses = []

    def map_reduce(self, work, parts, combine, finished):
        addresses.append(self.scheduler)
        return combine(map(work, parts))

    monkeypatch.setattr(lexigraft.default_registry().get("executor", "dask"), "map_reduce", map_reduce)
    write("p.json", {"tokenizer": "base.json", "steps": [{"type": "count", "corpus": "english.txt", "path": "c.json"}]})
    succeed(*line.split(), "--scheduler", "the-address")
    assert addresses == ["the-address"]
