"""A grafted or adapted folder holds only the model, says nothing false, and stays the user's."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import lexigraft
from commands import ESTONIAN, base_json, succeed, write
from folder_support import SECRET, add_private_files, contents, leaks, users_folder
from lexigraft import FileError
from lexigraft_formats import ModelFolder
from lexigraft_transformers import graft

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs permissions and links")

CARD = """---
license: other
license_link: terms/MINE.txt
base_model: /home/ann/runs/grandparent
tags: [text-classification, onnx]
language: [no, en]
metrics: [accuracy]
model-index:
- name: mine
  results: [{metrics: [{type: accuracy, value: 0.9886, verified: true}]}]
---
# Results of my work

It is tuned from /home/ann/runs/grandparent. It reaches an accuracy of 91.3 on the dev set. Version 2.1 is by Ann.

| Epoch | Loss |
|---|---|
| 1 | 0.4321 |

```python
# Evaluation
score = 0.5
```

## Evaluation

### English

We got 88 right.

### Performance and limitations

It makes things up.

## Citation

Cite Ann.
"""


@pytest.fixture
def new(tmp_path, monkeypatch):
    """A tokenizer for the model in m/. The checks that need torch are not this file's matter."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)
    return lexigraft.extend(lexigraft.load(users_folder("m")), ESTONIAN * 9, 5)


def mode(path):
    return Path(path).stat().st_mode & 0o777


def card_of(folder):
    _, front, body = Path(folder, "README.md").read_text("utf-8").split("---\n", 2)
    return yaml.load(front, yaml.BaseLoader), body


def test_only_what_a_loader_needs_is_copied_and_the_rest_is_named(new):
    config = json.loads(Path("m/config.json").read_bytes())
    write("m/config.json", config | {"auto_map": {"AutoModel": "ann/m--modeling.Mine"}, "_name_or_path": os.getcwd()})
    write("m/modeling.py", "from .layers.attention import Head\nfrom . import (\n  sizes,\n)\nimport train\n")
    write("m/modules.json", [{"path": "1_Pooling", "type": "pooling.Mine"}, {"path": "../m/data"}, {"path": "/etc"}])
    needed = ["layers/attention.py", "sizes.py", "pooling.py", "1_Pooling/config.json", "NOTICE.txt", "terms/MINE.txt"]
    for name in needed:
        write(f"m/{name}", {})
    for name in ["1_Pooling/.env", "layers/keys.py", "checkpoint-5/config.json", "training_args.bin"]:
        write(f"m/{name}", {"key": SECRET})
    write("m/README.md", CARD)
    report = graft("m", new, "out")
    assert leaks("out") == []
    assert {*needed, "modeling.py", "modules.json", "LICENSE", "chat_template.jinja"} <= contents("out").keys()
    assert report.left_out == [
        *(".env", "1_Pooling/.env", "checkpoint-5", "corpus.txt", "data", "layers/keys.py", "license_keys.txt"),
        *("notes.json", "train.py", "training_args.bin"),
    ]


def test_a_link_is_followed_only_to_what_its_name_promises(new):
    write(blob := f"blobs/{'5e' * 20}", {"size": 3})
    os.symlink(f"../{blob}", "m/preprocessor_config.json")
    os.symlink(".env", "m/NOTICE")
    os.symlink("../m/notes.json", "m/processor_config.json")
    os.symlink(".", "m/loop")
    assert {"NOTICE", "processor_config.json", "loop"} <= set(graft("m", new, "out").left_out)
    assert leaks("out") == []
    assert json.loads(Path("out/preprocessor_config.json").read_bytes()) == {"size": 3}
    assert not any(path.is_symlink() for path in Path("out").rglob("*"))


def test_nothing_becomes_more_readable_than_it_was(new):
    modes = {"": 0o750, "model.safetensors": 0o600, "LICENSE": 0o440, "config.json": 0o644}
    for name, bits in modes.items():
        os.chmod(f"m/{name}", bits)
    umask = os.umask(0o022)
    try:
        graft("m", new, "out")
    finally:
        os.umask(umask)
    assert {name: mode(f"out/{name}") for name in modes} == modes | {"LICENSE": 0o640}


