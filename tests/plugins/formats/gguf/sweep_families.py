"""Convert a tiny model of each family to GGUF before and after a graft, and ask llama.cpp what its tokens mean.

    python sweep_families.py FOLDER [FAMILY...]

A family is a class of llama.cpp's converter, which runs in this process. Each is tried with every kind of tokenizer,
and one line of JSON is printed for each.
"""

import json
import logging
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from contextlib import nullcontext, suppress
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import llama_cpp_support

SCRIPT = llama_cpp_support.source() / "convert_hf_to_gguf.py"
sys.path[:0] = [str(SCRIPT.parent / "gguf-py"), str(SCRIPT.parent)]

import conversion  # noqa: E402
import convert_hf_to_gguf  # noqa: E402
import gguf  # noqa: E402
import sentencepiece  # noqa: E402
import tokenizers  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402
from safetensors.torch import save_file  # noqa: E402

import lexigraft  # noqa: E402
from graft_support import FOREIGN_TEXTS, TEXTS, special, tiny_values  # noqa: E402
from lexigraft_formats.gguf import conversion as ours  # noqa: E402
from lexigraft_formats.gguf import run_converter  # noqa: E402
from lexigraft_formats.gguf.metadata import PREFIX, read_metadata, write_metadata  # noqa: E402
from lexigraft_transformers import graft  # noqa: E402

SPECIAL = ["<|endoftext|>", "<|startoftext|>", "<|user|>", "<|observation|>", "[gMASK]", "<|endofassistant|>"]
SPECIAL += ["<|return|>", "<|eot|>", "<|im_end|>", "<|tool_call>", "<|turn>"]
SPECIAL += [f"<control{number}>" for number in range(8)]
ORDINARY = ["<|fim_prefix|>", "<think>", "</assistant>"]
TEXT = f"{TEXTS[0]} {FOREIGN_TEXTS[0]}"
# The name that a GGUF file has for each kind of tokenizer, with the SentencePiece model that it comes with.
KINDS = {"gpt2": None, "llama": "tokenizer.model", "t5": "spiece.model", "bert": None}


def pieces(kind):
    if kind in ("gpt2", "bert"):
        return lexigraft.retrain(lexigraft.Tokenizer.preset(kind), TEXTS, vocab_size=330, show_progress=False)
    options = {"model_type": "bpe", "vocab_size": 340, "byte_fallback": True, "normalization_rule_name": "identity"}
    options = options | {"remove_extra_whitespaces": False} if kind == "llama" else {"vocab_size": 70}
    with tempfile.TemporaryDirectory() as folder:
        texts = iter([*TEXTS, *FOREIGN_TEXTS[:2]])
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=texts, model_prefix=f"{folder}/m", minloglevel=2, **options
        )
        tokenizer = lexigraft.load(
            f"{folder}/m.model", add_bos=kind == "llama", add_eos=kind == "t5", single_precision=False
        )
    if kind == "llama":
        return tokenizer
    document = json.loads(tokenizer.to_str())  # with the stages that T5 and XLM-R are published with
    [document["normalizer"]] = [step for step in document["normalizer"]["normalizers"] if step["type"] == "Precompiled"]
    steps = [{"type": "WhitespaceSplit"}, {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}]
    document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    return lexigraft.Tokenizer.from_str(json.dumps(document))


@cache
def vocabularies(kind):
    """A tokenizer and a changed one. The markers come last, so that they move."""
    plain = [lexigraft.AddedToken(name, normalized=False) for name in ORDINARY]
    old = pieces(kind)
    roles = {"bos": "[CLS]", "eos": "[SEP]"} if kind == "bert" else {"bos": "<bos>", "eos": "<eos>", "pad": "<pad>"}
    roles = {role: token for role, token in roles.items() if role not in old.roles}
    old = old.with_tokens([*special(*roles.values(), old.roles.get("unk", "<unk>"), *SPECIAL), *plain]).with_roles(
        **roles
    )
    return old, lexigraft.extend(lexigraft.prune(old, TEXTS[:30], remove=10), FOREIGN_TEXTS, new_tokens=23)


