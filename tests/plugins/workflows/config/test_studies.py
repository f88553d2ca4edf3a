import csv
import json
import os
import shutil
from pathlib import Path

import pytest

import lexigraft
from commands import as_reference, command, fill, succeed, write
from lexigraft.plugin import ModelName, Operation, OutputFolder, WordCounter, hookimpl

EXTEND = {"type": "extend", "corpus": "${corpus}", "new_tokens": "${size}"}
COMPARE = {"type": "compare", "corpus": "estonian.txt"}
SAVE = {"type": "save", "path": "out/${size}.json"}
STUDY = {
    "vars": {"corpus": "est*.txt"},
    "sweep": {"size": [3, 6]},
    "tokenizer": "base.json",
    "steps": [EXTEND, COMPARE, SAVE],
}
JOB = Path("job[1]")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill(JOB)
    for file in (JOB / "english.txt", JOB / "estonian.txt"):
        file.write_bytes(file.read_bytes() * 20)


def study(**changes):
    return write(JOB / "s.json", {key: value for key, value in (STUDY | changes).items() if value is not None})


def statuses(*arguments):
    return [row["status"] for row in json.loads(succeed("run", *arguments, "--json").out)]


def table():
    with open(JOB / "s.results/table.csv", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_each_combination_is_a_run_and_the_table_has_its_figures():
    printed = succeed("run", study()).out
    for row, size in zip(table(), (3, 6), strict=True):
        saved = as_reference(JOB / f"out/{size}.json")
        assert (row["size"], row["tokenizer.vocab_size"], saved.get_vocab_size()) == (
            str(size),
            f"30{size}",
            300 + size,
        )
        assert int(row["compare.tokens"]) == len(saved.encode((JOB / "estonian.txt").read_text("utf-8")).ids)
        assert f"{int(row['compare.tokens']):,}" in printed.splitlines()[-2 if size == 3 else -1]
    assert "<polyline" in (JOB / "s.results/table.html").read_text("utf-8")


def test_variables_alone_make_one_plain_run():
    variables = {"corpus": "${language.file}", "language": {"file": "estonian.txt"}, "size": 4}
    steps = [EXTEND, {"type": "add", "tokens": ["$${size}", "<${size}>"]}]
    tokenizer = lexigraft.run(study(sweep=None, vars=variables, steps=steps), {"size": 5})
    assert [tokenizer.id_to_token(at) for at in (305, 306)] == ["${size}", "<5>"]
    assert not (JOB / "s.results").exists()


def test_a_file_with_no_variables_keeps_its_dollars():
    tokenizer = lexigraft.run(study(sweep=None, vars=None, steps=[{"type": "add", "tokens": ["${x}", "$${"]}]))
    assert [tokenizer.id_to_token(at) for at in (300, 301)] == ["${x}", "$${"]


@pytest.mark.parametrize(
    ("assignment", "sizes"),
    [("sweep.size=[2,4]", "24"), ("size=[2,4]", "24"), ("size=5", "5"), ("vars.size=5", "5"), ("size[1]=9", "39")],
)
def test_set_reaches_a_sweep(assignment, sizes):
    succeed("run", study(), "--set", assignment)
    assert sorted(os.listdir(JOB / "out")) == [f"{size}.json" for size in sizes]


def test_set_changes_a_variable_or_sweeps_it():
    succeed("run", study(), "--set", "vars.corpus=english.txt")
    assert not any("Ã" in token[1:] for token in as_reference(JOB / "out/6.json").get_vocab())
    changes = {"sweep.corpus": ["english.txt", "estonian.txt"], "steps.save.path": "${corpus}-${size}.json"}
    assert len(lexigraft.run(study(), changes).rows) == 4


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({"sweep": {"size": [3, "6"]}}, [], 'steps[0].new_tokens: expected a whole number, not the string "6" (in the'),
        ({"sweep": {"size": [3, 3]}}, [], 'sweep.size[1]: "3" is in the list twice'),
        ({"sweep": {"size": []}}, [], "sweep.size: the list is empty"),
        ({"sweep": {"size": [3], "seed": [1, 2]}}, [], "sweep.seed: nothing refers to it"),
        ({"sweep": {"size": [3], "corpus": ["a"]}}, [], "sweep.corpus: it is also in vars"),
        ({"sweep": [3]}, [], "sweep: expected a table"),
        ({"vars": {"corpos": "a"}}, [], 'steps[0].corpus: unknown variable "corpus"; did you mean "corpos"'),
        ({"vars": {"corpus": "${a}", "a": "${corpus}"}}, [], "refer to each other: corpus -> a -> corpus"),
        ({"vars": {"corpus": "${size"}}, [], "vars.corpus: ${ is not closed"),
        ({"vars": {"corpus": "a${b}", "b": [1]}}, [], "it must stand alone"),
        ({"vars": {"corpus": "-"}}, [], "standard input can be read only once"),
        (
            {"vars": None, "sweep": {"size": 3, "corpus": ["english.txt", "no.txt"]}},
            [],
            "the run size=3, corpus=no",
        ),
        ({}, ["--set", "vars.corpos=a"], 'vars.corpos: the file has no such variable; did you mean "corpus"'),
        ({}, ["--set", "steps.save.path=out/x.json"], "the runs (size=3) and (size=6) would both write"),
        ({}, ["--set", "steps.save.path=out/${size}/../x.json"], "would both write"),
        ({}, ["--set", "steps.compare.report=out/r.html"], "would both write"),
        ({}, ["--set", "results=r${size}"], "results: it belongs to the whole study"),
        ({"sweep": {"n": ["x", "base"]}, "steps": [SAVE | {"path": "${n}.json"}]}, [], "it is also an input"),
    ],
)
def test_a_fault_in_any_run_is_named_before_the_first_starts(changes, arguments, message):
    path = study(**changes)
    before = sorted(os.listdir(JOB))
    result = command("run", path, *arguments)
    assert (result.code, sorted(os.listdir(JOB))) == (1, before)
    assert message in result.err


