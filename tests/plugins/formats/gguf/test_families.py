"""`to-gguf` with llama.cpp's converter and programs, on models of which the converter assumes something."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import lexigraft
import llama_cpp_support
from effort import IS_LONG
from lexigraft import AddedToken, LexigraftError, Tokenizer
from lexigraft_formats.gguf import conversion
from lexigraft_formats.gguf.metadata import PREFIX, read_metadata
from lexigraft_transformers import graft
from support import ROOT, SHARED, corpus, shared_tokenizer

transformers = pytest.importorskip("transformers")
pytestmark = [pytest.mark.shared, pytest.mark.slow, pytest.mark.hub, pytest.mark.filterwarnings("ignore")]

SAMPLE = ["Gemma4Model", "Glm4Model", "InternLM2Model", "Qwen3ASRTextModel", "T5Model", "XLMRobertaModel"]
# One process converts all models, since importing torch takes longer than they do.
WORKER = """
import json, pathlib, sys
from lexigraft_formats.gguf.run_converter import convert
for line in sys.stdin:
    script, job, *arguments = json.loads(line)
    try:
        convert(pathlib.Path(script), json.loads(pathlib.Path(job).read_text()), arguments)
        print("done", flush=True)
    except (Exception, SystemExit) as error:
        print(repr(error), flush=True)