def save_whole_model(name, tokenizer, folder):
    model_class = getattr(transformers, name)
    config = model_class.config_class.from_dict(tiny_values(model_class.config_class().to_dict(), tokenizer, 2))
    with torch.device("meta"):
        if model_class(config).num_parameters() > 3_000_000:
            raise ValueError("it is not tiny")
    model_class(config).save_pretrained(folder)


def save_embeddings(name, tokenizer, folder, values=()):
    """For a family that transformers lacks, or that does not get tiny."""
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    ids = {f"{role}_token_id": tokenizer.token_to_id(tokenizer.roles[role]) for role in ("bos", "eos", "pad")}
    config = dict(values) | {"architectures": [name], "vocab_size": tokenizer.id_limit, **sizes, **ids}
    (folder / "config.json").write_text(json.dumps(config))
    save_file({"model.embed_tokens.weight": torch.randn(tokenizer.id_limit, 32)}, folder / "model.safetensors")


def save_embeddings_and_config(name, tokenizer, folder):
    """With the keys that the family reads at once, under no model_type that would check them."""
    values = tiny_values(getattr(transformers, name).config_class().get_text_config().to_dict(), tokenizer, 2)
    del values["model_type"], values["id2label"]
    save_embeddings(name, tokenizer, folder, values | {"attn_layer_indices": [1]})


def without_weights(family, *, without_sizes=False):
    """Leave out the family's code for weights, and perhaps also that which reads its sizes from the config."""
    methods = {"prepare_tensors": lambda _: None, "set_gguf_parameters": lambda _: None}
    if without_sizes:
        methods["__init__"] = lambda *arguments, **options: conversion.TextModel.__init__(*arguments, **options)
    return patch.multiple(family, **methods)


def convert_base(folder, path):
    """The converter knows only published vocabularies by their hash, and ours stands for one."""
    arguments = [str(SCRIPT), str(folder), "--outfile", str(path), "--outtype", "f32"]
    load = transformers.AutoTokenizer.from_pretrained
    with (
        patch.object(sys, "argv", arguments),
        patch.object(conversion.TextModel, "get_vocab_base_pre", lambda *_: "gpt-2"),
        patch.object(transformers.AutoTokenizer, "from_pretrained", lambda folder, **_: load(folder)),
    ):
        convert_hf_to_gguf.main()


def convert_in_this_process(python, script, job, arguments):
    run_converter.convert(script, json.loads(job.read_text()), [*map(str, arguments)])


def program(name, *arguments):
    command = [llama_cpp_support.programs() / name, *map(str, arguments)]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=120, check=False)


def generates(path):
    return not program("llama-completion", "-m", path, "-p", "so", "-n", 1, "-t", 1, "-c", 64, "-no-cnv").returncode


def meaning(path, text):
    """The ids that llama.cpp gives to a text, and by name the stop tokens, the roles and the types."""
    keys = {key: value for key, value in read_metadata(path).items() if key.startswith(PREFIX)}
    # The programs may be older than the converter, and lack the architecture or the family's own pre-tokenizer.
    keys |= {f"{PREFIX}pre": "gpt-2"} if path.stem == "base" else {}
    write_metadata(alone := path.with_suffix(".vocabulary"), keys)
    done = program("llama-tokenize", "-m", alone, "-p", text, "--ids", "--no-escape")
    tokens = keys[f"{PREFIX}tokens"]
    found = {"stops": sorted(tokens[int(at)] for at in re.findall(rb"EOG token += (\d+)", done.stderr))}
    ids = {key: at for key, at in keys.items() if key.endswith("_token_id")}
    found |= {key: tokens[at] for key, at in ids.items() if at < len(tokens)}
    found |= {key: value for key, value in keys.items() if key.endswith(("token_type_count", "add_sep_token"))}
    types = dict(zip(tokens, keys[f"{PREFIX}token_type"], strict=True))
    # One that the converter makes a normal token is shown, as ours is, but is not matched in a text.
    found |= {name: 4 if types[name] == 1 else types[name] for name in (*SPECIAL, *ORDINARY) if types.get(name, 5) != 5}
    return done.returncode or json.loads(done.stdout), found, keys


