"""llama.cpp itself loads what we write, and gives our ids."""

import json
import subprocess
from functools import cache

import pytest
import regex

import lexigraft
import llama_cpp_support
from commands import succeed
from lexigraft import InvalidValueError, Tokenizer
from lexigraft_formats.gguf.metadata import read_metadata
from support import CORPORA, corpus, shared_tokenizer

gguf = pytest.importorskip("gguf")
pytestmark = [pytest.mark.shared, pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*may give other ids")]


@pytest.fixture(scope="module")
def llama():
    """A function that runs one of llama.cpp's programs and returns what it printed."""
    folder = llama_cpp_support.programs()

    def run(program, *arguments, text=""):
        command = [folder / program, *map(str, arguments)]
        done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=300, check=False)
        assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
        return done.stdout.decode(errors="replace")

    return run


@pytest.fixture(scope="module")
def source():
    return llama_cpp_support.source()


def their_ids(llama, path, text):
    return json.loads(llama("llama-tokenize", "-m", path, "--stdin", "--ids", "--no-escape", text=text))


@cache
def sample():
    return "\n".join(text[:400] for name in CORPORA for text in corpus(name)[:: len(corpus(name)) // 25])


def is_warned_of(name, line):
    """Whether a line has what the export of this tokenizer warns that llama.cpp treats in its own way."""
    pattern = {"o200k": r"\p{M}", "bert": r"[\p{M}\p{Hangul}]", "t5": r"([-_])\1\1"}.get(name)
    return pattern and regex.search(pattern, line)


def our_ids(tokenizer, name, text):
    """llama-tokenize adds the closing token only where there is an opening one, which T5 lacks."""
    return list(tokenizer.encode(text, add_special_tokens=name != "t5").ids)


@pytest.mark.parametrize(
    "name", ["gpt2", "roberta", "smollm2", "modernbert", "cl100k", "o200k", "qwen", "mistral", "bert", "t5", "xlmr"]
)
def test_llama_cpp_gives_our_ids_from_a_vocabulary(llama, name, tmp_path):
    ours = shared_tokenizer(name)
    text = "\n".join(line for line in sample().split("\n") if not is_warned_of(name, line))
    lexigraft.export(ours, path := tmp_path / "vocabulary.gguf")
    assert len(expected := our_ids(ours, name, text)) > 8000
    assert their_ids(llama, path, text) == expected
    assert list(lexigraft.load(path).encode(text).ids) == list(ours.encode(text).ids)


@pytest.mark.parametrize(("name", "cause"), [("whisper", "more than one token before"), ("mbert", "keeps capitals")])
def test_a_published_pipeline_that_llama_cpp_lacks_is_refused(name, cause, tmp_path):
    with pytest.raises(InvalidValueError, match=cause):
        lexigraft.export(shared_tokenizer(name), tmp_path / "vocabulary.gguf")


@pytest.mark.parametrize("name", ["gpt2", "mistral", "t5", "bert"])
def test_gaps_and_added_tokens_keep_their_ids_in_llama_cpp(llama, name, tmp_path):
    pruned = lexigraft.prune(shared_tokenizer(name), corpus("estonian")[:20], remove=3000, keep_ids=True)
    ours = pruned.with_tokens([lexigraft.AddedToken("<päev>", normalized=False)])
    lexigraft.export(ours, path := tmp_path / "vocabulary.gguf")
    text = f"{corpus('english')[0][:3000].strip()}<päev>{corpus('estonian')[0][:3000]}"
    assert their_ids(llama, path, text) == our_ids(ours, name, text)


@pytest.mark.hub
@pytest.mark.parametrize("name", ["bert-bge", "deepseek-coder", "deepseek-llm", "falcon", "llama-bpe", "llama-spm"])
def test_we_give_the_ids_that_llama_cpp_expects_of_its_own_files(source, name):
    path = source / "models" / f"ggml-vocab-{name}.gguf"
    texts = path.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    expected = [[*map(int, line.split())] for line in path.with_suffix(".gguf.out").read_text().splitlines()]
    assert len(expected) > 40
    assert [list(each.ids) for each in lexigraft.load(path).encode_batch(texts, add_special_tokens=False)] == expected


@pytest.mark.hub
@pytest.mark.filterwarnings("ignore:.*the class GPT2Tokenizer")
def test_smollm2_pruned_extended_and_grafted_generates_in_llama_cpp(llama, source, tmp_path):
    pytest.importorskip("torch"), pytest.importorskip("transformers")
    name, texts = "HuggingFaceTB/SmolLM2-135M-Instruct", corpus("multilingual")
    old = Tokenizer.from_pretrained(name)
    new = lexigraft.extend(lexigraft.prune(old, texts, remove=20_000), texts, new_tokens=4000, min_frequency=1)
    assert new.id_limit == old.id_limit - 16_000
    new.save_pretrained(tmp_path / "tokenizer")
    succeed("graft", name, tmp_path / "tokenizer", "-o", tmp_path / "grafted")
    succeed("to-gguf", tmp_path / "grafted", "-o", path := tmp_path / "model.gguf", "--converter", source)

    encoding = new.encode(sample())
    assert sum(old.token_to_id(token) is None for token in encoding.tokens) > 500
    assert their_ids(llama, path, sample()) == list(encoding.ids)
    assert lexigraft.load(path).settings["chat_template"] == old.settings["chat_template"]

    prompt = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"
    options = ["-n", 40, "--temp", 0, "--threads", 1, "--ctx-size", 256, "-no-cnv", "--no-display-prompt"]
    answer = llama("llama-completion", "-m", path, "-p", prompt, *options)
    assert "Paris" in answer


@pytest.mark.hub
def test_llama_cpps_own_gemma_4_vocabulary_is_written_again_with_its_ids(llama, source, tmp_path):
    theirs = source / "models" / "ggml-vocab-gemma-4.gguf"
    lexigraft.export(ours := lexigraft.load(theirs), path := tmp_path / "vocabulary.gguf")
    text = f"<|turn>{sample()}<|tool_call>"
    assert their_ids(llama, path, text) == list(ours.encode(text).ids)
    before, after = read_metadata(theirs), read_metadata(path)
    assert after["tokenizer.ggml.model"] == "gemma4"
    types = zip(before["tokenizer.ggml.token_type"], after["tokenizer.ggml.token_type"], strict=True)
    assert [pair for pair in types if pair[0] != pair[1]] == [(3, 2)]  # <unk> is hidden either way
