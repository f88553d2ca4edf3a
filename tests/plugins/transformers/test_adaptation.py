"""`lexigraft adapt` gives a folder that transformers loads, and a true report on it."""

import json
import pickle
import signal
import string
import subprocess
import sys
from pathlib import Path

import pytest

import lexigraft
import lexigraft_transformers
from adapt_support import SEEN, UNSEEN, base_model, bits_per_byte, old_tokenizer
from commands import command, succeed, write
from graft_support import TEXTS
from lexigraft_transformers.adaptation import pages
from lexigraft_transformers.calibration.passages import SetAside
from lexigraft_transformers.correspondence import embedding_map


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
    return bits_per_byte(
        model, lambda text: tokenizer.encode(text, add_special_tokens=False), texts, model.config.bos_token_id
    )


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

    card, page = (Path("adapted", name).read_text("utf-8") for name in ("README.md", "adaptation.html"))
    assert all(part in card for part in ("license: mit", "# The base\n\n## Adapted vocabulary", "fewer tokens"))
    assert len(card.partition("## Adapted vocabulary")[2].strip().splitlines()) <= 4
    measures = ("in a long context", "when copying", "when quoting", "that loop", "bytes written", "fewest possible")
    for text in (shown, page):
        assert all(part in text.lower() for part in ("kept text", "general text (en)", "margin", *measures))
    assert "Prompt:" in shown
    saved = "".join(path.read_text("utf-8") for path in Path("adapted").iterdir() if path.suffix != ".safetensors")
    assert not any(" ".join(text.split()[at : at + 3]) in saved for text in SEEN + TEXTS for at in range(9))
    assert "got WORSE" in Path("mean/README.md").read_text("utf-8")
    assert not list(Path().glob("*.checkpoint"))


@pytest.mark.slow
def test_the_figures_are_those_of_the_saved_model_on_text_that_nothing_learned_from(transformers):
    texts, seen = SEEN[:19], []

    def spy(job):
        seen.extend(job.task.tokenizer.decode(pair.new.inputs[:1] + pair.new.labels) for pair in job.passages)
        return lexigraft.default_registry().get("calibrator", "distill")(job)

    report = adapt("base", iter(texts), "adapted", 10, method=spy, judge=UNSEEN[:5])
    (aside,) = SetAside(texts, 0).sections
    assert aside not in seen
    assert len(set(seen) & set(texts)) == 17
    for figures, measured in ((report.corpus, [aside]), (report.others["judged text"], UNSEEN[:5])):
        assert figures.quality == pytest.approx([cost(transformers, name, measured) for name in ("base", "adapted")])
    assert report.new_ids == list(range(330, 340))
    assert report.parameters.after - report.parameters.before == 10 * 32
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
    [
        ("untied", "bits per byte"),
        ("masked", "masked"),
        ("sentinels", "restored"),
        ("encoder", "cosine"),
        ("tagger", "old answers"),
    ],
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
    if name == "whole-model" and value[0] == 8:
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
    monkeypatch.setattr("lexigraft_transformers.calibration.descent._RowAdam.step", refuse)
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
        ("base foreign.txt -o out --tune --tokens 0", "none are to be trained"),
    ],
)
def test_what_would_fail_is_refused_before_the_corpus_is_read(transformers, monkeypatch, arguments, message):
    monkeypatch.delattr("lexigraft_transformers.adaptation.adapting.Adaptation.read")
    write("full/note.txt", "mine")
    result = command("adapt", *arguments.split())
    assert result.code
    assert message in result.err
    assert not Path("out").exists()


@pytest.mark.slow
def test_a_model_that_cannot_load_or_fit_is_refused_before_the_corpus_is_read(transformers, monkeypatch):
    monkeypatch.delattr("lexigraft_transformers.adaptation.adapting.Adaptation.read")
    with monkeypatch.context() as patch:
        patch.setattr("lexigraft_transformers.adaptation.loading.free_memory", lambda device: 1000)
        with pytest.raises(lexigraft.InvalidValueError, match="adapting it needs about"):
            adapt("base", SEEN, "out")
    config = json.loads(Path("base/config.json").read_text("utf-8"))
    write("base/config.json", config | {"quantization_config": {"quant_method": "gptq", "bits": 4}})
    with pytest.raises(lexigraft.LexigraftError, match=r"(?i)optimum|gptq"):
        adapt("base", SEEN, "out")