def differences(kind, folder, is_whole):
    try:
        new = graft(folder / "base", vocabularies(kind)[1], folder / "grafted").tokenizer
    except lexigraft.InvalidValueError as error:
        return {"not grafted": str(error)[-200:]}
    with patch.object(ours, "_convert", convert_in_this_process):
        ours.to_gguf(folder / "grafted", folder / "grafted.gguf", SCRIPT, outtype="f32")
    text = TEXT if kind in ("t5", "bert") else f"{TEXT}<|user|>{FOREIGN_TEXTS[1]}<think>\n\n  ö€"
    _, before, base_keys = meaning(folder / "base.gguf", text)
    ids, after, keys = meaning(folder / "grafted.gguf", text)
    # XLM-R's conversion puts placeholders for the added tokens, which then have nothing to be compared with.
    after["stops"] = [token for token in after["stops"] if token in base_keys[f"{PREFIX}tokens"]]
    before = {key: value for key, value in before.items() if not re.fullmatch(r"\[PAD\d+\]", str(value))}
    if new.layout(1)[0].token:  # the token that is put before each text must be the tokenizer's, as the ids will show
        before.pop(f"{PREFIX}bos_token_id", None)
    found = {key: (value, after.get(key)) for key, value in before.items() if after.get(key) != value}

    reference = tokenizers.Tokenizer.from_file(str(folder / "grafted" / "tokenizer.json"))
    # llama-tokenize puts no token around a text unless there is an opening one.
    expected = reference.encode(text, add_special_tokens=kind != "t5").ids
    if base_keys.get(f"{PREFIX}add_bos_token") and not new.layout(1)[0].token:
        expected.insert(0, keys[f"{PREFIX}bos_token_id"])
    if ids != expected:
        found["ids"] = expected, ids
    runs = is_whole and generates(folder / "grafted.gguf")
    if is_whole and not runs and generates(folder / "base.gguf"):
        found["generates"] = True, False
    return {"runs": runs, "wrong": found}


def refusal(name, kind, save, folder):
    """Why the converter does not take the base, or does not know its tokenizer for what it is. None if it does."""
    shutil.rmtree(folder, ignore_errors=True)
    old, _ = vocabularies(kind)
    old.save_pretrained(base := folder / "base")
    if file := KINDS[kind]:
        lexigraft.export(old, base / file, format="sentencepiece", lossy=True)
    try:
        save(name, old, base)
        convert_base(base, folder / "base.gguf")
    except (Exception, SystemExit) as error:
        return f"{type(error).__name__}: {error}"[:100]
    written = read_metadata(folder / "base.gguf").get(f"{PREFIX}model", "none")
    return None if written.replace("gemma4", "llama") == kind else f"it writes a tokenizer of the kind {written}"


def sweep(family, names, folder):
    """Each kind of tokenizer that the family takes is tried in a whole model if there is one."""
    known = [name for name in names if hasattr(transformers, name)]
    ending = "Model" if family.__module__.endswith("bert") else "ForCausalLM"
    name = min(known or names, key=lambda name: (not name.endswith(ending), len(name)))
    attempts = [(save_whole_model, nullcontext), (save_embeddings_and_config, partial(without_weights, family))] * bool(
        known
    )
    attempts += [(save_embeddings, partial(without_weights, family, without_sizes=bare)) for bare in (False, True)]
    for kind in KINDS if family.__module__.endswith(("bert", "t5")) else ("gpt2", "llama"):
        line = {"family": family.__name__, "kind": kind}
        for save, shortcut in attempts:
            with shortcut():
                if (why := refusal(name, kind, save, folder)) is None:
                    line["whole"] = save is save_whole_model
                    try:
                        line |= differences(kind, folder, line["whole"])
                    except (Exception, SystemExit) as error:
                        line["wrong"] = f"{type(error).__name__}: {error}"[-300:]
                if why is None or why.startswith("it writes"):
                    break
        yield line | ({"not taken": why} if why else {})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    families = {}
    for name in conversion.TEXT_MODEL_MAP:
        with suppress(ImportError, KeyError):
            families.setdefault(conversion.get_model_class(name), []).append(name)
    for family, names in families.items():
        if family.__name__ in (sys.argv[2:] or [family.__name__]):
            with patch.dict(gguf.TensorNameMap.block_mappings_cfg):  # some families change this table for good
                for line in sweep(family, names, Path(sys.argv[1])):
                    print(json.dumps(line), flush=True)
