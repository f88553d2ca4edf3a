"""`lexigraft adapt` gives a folder that transformers loads, and a true report on it."""

import json
import pickle
import signal
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

import lexigraft
import lexigraft_transformers
from adapt_support import SEEN, UNSEEN, base_model, bits_per_byte, old_tokenizer
from commands import command, succeed, write
from graft_support import TEXTS
from lexigraft_transformers.adaptation import pages
from lexigraft_transformers.adaptation.report import AdaptationReport, Change, Figures, Sample


@pytest.fixture
def transformers(tmp_path, monkeypatch):
    """The library, in a folder with the tied model and two corpora."""
    pytest.importorskip("torch")
    library = pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)
    save("tied", "base")
    write("base/README.md", "---\nlicense: mit\n---\n# The base\n")
    write("foreign.txt", "\n".join(SEEN))
    write("known.txt", "\n".join(TEXTS))
    return library


def save(name, folder, model=None):
    (model or base_model(name)).save_pretrained(folder)
    old_tokenizer(name).save_pretrained(folder)


def adapt(*arguments, **options):
    return lexigraft_transformers.adapt(*arguments, **{"tokens": 1000, "show_progress": False} | options)


def cost(transformers, folder, texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    return bits_per_byte(model, lambda text: tokenizer(text)["input_ids"], texts)


@pytest.mark.slow
def test_the_command_gives_a_model_that_beats_the_mean_and_has_its_old_weights(transformers):
    options = ("--new-tokens", "40", "--keep", "known.txt")
    shown = succeed("adapt", "base", "foreign.txt", *options, "--tokens", "5000", "-o", "adapted/").out
    succeed("adapt", "base", "foreign.txt", *options, "--tokens", "0", "-o", "mean/")

    base, adapted, mean = (cost(transformers, folder, UNSEEN) for folder in ("base", "adapted", "mean"))
    assert adapted - base < 0.3 * (mean - base)
    old, new = (transformers.AutoModelForCausalLM.from_pretrained(name).state_dict() for name in ("base", "adapted"))
    assert all(new[name][: len(tensor)].equal(tensor) for name, tensor in old.items())
    tokenizer = transformers.AutoTokenizer.from_pretrained("adapted")
    assert len(tokenizer) == 370
    assert all(tokenizer(text)["input_ids"] == old_tokenizer("tied").encode(text).ids for text in TEXTS)

    card = Path("adapted/README.md").read_text("utf-8")
    assert card.startswith("---\nlicense: mit\n---\n# The base\n\n## Adapted vocabulary")
    for text in (shown, card, Path("adapted/adaptation.html").read_text("utf-8")):
        assert all(part in text for part in ("Kept text: bits per byte", "fewer tokens", "Parameters", "Prompt:"))
    assert "got WORSE" in Path("mean/README.md").read_text("utf-8")
    assert not list(Path().glob("*.checkpoint"))


@pytest.mark.slow
def test_the_figures_are_those_of_the_saved_model_on_text_that_nothing_learned_from(transformers):
    texts = [f"{text} {f'q{at}z' * 9}" for at, text in enumerate(SEEN[:19])]
    seen = []

    def spy(job):
        seen.extend(job.task.tokenizer.decode(pair.new.labels) for pair in job.passages)
        return lexigraft.default_registry().get("calibrator", "distill")(job)

    report = adapt("base", iter(texts), "adapted", 30, method=spy)
    (aside,) = (text for text in texts if text.startswith(report.samples[0].prompt))
    assert aside not in seen
    assert len(seen) == 17
    assert report.corpus.quality == pytest.approx([cost(transformers, name, [aside]) for name in ("base", "adapted")])
    assert report.parameters.after - report.parameters.before == 30 * 32
    assert pickle.loads(pickle.dumps(report)).table() == report.table()


@pytest.mark.slow
def test_tokens_may_span_words(transformers):
    report = adapt("base", [f"{text} ing the" for text in SEEN], "adapted", 60, superwords=20)
    tokenizer = transformers.AutoTokenizer.from_pretrained("adapted")
    assert any(" " in tokenizer.decode([at]).strip() for at in range(330, 390))
    assert report.calibration.after < report.calibration.before


@pytest.mark.slow
def test_pruning_alone_trims_a_model(transformers):
    report = adapt("base", SEEN, "trimmed", remove=30)
    assert report.vocabulary == (330, 300)
    assert report.calibration.tokens == 0
    assert cost(transformers, "trimmed", UNSEEN) < 1.01 * cost(transformers, "base", UNSEEN)


@pytest.mark.slow
def test_the_step_prunes_and_extends_to_a_size(transformers):
    step = {"model_name": "base", "corpus": "foreign.txt", "output": "adapted", "new_tokens": 30, "vocab_size": 320}
    write("pipeline.yaml", {"tokenizer": {"load": "base"}, "steps": [step | {"type": "adapt", "tokens": 600}]})
    succeed("run", "pipeline.yaml")
    assert transformers.AutoModelForCausalLM.from_pretrained("adapted").lm_head.weight.shape == (320, 32)


@pytest.mark.slow
@pytest.mark.parametrize(("options", "rows"), [({}, 331), ({"new_tokens": 9}, 340)])
def test_the_step_adapts_the_model_to_the_pipelines_tokenizer(transformers, options, rows):
    step = {"type": "adapt", "corpus": "foreign.txt", "output": "adapted", "tokens": 600}
    added = {"type": "add", "tokens": ["<tool>"]}
    succeed("run", write("pipeline.json", {"tokenizer": "base", "steps": [added, step | options]}))
    assert transformers.AutoTokenizer.from_pretrained("adapted").encode("<tool>", add_special_tokens=False) == [330]
    assert transformers.AutoModelForCausalLM.from_pretrained("adapted").lm_head.weight.shape == (rows, 32)


@pytest.mark.slow
def test_the_command_goes_to_a_given_tokenizer_and_reports_in_json(transformers):
    succeed("extend", "base", "foreign.txt", "--new-tokens", 7, "-o", "new.json")
    options = ["--tokenizer", "new.json", "--tokens", 600, "--json"]
    report = json.loads(succeed("adapt", "base", "foreign.txt", *options, "-o", "adapted/").out)
    assert (report["vocabulary"]["before"], report["vocabulary"]["after"]) == (330, 337)
    assert report["calibration"]["tokens"] > 0
    assert transformers.AutoTokenizer.from_pretrained("adapted").get_vocab() == lexigraft.load("new.json").get_vocab()


@pytest.mark.slow
@pytest.mark.parametrize("start", [{}, {"tokenizer": {"preset": "gpt2"}}, {"tokenizer": "base/tokenizer.json"}])
def test_a_pipeline_with_no_other_tokenizer_starts_from_the_models_own(transformers, monkeypatch, start):
    monkeypatch.setattr("lexigraft_transformers.adaptation.command._NEW_TOKENS", 5)
    step = {"type": "adapt", "model_name": "base", "corpus": "foreign.txt", "output": "adapted", "tokens": 0}
    succeed("run", write("pipeline.json", start | {"steps": [step]}))
    assert lexigraft.load("adapted").get_vocab_size() == 335


@pytest.mark.slow
def test_a_check_after_a_graft_sees_the_grafted_model(transformers):
    steps = [{"type": "add", "tokens": ["<tool>"]}, {"type": "graft", "output": "grafted"}, {"type": "check"}]
    reports = json.loads(succeed("run", write("pipeline.json", {"tokenizer": "base", "steps": steps}), "--json").out)
    assert (reports[0]["report"]["new_ids"], reports[1]["report"]["ok"]) == ([330], True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "measure"),
    [("untied", "bits per byte"), ("masked", "masked"), ("sentinels", "restored"), ("encoder", "cosine")],
)
def test_each_kind_of_model_is_saved_with_its_trained_rows(transformers, name, measure):
    import torch
    from safetensors.torch import load_file

    save(name, "other", base_model(name).to(torch.bfloat16))
    trained, plain = adapt("other", SEEN, "trained", 30, tokens=3000), adapt("other", SEEN, "plain", 30, tokens=0)
    assert measure in trained.measure
    assert trained.corpus.quality.after < plain.corpus.quality.after
    saved, means = load_file("trained/model.safetensors"), load_file("plain/model.safetensors")
    tables = [key for key, tensor in saved.items() if len(tensor) == trained.vocabulary.after]
    assert [key for key in saved if not saved[key].equal(means[key])] == tables
    assert {tensor.dtype for tensor in saved.values()} == {torch.bfloat16}


