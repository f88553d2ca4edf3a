"""Small stand-ins for what the manual's examples take from outside: models on the hub, a reader's files, programs.

The examples run offline, so a page that names another hub id or input file needs a line in `STAND_INS`.
"""

import json
import re
import shutil
import socket
import string
from functools import cache, partial

import pytest

import lexigraft
import llama_cpp_support
from graft_support import FOREIGN_TEXTS, small_gpt2, special
from support import ROOT

_CHAT = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@cache
def chat_tokenizer():
    tokenizer = small_gpt2().with_tokens(special("<|im_start|>", "<|im_end|>")).with_roles(eos="<|im_end|>")
    return tokenizer.replace(settings={"chat_template": _CHAT})


def on_the_hub(reader, name, tokenizer, architecture=None, **sizes):
    """Put a tokenizer, and a model with random weights, into the reader's cache of the hub."""
    cached, commit = reader.home / "hub" / f"models--{name.replace('/', '--')}", "a" * 40
    (cached / "refs").mkdir(parents=True)
    (cached / "refs/main").write_text(commit)
    tokenizer.save_pretrained(folder := cached / "snapshots" / commit)
    if architecture is None:
        (folder / "config.json").write_text("{}")
        return
    pytest.importorskip("torch").manual_seed(0)
    model_class = getattr(pytest.importorskip("transformers"), architecture)
    ids = {"bos_token_id": 0, "eos_token_id": tokenizer.token_to_id(tokenizer.roles["eos"])}
    model_class(model_class.config_class(vocab_size=tokenizer.id_limit, **ids, **sizes)).save_pretrained(folder)


def smollm2(reader):
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 1}
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    on_the_hub(reader, name, chat_tokenizer(), "LlamaForCausalLM", tie_word_embeddings=True, **sizes)


def distilgpt2(reader):
    on_the_hub(reader, "distilbert/distilgpt2", small_gpt2(), "GPT2LMHeadModel", n_embd=16, n_layer=1, n_head=1)


def lora_of_smollm2(reader):
    peft, transformers = pytest.importorskip("peft"), pytest.importorskip("transformers")
    (folder,) = (reader.home / "hub").glob("*SmolLM2*/snapshots/*")
    config = peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["q_proj"], init_lora_weights=False)
    model = peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(folder), config)
    model.save_pretrained(reader.folder / "my-lora")


def gpt2(reader):
    on_the_hub(reader, "openai-community/gpt2", small_gpt2())


def japanese_bert(reader):
    pytest.importorskip("fugashi")
    transformers, folder = pytest.importorskip("transformers"), reader.folder / "japanese-bert"
    letters = [*"今日の天気東京都に住んでいますはね", *string.ascii_letters]
    tokens = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "今日",
        "東京",
        *letters,
        *(f"##{each}" for each in letters),
    ]
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(folder)
    (folder / "vocab.txt").write_text("".join(f"{token}\n" for token in tokens), "utf-8")
    settings = {"tokenizer_class": "BertJapaneseTokenizer", "word_tokenizer_type": "mecab"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def corpus_file(name, reader):
    lines = [json.dumps({"text": text}) for text in FOREIGN_TEXTS] if name.endswith(".jsonl") else FOREIGN_TEXTS
    (reader.folder / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def tokenizer_file(reader):
    small_gpt2().save(reader.folder / "tokenizer.json")


def extended_smollm2(reader):
    lexigraft.extend(chat_tokenizer(), FOREIGN_TEXTS, new_tokens=20).save(reader.folder / "extended.json")


def studies(reader):
    """The pipeline files that the page has the reader save, and the model and the texts that those name."""
    page = (ROOT / "docs/how-to/run-a-study.md").read_text("utf-8")
    for text, name in re.findall(r"^```toml\n(# (\S+)\n.*?)^```", page, re.MULTILINE | re.DOTALL):
        (reader.folder / name).write_text(text, "utf-8")
    for name in set(re.findall(r"[\w-]+\.txt", page)):
        corpus_file(name, reader)
    on_the_hub(reader, "HuggingFaceTB/SmolLM2-135M-Instruct", chat_tokenizer())


def clone(reader):
    """The folders of the repository that a reader's commands name."""
    for name in ("docs", "tests"):
        reader.rewrite(rf"(?<= ){name}/(?=examples|benchmark)", f"{reader.home / name}/")
    shutil.copytree(ROOT / "docs/examples", reader.home / "docs/examples", ignore=shutil.ignore_patterns("output"))
    (reader.home / "tests").symlink_to(ROOT / "tests")


def pip(reader):
    """A plugin is installed beside the test's environment. That has lexigraft already, with every extra."""
    reader.rewrite(r'^pip install "\.\[.*', "true")
    reader.rewrite(r"^pip install", f"python -m pip install --quiet --no-deps --target {reader.home / 'site'}")
    reader.search("PYTHONPATH", reader.home / "site")


def llama_cpp(reader):
    reader.search("PATH", llama_cpp_support.programs())
    reader.rewrite(r"^git clone .*/llama\.cpp$", f"ln -s {llama_cpp_support.source()} llama.cpp")
    reader.rewrite(r"^llama-cli .*", r"\g<0> --prompt Hello --single-turn --predict 2 --temp 0 --threads 1")


def cluster(reader):
    pytest.importorskip("distributed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    reader.rewrite(":8786", f":{port}")
    reader.rewrite(r"--nworkers \d+", "--nworkers 1")
    reader.rewrite(r"^dask scheduler .*", rf"\g<0> --port {port}")
    reader.rewrite(r"dask (scheduler|worker) .*", r"python -m \g<0> --dashboard-address 127.0.0.1:0 &")
    reader.rewrite("/data/", f"{reader.folder}/data/")
    (reader.folder / "data/corpus").mkdir(parents=True)
    corpus_file("data/corpus/part.txt", reader)


# Where a page's code has the pattern, the function prepares the reader's folder before anything runs.
STAND_INS = [
    ("HuggingFaceTB/SmolLM2-135M-Instruct", smollm2),
    ("distilbert/distilgpt2", distilgpt2),
    ("openai-community/gpt2", gpt2),
    ("japanese-bert", japanese_bert),
    *((name, partial(corpus_file, name)) for name in ("french.txt", "french.jsonl", "estonian.txt", "corpus.jsonl")),
    (r'from_file\("tokenizer.json"\)|benchmark.py tokenizer.json', tokenizer_file),
    (r"Instruct\W+extended\.json", extended_smollm2),
    ("graft my-lora/", lora_of_smollm2),
    (" docs/examples| tests/benchmark", clone),
    ("run study.toml", studies),
    ("^pip install", pip),
    ("^llama-cli", llama_cpp),
    ("^dask scheduler", cluster),
]