@pytest.mark.slow
def test_a_7b_model_in_float16_gets_bfloat16_on_a_gpu_of_24_gb(transformers, monkeypatch):
    import torch

    from lexigraft_transformers.adaptation import loading
    from lexigraft_transformers.calibration.costs import ModelSize

    with torch.device("meta"):
        size = ModelSize.of(transformers.LlamaForCausalLM(transformers.LlamaConfig()))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: True)

    def precision(gigabytes, stored):
        monkeypatch.setattr(loading, "free_memory", lambda device: gigabytes * 10**9)
        return loading.precision("m", size, stored, torch.device("cuda"), loading.Placement(), 2000)

    assert 6.5e9 < size.parameters < 7e9
    assert precision(24, torch.float16) == precision(24, torch.float32) == torch.bfloat16
    assert precision(80, torch.float32) == torch.float32
    with pytest.raises(lexigraft.InvalidValueError, match=r"--load-in-4bit needs [\d.]+ GiB; --device auto"):
        precision(16, torch.float16)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"device": "auto"}, {"load_in_4bit": True}], ids=str)
def test_a_model_may_be_spread_or_held_in_4_bits_and_is_saved_whole(transformers, options):
    from safetensors.torch import load_file

    pytest.importorskip("bitsandbytes" if "load_in_4bit" in options else "accelerate")
    report = adapt("base", SEEN, "adapted", 30, **options)
    old, new = load_file("base/model.safetensors"), load_file("adapted/model.safetensors")
    assert report.calibration.after < report.calibration.before
    assert all(new[name][: len(tensor)].equal(tensor) for name, tensor in old.items())


@pytest.mark.slow
def test_a_model_is_calibrated_on_chats_in_its_template_which_keeps_its_tokens(transformers):
    template = "{% for m in messages %}<|endoftext|>{{ m.role }}: {{ m.content }}\n{% endfor %}"
    template += "{% if add_generation_prompt %}<|endoftext|>assistant:{% endif %}"
    old_tokenizer("tied").replace(settings={"chat_template": template}).save_pretrained("base")
    turns = [
        [("human", asked), ("gpt", f"{said} assistant")] for asked, said in zip(SEEN[::2], SEEN[1::2], strict=True)
    ]
    chats = [{"conversations": [{"from": role, "value": text} for role, text in each]} for each in turns]
    write("chats.jsonl", "".join(json.dumps(chat) + "\n" for chat in chats))
    seen = []

    def spy(job):
        seen.extend(job.task.tokenizer.decode(pair.new.labels) for pair in job.passages)
        return lexigraft.default_registry().get("calibrator", "distill")(job)

    report = adapt("base", lexigraft.Corpus("chats.jsonl"), "adapted", 30, method=spy)
    assert all(text.startswith("user: ") and "\nassistant: " in text for text in seen)
    assert "replies that start as before" in str(report)
    old, new = (transformers.AutoTokenizer.from_pretrained(name) for name in ("base", "adapted"))
    empty = [{"role": role, "content": "."} for role in ("user", "assistant")]
    assert old.apply_chat_template(empty) == new.apply_chat_template(empty)


@pytest.mark.slow
def test_numbers_keep_their_tokens(transformers):
    adapt("base", [f"{text} 37 5 {text[:9]} 37" for text in SEEN], "adapted", 30, tokens=0)
    old, new = (transformers.AutoTokenizer.from_pretrained(name) for name in ("base", "adapted"))
    assert len(new) == len(old) + 30
    assert new.encode(" 37 5") == old.encode(" 37 5")


@pytest.mark.slow
def test_rare_tokens_are_left_out_and_the_report_says_so(transformers):
    report = adapt("base", SEEN[:60], "adapted", 2000, tokens=0)
    tokenizer = transformers.AutoTokenizer.from_pretrained("adapted")
    pieces = [tokenizer.convert_ids_to_tokens(at) for at in report.new_ids]
    corpus = "".join(tokenizer.tokenize("\n".join(SEEN[:60])))
    assert pieces
    assert all(corpus.count(piece) >= 3 for piece in pieces)
    assert f"Only {len(pieces)} of the 2,000 tokens" in str(report)


@pytest.mark.slow
def test_a_task_model_does_without_the_tokens_that_change_its_answers(transformers):
    save("tagger", "tagger")
    report = adapt("tagger", SEEN, "adapted", 40, tokens=6000)
    tokenizer = transformers.AutoTokenizer.from_pretrained("adapted")
    model = transformers.AutoModelForTokenClassification.from_pretrained("adapted")
    assert report.left_out
    assert not set(report.left_out) & tokenizer.get_vocab().keys()
    assert len(tokenizer) == model.config.vocab_size == report.vocabulary.before + 40 - len(report.left_out)
    assert report.got_worse
    assert all(part in str(report) for part in ("answers that stay", "labelled examples"))