def test_a_table_that_no_study_wrote_is_not_replaced():
    write(JOB / "mine/table.csv", "mine")
    assert "no study wrote it" in command("run", study(results="mine")).err
    assert (JOB / "mine/table.csv").read_text() == "mine"


def test_a_dry_run_writes_nothing():
    assert "2 runs checked" in succeed("run", study(), "--dry-run").out
    assert not (JOB / "s.results").exists()


@pytest.mark.parametrize(
    ("tokenizer", "step"),
    [
        ("base.json", EXTEND),
        ({"preset": "gpt2", "model": "${model}"}, {"type": "train", "corpus": "${corpus}", "vocab_size": 270}),
    ],
)
def test_a_corpus_is_counted_once_and_gives_what_each_run_alone_would(monkeypatch, tokenizer, step):
    passes, add = [], WordCounter.add
    monkeypatch.setattr(WordCounter, "add", lambda self, texts, *at: (passes.append(texts), add(self, texts, *at))[1])
    name, values = ("size", [3, 6]) if step is EXTEND else ("model", ["BPE", "Unigram"])
    steps = [step, {"type": "save", "path": f"out/${{{name}}}.json"}]
    lexigraft.run(study(sweep={name: values}, tokenizer=tokenizer, steps=steps))
    assert sum("rebane" in texts[0] for texts in passes) == 1
    assert not list(JOB.glob("s.results/.runs/counts/*"))
    shared = (JOB / f"out/{values[1]}.json").read_bytes()
    lexigraft.run(study(sweep=None, tokenizer=tokenizer, steps=steps), {f"vars.{name}": values[1]})
    assert (JOB / f"out/{values[1]}.json").read_bytes() == shared


class Plugin:
    """Its step `note` logs each call, and `fill` needs an empty folder, as a step that saves a model does."""

    def __init__(self):
        self.calls, self.stop_at = [], None

    @hookimpl
    def lexigraft_operations(self):
        def note(tokenizer: lexigraft.Tokenizer, word: str) -> dict:
            if word == self.stop_at:
                raise KeyboardInterrupt
            self.calls.append(word)
            return {"letters": len(word), "text": word, "inner": {"one": 1}}

        def fill(model: ModelName, output: OutputFolder) -> str:
            assert not (os.path.exists(output) and os.listdir(output))
            lexigraft.load(model).with_tokens(["<new>"]).save_pretrained(output)
            write(Path(output, "inner/weights"), "rows")
            return "filled"

        def check(given, context):
            if os.path.exists(given.output) and os.listdir(given.output):
                raise lexigraft.InvalidValueError("it is not empty")

        return {"note": note, "fill": Operation(fill, check=check)}

    def run(self, path, overrides=None):
        return lexigraft.run(path, overrides, registry=lexigraft.Registry([self]))


def test_shared_steps_are_taken_once_and_may_write_one_path():
    steps = [{"type": "note", "word": word} for word in ("all", "${a}", "${a}${b}")]
    steps.insert(1, {"type": "count", "corpus": "english.txt", "path": "counts.json"})
    rows = (plugin := Plugin()).run(study(sweep={"b": [1, 22], "a": ["x", "y"]}, steps=steps)).rows
    assert plugin.calls == ["all", "x", "x1", "x22", "y", "y1", "y22"]
    assert [row.figures["note[3].letters"] for row in rows] == [2, 2, 3, 3]
    assert {(row.figures["note[0].letters"], row.figures["note[2].inner.one"]) for row in rows} == {(3, 1)}


def test_a_study_that_is_enlarged_or_moved_goes_on():
    assert statuses(study()) == ["done", "done"]
    first = table()
    assert statuses(study()) == ["unchanged", "unchanged"]
    assert table() == first
    assert statuses(study(sweep={"size": [3, 4, 6]})) == ["unchanged", "done", "unchanged"]
    shutil.copytree(JOB, "copy")
    assert statuses("copy/s.json") == ["unchanged"] * 3
    assert statuses(study(), "--force") == ["done", "done"]