"""


@pytest.fixture(scope="module")
def worker():
    with subprocess.Popen(
        [sys.executable, "-c", WORKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as it:
        yield it


@pytest.fixture
def convert(worker, monkeypatch):
    """A function that converts a folder, and tells what llama.cpp makes of the file and of a text."""
    programs = llama_cpp_support.programs()

    def in_worker(python, script, job, arguments):
        print(json.dumps([*map(str, (script, job, *arguments))]), file=worker.stdin, flush=True)
        if (answer := worker.stdout.readline()) != "done\n":
            raise LexigraftError(answer)

    def convert(folder, text="Tere"):
        conversion.to_gguf(folder, path := folder.with_suffix(".gguf"), llama_cpp_support.source(), outtype="f32")
        command = [programs / "llama-tokenize", "-m", path, "-p", text, "--ids", "--no-escape"]
        done = subprocess.run(command, capture_output=True, timeout=300, check=True)
        keys = {key.removeprefix(PREFIX): value for key, value in read_metadata(path).items()}
        stops = {keys["tokens"][int(at)] for at in re.findall(rb"EOG token += (\d+)", done.stderr)}
        return SimpleNamespace(keys=keys, ids=json.loads(done.stdout), stops=stops)

    monkeypatch.setattr(conversion, "_convert", in_worker)
    return convert


def saved(folder, tokenizer, architecture="LlamaForCausalLM", **config):
    model_class = getattr(transformers, architecture)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    sizes |= {"num_key_value_heads": 1, "head_dim": 32, "vocab_size": tokenizer.id_limit}
    ids = {
        f"{role}_token_id": tokenizer.token_to_id(tokenizer.roles.get(role, "<s>")) for role in ("bos", "eos", "pad")
    }
    tokenizer.save_pretrained(folder)
    model_class(model_class.config_class(**sizes | ids | config)).save_pretrained(folder)
    return folder


def mistral(*special):
    tokenizer = shared_tokenizer("mistral").with_roles(bos="<s>", eos="</s>")
    return tokenizer.with_tokens([AddedToken(name, special=True, normalized=False) for name in special])


def estonian():
    return corpus("estonian")[:20]


def test_no_family_is_wrong(tmp_path):
    llama_cpp_support.programs()
    command = [sys.executable, Path(__file__).with_name("sweep_families.py"), tmp_path, *([] if IS_LONG else SAMPLE)]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    done = subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True)
    tried = [line for line in map(json.loads, done.stdout.splitlines()) if "wrong" in line]
    assert {line["family"] for line in tried} >= set(SAMPLE)
    assert [line for line in tried if line["wrong"]] == []


def test_sixteen_more_tokens_do_not_make_a_model_codellama(convert, tmp_path):
    """From a tokenizer.json the converter would also give every token the same score, and so llama.cpp other ids."""
    new = lexigraft.extend(mistral(), estonian(), new_tokens=16)
    graft(saved(tmp_path / "base", mistral()), new, tmp_path / "grafted")
    result = convert(tmp_path / "grafted", text := estonian()[0][:2000])
    assert (len(result.keys["tokens"]), result.stops) == (32_016, {"</s>"})
    assert result.ids == list(new.encode(text).ids)
    resized = saved(tmp_path / "resized", mistral(*(f"<tool{at}>" for at in range(16))))
    assert convert(resized).stops == {"</s>"}


def test_a_fixed_id_follows_its_token_through_two_grafts(convert, tmp_path):
    """The converter knows CodeLlama by its 32,016 rows, and then takes 32010 for the end of a turn."""
    old = mistral(*(f"<tool{at}>" for at in range(16)))
    pruned = lexigraft.prune(old, estonian(), remove=27_900)
    graft(saved(tmp_path / "base", old), pruned, tmp_path / "pruned")
    graft(
        tmp_path / "pruned",
        lexigraft.rename(pruned, {"<tool10>": "<stop>"}),
        tmp_path / "grafted",
        pad_to_multiple_of=128,
    )
    result = convert(tmp_path / "grafted")
    assert (len(result.keys["tokens"]), result.stops) == (4224, {"</s>", "<stop>"})


def test_a_stop_token_that_llama_cpp_knows_by_name_still_stops_when_renamed(convert, tmp_path):
    old = mistral("<end_of_turn>")
    base = saved(tmp_path / "base", old, eos_token_id=[2, 32_000])
    graft(base, lexigraft.rename(old, {"<end_of_turn>": "<lõpp>"}), tmp_path / "grafted")
    assert convert(tmp_path / "grafted").stops == {"</s>", "<lõpp>"}


def test_phi_3_needs_no_sentencepiece_model_and_strips_after_its_markers(convert, tmp_path):
    old = Tokenizer.from_pretrained(SHARED / "wild" / "phi3", pipeline="file")
    base = saved(tmp_path / "base", old, "Phi3ForCausalLM", vocab_size=32_064)
    new = graft(base, lexigraft.extend(old, estonian(), new_tokens=100), tmp_path / "grafted").tokenizer
    result = convert(tmp_path / "grafted", text := f"<|user|>\n{estonian()[0][:500]}<|end|>\n<|assistant|>\n")
    assert result.ids == list(new.encode(text).ids)
    assert result.stops == {"</s>", "<|endoftext|>", "<|end|>"}


@pytest.mark.parametrize("architecture", ["Gemma2ForCausalLM", "Gemma3ForCausalLM"])
def test_gemma_with_gaps_gets_our_ids_in_a_folder_of_any_name(convert, architecture, tmp_path):
    document = json.loads(mistral("<end_of_turn>").to_str())
    document["normalizer"] = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    document["pre_tokenizer"] = {
        "type": "Split",
        "pattern": {"String": " "},
        "behavior": "MergedWithPrevious",
        "invert": False,
    }
    old = Tokenizer.from_str(json.dumps(document)).with_roles(bos="<s>", eos="</s>")
    old = old.with_tokens([AddedToken("▁▁", normalized=False)])
    new = lexigraft.extend(lexigraft.prune(old, estonian(), remove=500, keep_ids=True), estonian(), new_tokens=50)
    new = graft(saved(tmp_path / "base", old, architecture), new, tmp_path / "not-phi3").tokenizer
    result = convert(tmp_path / "not-phi3", text := f"{estonian()[0][:2000]}<end_of_turn>\n    if  x:")
    assert result.ids == list(new.encode(text).ids)
    assert (len(result.keys["tokens"]), result.stops) == (new.id_limit, {"</s>", "<end_of_turn>"})
