"""Removing, pruning and borrowing as commands and as steps."""

import pytest

import lexigraft
from commands import ENGLISH, ESTONIAN, as_reference, command, fill, succeed, write
from editing_support import learned


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    fill(tmp_path)
    monkeypatch.chdir(tmp_path)
    learned("sentencepiece", *ESTONIAN).save("donor.json")


def test_remove_names_what_else_went_and_what_stayed():
    result = succeed("remove", "base.json", "he", "a", "--pattern", "^dog$", "-o", "out.json")
    assert {"he", "Ġthe", "Ġdog", "a"} & as_reference("out.json").get_vocab().keys() == {"a"}
    assert '"Ġthe"' in result.err + result.out
    assert 'in order to be spelt: "a"' in result.err + result.out


def test_an_unknown_script_is_an_error():
    result = command("remove", "base.json", "--scripts", "Elvish", "-o", "out.json")
    assert result.code
    assert 'no script "Elvish"' in result.err


@pytest.mark.parametrize("files", [[], ["estonian.txt"]])
def test_borrow_gives_what_the_function_does(files):
    succeed("borrow", "base.json", "donor.json", *files, "--new-tokens", 9, "-o", "out.json")
    expected = lexigraft.borrow(*map(lexigraft.load, ["base.json", "donor.json"]), ESTONIAN if files else None, 9)
    assert as_reference("out.json").get_vocab() == expected.get_vocab()


def test_a_pipeline_removes_prunes_and_borrows():
    steps = [
        {"type": "remove", "pattern": "^dog$"},
        {"type": "prune", "corpus": "english.txt", "vocab_size": 280, "keep_tokens": [" lazy"]},
        {"type": "borrow", "donor": "donor.json", "corpus": "estonian.txt", "new_tokens": 20},
        {"type": "save", "path": "out.json"},
    ]
    succeed("run", write("pipeline.json", {"tokenizer": {"load": "base.json"}, "steps": steps}))
    tok = as_reference("out.json")
    assert tok.get_vocab_size() == 300
    assert {"Ġlazy", "Ġkoer", "Ġdog"} & tok.get_vocab().keys() == {"Ġlazy", "Ġkoer"}
    assert tok.decode(tok.encode(ENGLISH[0]).ids) == ENGLISH[0]