def swap_a_letter(path):
    """The size and the time of modification stay."""
    status = os.stat(path)
    path.write_bytes(path.read_bytes().replace(b"rebane", b"rebano").replace(b"<eos>", b"<end>"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda: swap_a_letter(JOB / "estonian.txt"), ["done", "done"]),
        (lambda: swap_a_letter(JOB / "base.json"), ["done", "done"]),
        (lambda: write(JOB / "est2.txt", "uus"), ["done", "done"]),
        (lambda: study(steps=[EXTEND | {"max_token_length": 5}, COMPARE, SAVE]), ["done", "done"]),
        (lambda: (JOB / "out/3.json").unlink(), ["done", "unchanged"]),
        (lambda: swap_a_letter(JOB / "out/6.json"), ["unchanged", "done"]),
        (lambda: [path.write_text("{") for path in JOB.glob("s.results/.runs/*.json")], ["done", "done"]),
        (lambda: os.utime(JOB / "estonian.txt"), ["unchanged", "unchanged"]),
    ],
)
def test_a_run_is_taken_again_if_an_input_an_option_or_an_output_has_changed(change, expected):
    statuses(path := study())
    change()
    assert statuses(path) == expected


def test_a_run_whose_output_is_printed_is_never_skipped():
    path = study(steps=[EXTEND, {"type": "encode", "text": "!"}])
    assert succeed("run", path).out == succeed("run", path).out


def test_an_interrupted_study_goes_on_and_empties_only_what_it_wrote():
    steps = [{"type": "fill", "model": "base.json", "output": "out/${n}"}, {"type": "note", "word": "${n}"}]
    path, plugin = study(sweep={"n": ["a", "b"]}, steps=steps), Plugin()
    plugin.stop_at = "b"
    with pytest.raises(KeyboardInterrupt):
        plugin.run(path)
    plugin.stop_at = None
    assert [row.status for row in plugin.run(path).rows] == ["unchanged", "done"]
    assert sorted(os.listdir(JOB / "out")) == ["a", "b"]

    write(JOB / "out/a/inner/weights", "tuned by hand")
    write(JOB / "out/a/notes.txt", "mine")
    with pytest.warns(lexigraft.LexigraftWarning, match="moved to .*a.kept"):
        plugin.run(path)
    assert [(JOB / f"out/{name}/inner/weights").read_text() for name in ("a", "a.kept")] == ["rows", "tuned by hand"]
    assert sorted(os.listdir(JOB / "out/a.kept")) == ["inner", "notes.txt"]

    write(JOB / "out/c/notes.txt", "mine")
    with pytest.raises(lexigraft.FileError, match="it is not empty"):
        plugin.run(path, {"n": ["c"]})


def test_a_report_sees_the_model_that_was_last_saved_and_the_pipeline_keeps_its_tokenizer(capsys):
    steps = [{"type": "fill", "model": "base.json", "output": "new"}, {"type": "show", "text": "<new>"}]
    assert Plugin().run(study(sweep=None, steps=steps)).get_vocab_size() == 300
    assert "1 token  <new>" in capsys.readouterr().out


def test_a_failed_run_stops_no_other_and_is_taken_again():
    write(JOB / "bad.jsonl", '{"text": "one"}\n{"text"')
    path = study(vars={"size": 2}, sweep={"corpus": ["bad.jsonl", "estonian.txt"]}, steps=[EXTEND])
    for expected in (["failed", "done"], ["failed", "unchanged"]):
        result = command("run", path, "--json")
        assert (result.code, [row["status"] for row in json.loads(result.out)]) == (1, expected)
        assert "(in the run corpus=bad.jsonl)" in result.err
    assert "line 2" in table()[0]["run.error"]


def test_values_stay_text_in_the_terminal_the_csv_and_the_page():
    words = ["=1+1", "<script>\x1b[2J", 'a,"b"']
    steps = [{"type": "evaluate", "corpora": {"<i>": "english.txt"}}, {"type": "add", "tokens": "${word.tokens}"}]
    values = [{"name": word, "tokens": [f"<{at}>" for at in range(len(word))]} for word in words]
    result = succeed("run", study(sweep={"word": values}, steps=steps))
    assert "\x1b" not in result.out + result.err
    assert [row["word"] for row in table()] == ["'=1+1", "<script>\\x1b[2J", 'a,"b"']
    page = (JOB / "s.results/table.html").read_text("utf-8")
    assert "<rect" in page
    assert "<script" not in page
    assert "<i>" not in page


@pytest.mark.slow
def test_runs_on_local_processes_give_the_same_files_and_table():
    path = study(steps=[{"type": "add", "tokens": ["<a>"]}, EXTEND, COMPARE, SAVE])
    succeed("run", path)
    here = table(), (JOB / "out/6.json").read_bytes()
    shutil.rmtree(JOB / "out")
    result = succeed("run", path, "--set", 'executor={type="processes", workers=2}')
    assert (table(), (JOB / "out/6.json").read_bytes()) == here
    assert "finished size=6" in result.err
    assert "== size=6" in result.out
    assert statuses(path) == ["unchanged", "unchanged"]
