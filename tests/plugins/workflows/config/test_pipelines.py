import codecs
import json
import re
import shutil
import tomllib
from pathlib import Path

import attrs
import pytest
import yaml

import lexigraft
from commands import as_reference, command, fill, succeed, write
from lexigraft.plugin import hookimpl
from support import ROOT

TOML = """
[tokenizer]
load = "base.json"

[[steps]]
type = "extend"
corpus = "est*.txt"
new_tokens = 20

[[steps]]
type = "add"
tokens = ["<tõlge>", { content = "<b>", special = true }]

[[steps]]
type = "save"
path = "out/new.json"
"""
PIPELINE = tomllib.loads(TOML)
TEXTS = {"toml": TOML, "yaml": yaml.safe_dump(PIPELINE, allow_unicode=True), "json": json.dumps(PIPELINE, indent=1)}
EXAMPLES = ROOT / "docs/examples"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Where the config and its inputs are. That is not the working directory, and its name looks like a glob."""
    monkeypatch.chdir(tmp_path)
    fill(Path("job[1]"))
    return Path("job[1]")


def run(*steps, tokenizer="base.json", **options):
    return lexigraft.run(write("job[1]/p.json", {"tokenizer": tokenizer, "steps": steps}), **options)


SAVED_AS = {
    "plain": str.encode,
    "BOM and CRLF": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("language", TEXTS)
def test_every_language_however_it_is_saved_gives_the_same_tokenizer(folder, language, saved_as):
    path = folder / f"p.{language.upper()}"
    path.write_bytes(SAVED_AS[saved_as](TEXTS[language]))
    assert lexigraft.run(path).encode("<tõlge><b>").ids == [320, 321]
    assert as_reference(folder / "out/new.json").encode("<tõlge><b>").ids == [320, 321]


@pytest.mark.parametrize("key", ["steps[0].new_tokens", "steps.0.new_tokens", "steps.extend.new_tokens"])
def test_a_key_is_set_by_index_or_by_type(folder, key):
    succeed("run", write(folder / "p.toml", TOML), "--set", f"{key}=1_0", "--set", "steps.save.path=7 up.json")
    assert as_reference(folder / "7 up.json").get_vocab_size() == 312


def test_a_change_to_a_yaml_alias_stays_where_it_is_made(folder, capsys):
    write(folder / "p.yaml", "tokenizer: base.json\nsteps:\n- &a {type: show, text: fox}\n- *a\n- {<<: *a, text: '1'}")
    lexigraft.run(folder / "p.yaml", {"steps[1].text": "q"})
    assert [line.split()[-1].replace("|", "") for line in capsys.readouterr().out.splitlines() if line] == [
        "fox",
        "q",
        "1",
    ]


def test_yaml_numbers_are_decimal(folder):
    text = "tokenizer: base.json\nsteps: [{type: extend, corpus: estonian.txt, new_tokens: 010}]"
    assert lexigraft.run(write(folder / "p.yml", text)).get_vocab_size() == 310


def test_stages_are_replaced_and_removed():
    tokenizer = run(
        tokenizer={"load": "base.json", "normalizer": "Lowercase", "decoder": False, "truncation": {"max_length": 2}}
    )
    assert tokenizer.encode("THE DOG SLEEPS").tokens == as_reference("job[1]/base.json").encode("the dog").tokens[:2]
    assert tokenizer.decoder is None


def test_a_step_may_read_what_an_earlier_one_writes(folder):
    run(
        {"type": "count", "corpus": "estonian.txt", "path": "counts.json"},
        {"type": "extend", "counts": "counts.json", "new_tokens": 5},
        {"type": "convert", "path": "made/half/"},
        {"type": "extend", "counts": ["counts.json"], "new_tokens": 7},
        {"type": "compare", "corpus": "estonian.txt", "against": "made/half", "report": "half.json"},
        {"type": "compare", "corpus": "estonian.txt", "report": "whole.json"},
    )
    assert [json.loads((folder / name).read_bytes())["added"] for name in ("half.json", "whole.json")] == [7, 12]


def test_a_failed_check_stops_the_pipeline(folder):
    model = {"type": "WordPiece", "vocab": {"a": 0}, "unk_token": "?"}
    with pytest.raises(lexigraft.FileError, match=r"steps\[0\]: the check found 1 fault"):
        run({"type": "check"}, {"type": "save", "path": "out.json"}, tokenizer={"model": model})
    assert not (folder / "out.json").exists()


def test_the_command_warns_when_nothing_would_be_saved(folder):
    result = succeed("run", write(folder / "p.toml", TOML.rpartition("[[steps]]")[0]), "--dry-run")
    assert "no step saves the result" in result.err
    assert result.out.endswith("p.toml: 2 steps checked\n")


EXTEND = {"type": "extend", "corpus": "estonian.txt", "new_tokens": 5}
TRAIN = {"type": "train", "corpus": "english.txt"}


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"type": "extnd"}, '.type: unknown step "extnd"; did you mean "extend"?'),
        ({"path": "x"}, ".type: this key is required; the choices are adapt, add, "),
        ("save", ': expected a table, not the string "save"'),
        (EXTEND | {"reuse_id": True}, '.reuse_id: unknown key; did you mean "reuse_ids"?'),
        ({"type": "extend", "corpus": "estonian.txt"}, ".new_tokens: this key is required"),
        ({"type": "extend", "new_tokens": 5}, ".corpus: this key is required, unless counts is given"),
        (EXTEND | {"new_tokens": "5"}, '.new_tokens: expected a whole number, not the string "5"'),
        (EXTEND | {"new_tokens": 5.5}, ".new_tokens: expected a whole number, not 5.5"),
        (EXTEND | {"new_tokens": True}, ".new_tokens: expected a whole number, not true"),
        (EXTEND | {"new_tokens": -1}, ".new_tokens: it must be at least 0"),
        (EXTEND | {"reuse_ids": "false"}, ".reuse_ids: expected true or false"),
        (EXTEND | {"corpus": "none.txt"}, ".corpus: job[1]/none.txt: "),
        (EXTEND | {"corpus": {"paths": "english.txt", "unit": "lines"}}, '.corpus.unit: "lines" is not a choice; did'),
        (EXTEND | {"corpus": {"paths": ["english.txt", 3]}}, ".corpus.paths[1]: expected a string, not 3"),
        (
            EXTEND | {"corpus": {"paths": "rows.csv", "field": "bdy"}},
            ".corpus: job[1]/rows.csv: ",
        ),
        (EXTEND | {"corpus": "-", "keep": "-"}, ".keep: standard input: it can be read only once"),
        (EXTEND | {"counts": "none.json"}, ".counts: job[1]/none.json: cannot read it"),
        (EXTEND | {"memory_budget": "lots"}, ".memory_budget: "),
        (TRAIN | {"trainer": {"vocab_sise": 9}}, '.trainer.vocab_sise: unknown key; did you mean "vocab_size"?'),
        (TRAIN | {"trainer": {"vocab_size": -9}}, ".trainer: BpeTrainer: vocab_size must be at least 0"),
        (TRAIN | {"trainer": {"special_tokens": "<s>"}}, ".trainer.special_tokens: expected a list"),
        (TRAIN | {"trainer": {"type": "BEP"}}, '.trainer.type: unknown trainer "BEP"'),
        ({"type": "add", "tokens": [{"content": "a", "specal": True}]}, ".tokens[0].specal: unknown key"),
        ({"type": "add", "tokens": [""]}, ".tokens: an added token cannot be empty"),
        ({"type": "rename", "names": {"a": 1}}, ".names.a: expected a string, not 1"),
        ({"type": "rename", "names": {"<eso>": "<end>"}}, '.names: "<eso>" is not in the vocabulary'),
        ({"type": "roles", "pad": "<pad>"}, '.pad: "<pad>" is not in the vocabulary'),
        ({"type": "roles", "eso": "a"}, '.eso: unknown key; did you mean "eos"'),
        ({"type": "compare", "corpus": "english.txt", "against": "none.json"}, ".against: job[1]/none.json: "),
        ({"type": "compare", "corpus": "english.txt", "report": "r.pdf"}, ".report: "),
        ({"type": "save", "path": "english.txt/a.json"}, ".path: job[1]/english.txt/a.json: cannot write it"),
        ({"type": "save", "path": "a", "format": "tiktoken", "options": {"losy": True}}, ".options.losy: unknown key"),
        ({"type": "encode", "corpus": "english.txt", "shards": "base.json"}, ".shards: "),
    ],
)
def test_a_bad_step_is_named_before_the_first_one_runs(folder, step, message):
    write(folder / "rows.csv", "id,body\n1,a\n")
    with pytest.raises(lexigraft.FileError, match=re.escape(f"job[1]/p.json: steps[1]{message}")):
        run({"type": "save", "path": "first.json"}, step)
    assert not (folder / "first.json").exists()


@pytest.mark.parametrize(
    ("tokenizer", "message"),
    [
        ({}, ": give one of the keys load, preset and model"),
        ({"load": "base.json", "preset": "bert"}, ": give load or preset, not both"),
        ({"load": "none.json"}, ".load: job[1]/none.json: cannot read it"),
        ({"preset": "brt"}, '.preset: unknown preset "brt"; did you mean "bert"?'),
        ({"model": "BPE", "normaliser": "NFC"}, '.normaliser: unknown key; did you mean "normalizer"'),
        ({"model": "BPE", "normalizer": "NFX"}, '.normalizer: unknown normalizer "NFX"; did you mean'),
        ({"model": {"type": "BPE", "unk": "?"}}, ".model.unk: it is not a known key"),
        ({"model": {"type": "BPE", "fuse_unk": "no"}}, ".model.fuse_unk: Expected"),
        (
            {"model": "BPE", "normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": 1}]}},
            ".normalizer.normalizers[0].prepend: Expected",
        ),
    ],
)
def test_a_bad_tokenizer_table_is_named(tokenizer, message):
    with pytest.raises(lexigraft.FileError, match=re.escape(f"p.json: tokenizer{message}")):
        run(tokenizer=tokenizer)


def test_a_token_that_only_training_could_bring_gets_a_warning_first():
    steps = [EXTEND, {"type": "add", "tokens": ["<s>"]}, {"type": "roles", "bos": "<s>", "pad": "<pad>"}]
    result = succeed("run", write("job[1]/p.json", {"tokenizer": "base.json", "steps": steps}), "--dry-run")
    assert 'warning: "<pad>" is not in the vocabulary' in result.err
    assert "<s>" not in result.err


def test_checks_follow_the_model_from_step_to_step():
    with pytest.raises(lexigraft.FileError, match=r"steps\[0\]: the tokenizer has no vocabulary to extend"):
        run(EXTEND, tokenizer={"preset": "sentencepiece"})
    with pytest.raises(lexigraft.FileError) as caught:
        run(TRAIN | {"trainer": {"type": "Unigram"}}, TRAIN | {"trainer": {"limit_alphabet": 9}}, {"type": "fold"})
    assert [line.split(": ")[1] for line in str(caught.value).splitlines()] == [
        "steps[1].trainer.limit_alphabet",
        "steps[2].words",
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.toml", "a = 1\na = 2\n", "line 2"),
        ("p.yaml", "a:\n  b: 1\n  b: 2", 'not valid YAML: line 3: the key "b" is given twice'),
        ("p.json", '{"steps": [{"b": 1, "b": 2}]}', "steps[0].b: the key is given twice"),
        ("p.toml", 'a = "C:\\Users"', "not valid TOML"),
        ("p.json", '{"a": 1,\n}', "not valid JSON"),
        ("p.json", "// note\n{}", "line 1"),
        ("p.yaml", "a:\n\tb: 1", "line 2"),
        ("p.yaml", "a: !!python/name:os.getcwd", "not valid YAML"),
        ("p.yaml", "no: 1", "the key False is not a string; put it in quotes"),
        ("p.yaml", "a: &a [*a]", "limit"),
        ("p.json", "[" * 100_000, "limit"),
        ("p.toml", "a = 2020-01-01", "a: no key takes a value like 2020-01-01"),
        ("p.yaml", "- a", "it is not a table of keys"),
        ("p.toml", "# nothing", "it is empty"),
        ("p.ini", "a = 1", "end its name with .toml, .yaml or .json"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_explained(name, text, message):
    with pytest.raises(lexigraft.FileError, match=f"^{name}: .*{re.escape(message)}"):
        lexigraft.run(write(name, text))


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("steps.3.path", "there is no item 3"),
        ("steps.extnd.corpus", 'did you mean "extend"'),
        ("steps.extend.new_token", r"steps\[0\].new_token: unknown key"),
        ("tokenizer.load.name", "not a table"),
        ("steps..x", "write a path such as"),
        ("executor.type", "expected a string"),
    ],
)
def test_a_bad_override_is_explained(folder, key, message):
    with pytest.raises(lexigraft.FileError, match=message):
        lexigraft.run(write(folder / "p.toml", TOML), {key: 1})


@attrs.frozen
class Shout:
    times: int = 1

    def normalize(self, text):
        return text + "!" * self.times


@attrs.frozen
class Tally:
    corpus: lexigraft.Corpus
    path: Path

    def check(self, context):
        context.will_write(self.path)

    def run(self, tokenizer, context):
        self.path.write_text(str(tokenizer.encode(next(iter(self.corpus))).tokens[-2:]))
        return tokenizer


class Extras:
    @hookimpl
    def lexigraft_normalizers(self):
        return {"Shout": Shout}

    @hookimpl
    def lexigraft_steps(self):
        return {"tally": Tally}


def test_a_plugins_step_and_component_get_paths_corpora_and_strict_types(folder):
    options = {
        "tokenizer": {"load": "base.json", "normalizer": {"type": "Shout", "times": 2}},
        "registry": lexigraft.Registry([Extras()]),
    }
    run({"type": "tally", "corpus": "english.txt", "path": "tally.txt"}, **options)
    assert (folder / "tally.txt").read_text() == "['!', '!']"
    with pytest.raises(lexigraft.FileError, match=r"steps\[0\].path: expected a string, not 1"):
        run({"type": "tally", "corpus": "english.txt", "path": 1}, **options)


def test_the_schema_accepts_the_examples_and_refuses_mistakes():
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads(succeed("run", "--schema").out)
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    examples = [tomllib.loads(path.read_text()) for path in EXAMPLES.glob("*.toml")]
    for document in [PIPELINE, *examples, yaml.safe_load((EXAMPLES / "compose.yaml").read_text(encoding="utf-8"))]:
        validator.validate(document)
    bad_trainer = TRAIN | {"trainer": {"type": "BPE", "vocab_size": "9"}}
    for step in ({"type": "extnd"}, {"type": "save"}, EXTEND | {"new_tokens": "5"}, EXTEND | {"x": 1}, bad_trainer):
        assert not validator.is_valid({"tokenizer": "a", "steps": [step]})


def test_the_examples_run_from_a_copy_and_the_gain_is_plain():
    copies = [shutil.copy(EXAMPLES / name, ".") for name in ("quickstart.toml", "adapt.toml", "compose.yaml")]
    quickstart, *others = results = [command("run", copy, "--quiet") for copy in copies]
    assert [(result.code, result.err) for result in results] == [(0, "")] * 3
    lengths = [int(number) for number in re.findall(r"^ +(\d+) tokens  ", quickstart.out, re.MULTILINE)]
    assert sum(lengths[3:]) * 2 < sum(lengths[:3])
    assert as_reference("output/quickstart.json").get_vocab_size() == 1600
    assert as_reference("output/adapted/tokenizer.json").get_vocab_size() == 1600
    assert as_reference("output/compose/tokenizer.json").encode("vocabulary").tokens == ["[CLS]", "vocabulary", "[SEP]"]
    assert all("no faults" in result.out for result in others)
