"""A user's folder with a model, a corpus and private files, made without torch."""

import os
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import lexigraft
from commands import ESTONIAN, base_json, write

SECRET = "hunter2-Xqzvkwjplm"
TEMPLATE = "{% for m in messages %}{{ m.content }}<eos>{% endfor %}"
PRIVATE = [".env", "notes.json", "train.py", "data/patients.txt", "data/config.json", "license_keys.txt"]


def save_weights(folder, rows=300):
    config = {"architectures": ["LlamaForCausalLM"], "vocab_size": rows, "eos_token_id": 0}
    config |= {"hidden_size": 2, "num_hidden_layers": 1, "num_attention_heads": 1}
    write(Path(folder, "config.json"), config)
    table = np.arange(2 * rows, dtype=np.float32).reshape(rows, 2)
    save_file({"model.embed_tokens.weight": table}, Path(folder, "model.safetensors"))


def add_private_files(folder):
    write(Path(folder, "corpus.txt"), "\n".join(ESTONIAN * 9) + "\n")
    for name in PRIVATE:
        os.chmod(write(Path(folder, name), {"key": SECRET}), 0o600)


def users_folder(folder):
    """The tokenizer's files are as transformers writes them, with the templates in files of their own."""
    write(Path(folder, "tokenizer.json"), base_json())
    lexigraft.export(lexigraft.load(Path(folder, "tokenizer.json")), Path(folder, "vocab.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<eos>", "model_max_length": 77}
    write(Path(folder, "tokenizer_config.json"), config)
    write(Path(folder, "special_tokens_map.json"), {"eos_token": "<eos>"})
    write(Path(folder, "chat_template.jinja"), TEMPLATE)
    write(Path(folder, "additional_chat_templates/tools.jinja"), f"tools {TEMPLATE}")
    write(Path(folder, "README.md"), "# A model\n")
    write(Path(folder, "LICENSE"), "Share it.\n")
    save_weights(folder)
    add_private_files(folder)
    return Path(folder)


def contents(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): (path.read_bytes(), path.stat().st_mode) for path in paths}


def leaks(output):
    """The files of an output that hold or name something private, or that repeat a line of the corpus."""
    files = contents(output) if Path(output).is_dir() else {output: (Path(output).read_bytes(), 0)}
    telling = [SECRET, *ESTONIAN, "license_keys", os.getcwd()]
    return [name for name, (data, _) in files.items() if any(text.encode() in data for text in telling)]