@pytest.mark.slow
@pytest.mark.parametrize("tune", [False, True])
def test_a_model_goes_to_a_tokenizer_of_another_kind(transformers, tune):
    from safetensors.torch import load_file

    pytest.importorskip("peft")
    other = lexigraft.retrain(
        lexigraft.Tokenizer.preset("sentencepiece"), [*SEEN, *TEXTS, string.printable], vocab_size=460
    )
    lexigraft_transformers.graft("base", other, "grafted")
    report = adapt("base", SEEN + TEXTS, "adapted", tokenizer=other, tokens=5000, tune=tune)
    base, grafted, adapted = (cost(transformers, name, UNSEEN) for name in ("base", "grafted", "adapted"))
    assert adapted - base < 0.4 * (grafted - base)
    old, new = load_file("base/model.safetensors"), load_file("adapted/model.safetensors")
    assert [name for name in old if "layers" in name and not old[name].equal(new[name])] == [
        name for name in old if tune and "_proj" in name
    ]
    assert tune == ("no longer computed exactly" in str(report))
    assert not (tune and "--tune" in str(report))
    sources = embedding_map(old_tokenizer("tied"), lexigraft.load("adapted/tokenizer.json"))
    kept = [at for at in range(len(sources)) if at not in report.new_ids]
    before, after = old["model.embed_tokens.weight"], new["model.embed_tokens.weight"]
    changed = [at for at in kept if not after[at].equal(before[sources[at][0]])]
    assert 0 < len(changed) < len(kept) / 2 if tune else not changed
    aside = SetAside(SEEN + TEXTS, 0).sections[:24]
    assert report.corpus.quality.after == pytest.approx(cost(transformers, "adapted", aside), rel=1e-3)


@pytest.mark.slow
def test_terms_become_tokens_that_the_model_can_read_even_if_the_corpus_lacks_them(transformers):
    import torch

    save("untied", "base")
    terms = ["rainbowküla", "sunset bow", "õumm-ja"]
    write("terms.txt", "\n".join(terms))
    succeed("adapt", "base", "foreign.txt", "--terms", "terms.txt", "--tokens", "4000", "-o", "adapted/")
    succeed("adapt", "base", "foreign.txt", "--terms", "terms.txt", "--tokens", "0", "-o", "mean/")

    def cost_of_what_follows(folder):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        model, nats = transformers.AutoModelForCausalLM.from_pretrained(folder), 0
        for words, term in zip(map(str.split, UNSEEN), terms * 8, strict=False):
            before, after = tokenizer([f"{words[0]} {term}", f" {words[1]}"])["input_ids"]
            with torch.no_grad():
                nats += float(
                    model(torch.tensor([before + after]), labels=torch.tensor([[-100] * len(before) + after])).loss
                )
        return nats

    base, adapted, mean = map(cost_of_what_follows, ("base", "adapted", "mean"))
    tokenizer = transformers.AutoTokenizer.from_pretrained("adapted")
    assert all(len(tokenizer.tokenize(f"an {term}")) == len(tokenizer.tokenize("an")) + 1 for term in terms)
    assert adapted - base < 0.75 * (mean - base)


@pytest.mark.slow
def test_the_checkpoint_of_a_run_with_other_options_is_gone_in_the_end(transformers):
    def interrupt(job):
        raise KeyboardInterrupt

    write("corpus/foreign.txt", "\n".join(SEEN))
    with pytest.raises(KeyboardInterrupt):
        adapt("base", lexigraft.Corpus("corpus"), "corpus/adapted", 30, method=interrupt)
    assert Path("corpus/adapted.checkpoint").stat().st_mode & 0o777 == 0o700
    adapt("base", lexigraft.Corpus("corpus"), "corpus/adapted", 30)
    assert sorted(path.name for path in Path("corpus").iterdir()) == ["adapted", "foreign.txt"]


@pytest.mark.slow
def test_the_saved_folder_claims_no_training_that_was_undone_and_names_no_judged_file(transformers):
    pytest.importorskip("peft")
    judge = lexigraft.Corpus([write(f"secret-{at}.txt", UNSEEN[at]) for at in range(2)])
    with pytest.warns(lexigraft.LexigraftWarning, match="did not improve"):
        report = adapt("base", SEEN, "adapted", 10, tune=True, method=lambda job: job.rows.read(), judge=judge)
    card, page = (Path("adapted", name).read_text("utf-8") for name in ("README.md", "adaptation.html"))
    assert not report.is_tuned
    assert "No weight was trained" in card
    assert "judged text 2 (secret-1.txt)" in report.others
    assert "judged text 2" in page
    assert "secret" not in page