def test_an_empty_folder_stays_the_same_folder(new, monkeypatch):
    os.mkdir("out", 0o700)
    inode = os.stat("out").st_ino
    monkeypatch.chdir("out")
    graft("../m", new, ".")
    assert (os.stat("../out").st_ino, mode(".")) == (inode, 0o700)
    assert lexigraft.load(".").get_vocab() == new.get_vocab()
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_card_keeps_the_licence_and_the_credits_and_loses_the_scores(new, encoding):
    Path("m/README.md").write_bytes(CARD.replace("\n", "\r\n").encode(encoding))
    graft(ModelFolder(Path("m"), "ann/mine", is_from_hub=True), new, "out")
    metadata, body = card_of("out")
    kept = {
        "license": "other",
        "license_link": "terms/MINE.txt",
        "tags": ["text-classification"],
        "language": ["no", "en"],
    }
    assert metadata == kept | {"base_model": "ann/mine"}
    assert [text for text in ("91.3", "0.4321", "88", "/home") if text in body] == []
    assert all(
        text in body
        for text in (
            "# Results of my work",
            "2.1 is by Ann",
            "score = 0.5",
            "Cite Ann",
            "makes things up",
            "`ann/mine`",
        )
    )

    graft(Path("out").resolve(), new, "again")
    metadata, body = card_of("again")
    assert (metadata, body.count("## Grafted vocabulary"), leaks("again")) == (kept, 1, [])


def test_a_folder_in_the_hubs_cache_is_named_by_its_hub_id(new):
    graft(shutil.copytree("m", "models--ann--mine/snapshots/abc"), new, "out")
    assert card_of("out")[0] == {"base_model": "ann/mine"}


KILLED = """
import os, sys
from lexigraft_formats.folders import new_folder
replace = os.replace
os.replace = lambda *paths: os._exit(9) if paths[1].name in ("out", "config.json") else replace(*paths)
with new_folder("out") as staged:
    for name in ("config.json", "model.safetensors"):
        (staged / name).write_text("half")
    print(flush=True), input()
"""


@pytest.mark.parametrize("exists", [False, True], ids=["a new folder", "an empty one"])
def test_the_next_run_clears_what_a_killed_run_left_but_not_a_live_runs(new, exists):
    if exists:
        os.mkdir("out")
    with subprocess.Popen([sys.executable, "-c", KILLED], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        if exists:
            with pytest.raises(FileError, match="exists already"):
                graft("m", new, "out")
        else:
            graft("m", new, "beside")
        assert len(list(Path().rglob(".*.tmp"))) == 1
        other.communicate(b"\n")
    assert (other.returncode, Path("out/config.json").exists()) == (9, False)
    write(".out.0123456789ab.tmp/model.safetensors", "half")  # as version 0.2 left it
    graft("m", new, "out")
    assert not list(Path().rglob(".*.tmp"))
    assert b"half" not in {data for data, _ in contents(".").values()}


@pytest.mark.slow
def test_adapt_publishes_the_model_and_nothing_else(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    from adapt_support import SEEN, base_model, old_tokenizer

    monkeypatch.chdir(tmp_path)
    base_model("tied").save_pretrained("m")
    old_tokenizer("tied").save_pretrained("m")
    add_private_files("m")
    write("m/corpus.txt", "\n".join([*SEEN, *ESTONIAN]))
    write("m/README.md", CARD)
    before = contents("m")
    os.mkdir("out", 0o700)
    monkeypatch.chdir("out")
    succeed("adapt", tmp_path / "m", "../m/corpus.txt", "--new-tokens", 10, "--tokens", 500, "-o", ".")
    monkeypatch.chdir(tmp_path)
    assert (contents("m"), leaks("out"), mode("out"), sorted(os.listdir())) == (before, [], 0o700, ["m", "out"])
    metadata, body = card_of("out")
    assert metadata.keys().isdisjoint(("model-index", "base_model"))
    assert ("91.3" in body, "Grafted vocabulary" in body) == (False, False)


@pytest.mark.slow
def test_a_model_that_is_grafted_into_its_spare_rows_can_be_saved_over_itself(tmp_path):
    pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    from lexigraft_transformers import graft_model

    old = lexigraft.load(write(tmp_path / "base.json", base_json()))
    config = transformers.GPT2Config(vocab_size=320, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0)
    (model := transformers.GPT2LMHeadModel(config)).save_pretrained(folder := tmp_path / "m")
    old.save_pretrained(folder)
    os.utime(folder / "model.safetensors", (0, 0))
    graft_model(model, old, new := old.with_tokens(["a b"]), pad_to_multiple_of=64)
    with pytest.raises(FileError, match="the weights there belong to the tokenizer beside them"):
        new.save_pretrained(folder)
    model.save_pretrained(folder)
    new.save_pretrained(folder)
    assert (model.config.vocab_size, lexigraft.load(folder).token_to_id("a b")) == (320, 300)
