import csv
import json

import pytest

from commands import ESTONIAN, as_reference, base_json, command, succeed, write


def test_compare_prints_a_table_or_json_and_saves_reports(folder):
    succeed("extend", "base.json", "estonian.txt", "--new-tokens", 20, "-o", "new.json")
    old, new = (len(as_reference(name).encode("\n".join([*ESTONIAN, ""]))) for name in ("base.json", "new.json"))
    table = succeed("compare", "base.json", "new.json", "estonian.txt", "-o", "r.html", "-o", "r.txt").out
    assert f"Tokens in the texts {old} {new} {new - old}" in " ".join(table.split())
    assert (folder / "r.txt").read_text(encoding="utf-8") == table
    assert "<svg" in (folder / "r.html").read_text(encoding="utf-8")
    report = json.loads(succeed("compare", "base.json", "new.json", "estonian.txt", "--json").out)
    assert (report["old"]["tokens"], report["new"]["tokens"], report["changed_share"]) == (old, new, 1.0)


def test_evaluate_gives_a_row_for_each_pair_as_a_command_and_as_a_step(folder):
    succeed("extend", "base.json", "estonian.txt", "--new-tokens", 20, "-o", "new.json")
    tokens = [len(as_reference(name).encode("\n".join([*ESTONIAN, ""]))) for name in ("base.json", "new.json")]
    call = ("evaluate", "--tokenizers", "base.json", "new.json", "--corpus", "english.txt", "estonian.txt")
    assert succeed(*call, "-o", "r.txt", "-o", "r.csv").out == (folder / "r.txt").read_text(encoding="utf-8")
    assert (printed := succeed(*call, "--csv").out) == (folder / "r.csv").read_text(encoding="utf-8")
    assert [int(row["tokens"]) for row in csv.DictReader(printed.splitlines())][2:] == tokens
    assert json.loads(succeed(*call, "--json").out)["gini"].keys() == {"base.json", "new.json"}
    assert "also an input" in command(*call, "-o", "english.txt").err
    steps = [
        {"type": "extend", "corpus": "estonian.txt", "new_tokens": 20},
        {"type": "evaluate", "corpora": {"et": "estonian.txt"}, "tokenizers": ["new.json"], "report": "r.json"},
    ]
    succeed("run", write("job.json", {"tokenizer": {"load": "base.json"}, "steps": steps}))
    rows = json.loads((folder / "r.json").read_bytes())["rows"]
    assert {row["tokenizer"]: row["tokens"] for row in rows} == dict(
        zip(["old", "new", "new.json"], [*tokens, tokens[1]], strict=True)
    )


def test_check_fails_on_a_tokenizer_that_has_outgrown_its_model():
    write("model/config.json", {"vocab_size": 300})
    write("model/tokenizer.json", base_json())
    succeed("check", "model")
    succeed("extend", "base.json", "estonian.txt", "--new-tokens", 20, "-o", "model/tokenizer.json")
    for source in ("model", "model/tokenizer.json"):
        result = command("check", source)
        assert result.code == 1
        assert "fault: weights: config.json has vocab_size 300" in result.out


def test_inspect_shows_the_stages_and_their_effects():
    succeed("train", "bert", "english.txt", "--vocab-size", 200, "-o", "bert.json")
    shown = succeed("inspect", "bert.json", "--text", "Thé DOG\x1b.[MASK]").out
    lines = {" ".join(line.split()) for line in shown.splitlines()}
    assert lines >= {
        "pre-tokenizer BertPreTokenizer",
        "a pair [CLS] $A [SEP] $B [SEP]",
        "text Thé DOG\\x1b.[MASK]",
        "normalized the dog.|[MASK]",
        "words the|dog|.|[MASK]",
        "post-processed [CLS]|the|dog|.|[MASK]|[SEP]",
    }


def test_check_fails_on_a_file_whose_merges_are_broken():
    assert succeed("check", "base.json", "--strict").out == "no faults\n"
    document = json.loads(base_json())
    document["model"]["merges"].append(["z", "z"])
    result = command("check", write("broken.json", document), "--json")
    (fault,) = json.loads(result.out)["faults"]
    assert result.code == 1
    assert "merges[43]" in fault["message"]
    assert '"zz"' in fault["message"]


def test_check_fails_on_an_added_token_whose_id_is_not_the_one_that_it_gets():
    document = json.loads(base_json())
    document["added_tokens"][0]["id"] = 17
    result = command("check", write("odd.json", document))
    assert result.code == 1
    assert result.out.startswith("fault: file: ")
    assert "<eos>" in result.out


def test_notes_fail_only_a_strict_check():
    document = json.loads(base_json())
    document["model"]["vocab"]["<spare 1>"] = 300
    assert succeed("check", write("spare.json", document)).out.endswith("no faults, 1 note\n")
    assert command("check", "spare.json", "--strict").code == 1


@pytest.mark.parametrize("source", ["model", "model/tokenizer.json"])
def test_the_step_check_sees_the_model_that_the_tokenizer_came_from(source):
    write("model/config.json", {"vocab_size": 300})
    write("model/tokenizer.json", base_json())
    steps = [{"type": "check"}, {"type": "add", "tokens": ["<a>"]}, {"type": "check"}]
    result = command("run", write("p.json", {"tokenizer": source, "steps": steps}), "--json")
    before, after = json.loads(result.out)
    assert (result.code, before["report"]["ok"], after["step"]) == (1, True, "steps[2]")
    assert after["report"]["faults"][0]["kind"] == "weights"


def test_the_step_check_sees_what_was_ambiguous_in_the_file():
    document = json.loads(base_json())
    document["added_tokens"][0]["id"] = 17
    result = command("run", write("p.json", {"tokenizer": write("odd.json", document), "steps": [{"type": "check"}]}))
    assert (result.code, result.out) == (1, command("check", "odd.json").out)


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("fold base.json rebane -o o.json", "folded", ["rebane", "Ġrebane"]),
        ("add base.json --terms terms.txt -o o.json", "added", ["red fox"]),
        ("show base.json --text q", "text", "    1 token  q"),
        ("check base.json", "ok", True),
        ("plugins", "failures", []),
    ],
)
def test_a_report_is_printed_as_json(line, key, value):
    write("terms.txt", "red fox\n")
    assert json.loads(succeed(*line.split(), "--json").out)[key] == value


def test_an_inspection_is_printed_as_json():
    effects = dict(json.loads(succeed("inspect", "base.json", "--text", "the dog", "--json").out)["effects"])
    assert effects["ids"].split() == list(map(str, as_reference("base.json").encode("the dog").ids))