KILLED_MIDWAY = """
import os, signal
from lexigraft_transformers.calibration import progress
from lexigraft_workflows.cli.program import main

progress.SECONDS_BETWEEN_SAVES, save = 0, progress.Checkpoint.save

def save_and_die(self, name, value):
    save(self, name, value)
    if name == "whole-model" and value[0] == 20:
        os.kill(os.getpid(), signal.SIGKILL)

progress.Checkpoint.save = save_and_die
main()
"""


@pytest.mark.slow
def test_after_a_kill_the_same_command_goes_on_to_the_same_model(transformers, monkeypatch):
    arguments = ("adapt", "base", "foreign.txt", "--new-tokens", "40", "--tokens", "1500", "-o")
    succeed(*arguments, "whole/")
    killed = subprocess.run([sys.executable, "-c", KILLED_MIDWAY, *arguments, "resumed/"], capture_output=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert not Path("resumed").exists()

    monkeypatch.delattr("lexigraft_transformers.calibration.teacher.Teacher.lesson")  # its work is in the checkpoint
    succeed(*arguments, "resumed/")
    assert Path("resumed/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
    assert not list(Path().glob("*.checkpoint"))


@pytest.mark.slow
def test_a_failure_to_save_loses_no_training(transformers, monkeypatch):
    def refuse(*arguments):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(pages, "write", refuse)
        with pytest.raises(lexigraft.FileError, match="no space left"):
            adapt("base", SEEN, "adapted", 30)
    assert not Path("adapted").exists()
    monkeypatch.setattr("torch.optim.Adam.step", refuse)
    report = adapt("base", SEEN, "adapted", 30)
    assert report.calibration.after < report.calibration.before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("base foreign.txt -o full", "exists already"),
        ("base foreign.txt -o known.txt/out", "known.txt"),
        ("./missing foreign.txt -o out", "no such"),
        ("full foreign.txt -o out", "no config.json"),
        ("base foreign.txt -o out --device abacus", "abacus"),
        ("base foreign.txt -o out --method distil", "unknown calibrator"),
        ("base foreign.txt -o out --new-tokens 0", "nothing to change"),
        ("base foreign.txt -o out --remove 5 --vocab-size 300", "not both"),
        ("base full/note.txt -o out", "1 different passage"),
    ],
)
def test_what_would_fail_is_refused_before_the_model_is_loaded(transformers, monkeypatch, arguments, message):
    monkeypatch.delattr("lexigraft_transformers.adaptation.loading.load")
    write("full/note.txt", "mine")
    result = command("adapt", *arguments.split())
    assert result.code
    assert message in result.err
    assert not Path("out").exists()


