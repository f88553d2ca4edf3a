"""Every command that writes, aimed at a user's folder, leaves it whole and publishes nothing of it but the model.

The commands and their arguments come from the declarations. A new one needs a line in `OPTIONS` at most.
"""

import shutil
import sys
import warnings
from pathlib import Path

import pytest

import lexigraft
from commands import command, write
from folder_support import TEMPLATE, contents, leaks, users_folder
from lexigraft_workflows.cli.arguments import flags_of
from lexigraft_workflows.cli.command import command_for
from lexigraft_workflows.declarations.catalog import classes_of
from lexigraft_workflows.declarations.signature import OUTPUTS, Kind

pytestmark = pytest.mark.posix

COMMANDS = {name: cls() for name, cls in classes_of("command", lexigraft.default_registry(), command_for).items()}
PARAMETERS = {name: [each for group in cls.groups.values() for each in group] for name, cls in COMMANDS.items()}
WRITERS = [(name, each) for name in COMMANDS for each in PARAMETERS[name] if each.kind in OUTPUTS]

INPUTS = {
    **dict.fromkeys((Kind.SUBJECT, Kind.MODEL, Kind.TOKENIZERS), "m"),
    **dict.fromkeys((Kind.TOKENIZER, Kind.BASELINE), "other.json"),
    **dict.fromkeys((Kind.CORPUS, Kind.COUNTABLE, Kind.STREAM, Kind.CORPORA, Kind.NAMED_CORPORA), "m/corpus.txt"),
}
OPTIONS = {
    "add": "<tool> --special",
    "borrow": "--new-tokens 3",
    "decode": "--ids 5",
    "extend": "--new-tokens 5",
    "fold": "rebane",
    "parity": "--languages english.txt --new-tokens 5",
    "prune": "--remove 5",
    "remove": "Ġdog",
    "rename": "--names <eos> <end>",
    "roles": "--pad <eos>",
    "to-gguf": "--converter converter.py --python ./converter.py",
    "train": "--vocab-size 270",
}
"""What a command needs besides its tokenizer, its model and its corpus."""
NAMES = {"to-gguf": "out.gguf"}
NEEDS_TORCH = ("adapt",)
"""tests/plugins/transformers/test_published_folders.py runs these to their end."""
CONVERTER = f"#!{sys.executable}\nimport sys\nopen(sys.argv[sys.argv.index('--outfile') + 1], 'wb').write(b'GGUF' * 9)"


@pytest.fixture(autouse=True)
def _files(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    users_folder("m")
    lexigraft.extend(lexigraft.load("base.json"), lexigraft.Corpus("m/corpus.txt"), 9).save("other.json")
    Path(write("converter.py", CONVERTER)).chmod(0o755)


def run(name, output, target):
    arguments, options = [], []
    for each in PARAMETERS[name]:
        flag, value = flags_of(each)[0], INPUTS.get(each.kind)
        if each is output or (each.kind in OUTPUTS and each.required):
            options += [flag, target if each is output else "elsewhere.json"]
        elif value and (each.required or (each.name == "texts" and not each.option.holds and name != "add")):
            (options if flag.startswith("-") else arguments).extend([flag] * flag.startswith("-") + [value])
    return command(name, *arguments, *OPTIONS.get(name, "").split(), *options)


def each_writer(test):
    return pytest.mark.parametrize(("name", "output"), WRITERS, ids=[f"{n} {p.name}" for n, p in WRITERS])(test)


def test_the_declarations_name_the_commands_that_write():
    assert {"adapt", "compare", "convert", "count", "encode", "graft", "prune", "to-gguf"} <= dict(WRITERS).keys()


@each_writer
def test_an_output_inside_a_users_folder_changes_nothing_else_and_holds_nothing_private(name, output):
    is_folder = output.kind in (Kind.OUTPUT_FOLDER, Kind.OUTPUT_TOKENIZER, Kind.WORK_FOLDER)
    target, before = f"m/{'out/' if is_folder else NAMES.get(name, 'out.json')}", contents("m")
    result = run(name, output, target)
    assert result.code == 0 or (name in NEEDS_TORCH and "pip install torch" in result.err), result.err
    assert before.items() <= contents("m").items()
    if result.code == 0 and output.kind is not Kind.WORK_FOLDER and output.kind is not Kind.REPORT_FILES:
        assert leaks(target) == []  # the others are made to show the text, or to go on from it


@each_writer
def test_an_output_that_is_a_users_folder_or_a_part_of_it_is_refused_or_leaves_it_right(name, output):
    before = contents("m")
    shutil.copytree("m", "copy")
    for target in ["m/", "m/tokenizer.json", "m/config.json", "m/model.safetensors", "copy/", "copy/config.json"]:
        result = run(name, output, target)
        folder = target.partition("/")[0]
        after = contents(folder)
        if result.code:
            assert after == before, target
            continue
        tokenizer_files = ("tokenizer", "vocab.json", "special_tokens_map.json", "chat_template", "additional_chat")
        assert all(after[file] == before[file] for file in before if not file.startswith(tokenizer_files)), target
        with warnings.catch_warnings(action="error"):
            saved = lexigraft.load(folder)
        eos, original = saved.id_to_token(0), lexigraft.load("base.json")
        assert saved.get_vocab() == {eos if at == 0 else token: at for token, at in original.get_vocab().items()}
        assert (saved.roles["eos"], saved.settings["model_max_length"]) == (eos, 77)
        assert Path(folder, "chat_template.jinja").read_text() == TEMPLATE.replace("<eos>", eos)
        shutil.rmtree(folder)
        users_folder(folder)


def test_to_gguf_writes_into_the_models_folder_again_and_again_and_nothing_else_replaces_that_file():
    (output,) = (each for name, each in WRITERS if name == "to-gguf")
    for _ in range(2):
        assert run("to-gguf", output, "m/model.gguf").code == 0
    assert "holds a model's weights" in command("encode", "m", "english.txt", "-o", "m/model.gguf").err
    assert Path("m/model.gguf").read_bytes() == b"GGUF" * 9