def report_with(after, text="plain"):
    return AdaptationReport(
        model=text,
        measure="bits per byte",
        corpus=Figures(40, Change(1000, 730), Change(2.0, 1.9)),
        kept=Figures(40, Change(1000, 1000), Change(1.0, after)),
        vocabulary=Change(100, 120),
        parameters=Change(5000, 5640),
        samples=[Sample(text, text, text)],
    )


@pytest.mark.parametrize(("after", "words"), [(1.03, "WORSE: it needs 3.0% more"), (float("nan"), "WORSE")])
def test_the_report_says_when_the_model_got_worse(after, words):
    assert report_with(after).got_worse
    assert words in str(report_with(after))
    assert "27.0% fewer tokens" in str(report_with(after))
    assert not report_with(1.001).got_worse
    assert "WORSE" not in str(report_with(1.001))


def test_generated_text_stays_text():
    report, tags = report_with(1.0, "<script>\x1b[2J\n```\n# Title"), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.feed(pages.page(report))
    assert "pre" in tags
    assert "script" not in tags
    assert "\x1b" not in str(report) + pages.card_section(report)
    starts = [line for line in pages.card_section(report).splitlines() if line.startswith(("#", "`"))]
    assert starts == ["## Adapted vocabulary", "``````text", "``````"]
