"""Saving into a folder that has a tokenizer or a model loses nothing, and leaves weights with a tokenizer that fits."""

import json
import os
from pathlib import Path

import pytest

import lexigraft
from commands import ENGLISH, ESTONIAN, command, succeed, write
from folder_support import TEMPLATE, contents, save_weights, users_folder
from lexigraft import AddedToken, FileError, LexigraftWarning, Tokenizer


@pytest.fixture(autouse=True)
def lone(tmp_path, monkeypatch):
    """The tokenizer.json of the model in m/, without the folder's settings."""
    monkeypatch.chdir(tmp_path)
    return lexigraft.load(users_folder("m") / "tokenizer.json")


def refused(action, message):
    before = contents(".")
    with pytest.raises(FileError, match=message):
        action()
    assert contents(".") == before


def without_weights():
    os.remove("m/model.safetensors")


SAVES = {
    "save_pretrained": lambda tokenizer: tokenizer.save_pretrained("m"),
    "save": lambda tokenizer: tokenizer.save("m/tokenizer.json"),
    "export": lambda tokenizer: lexigraft.export(tokenizer, "m/tokenizer.json"),
    "through a link": lambda tokenizer: tokenizer.save("link.json"),
}


@pytest.fixture(params=[pytest.param(name, marks=[pytest.mark.posix] * ("link" in name)) for name in SAVES])
def save(request, lone):
    if "link" in request.param:
        os.symlink("m/tokenizer.json", "link.json")
    return SAVES[request.param]


def test_a_lone_file_that_is_saved_into_its_folder_keeps_the_templates_and_settings(lone, save):
    before, settings = contents("m"), lexigraft.load("m").settings
    save(lone)
    assert lexigraft.load("m").settings == settings
    assert {name for name, file in before.items() if contents("m")[name] != file} <= {
        "tokenizer.json",
        "tokenizer_config.json",
    }


@pytest.mark.posix
@pytest.mark.parametrize("rows", [300, 384])
@pytest.mark.parametrize(
    "change",
    [
        lambda old: lexigraft.prune(old, ENGLISH, 5),
        lambda old: lexigraft.prune(old, ENGLISH, 5, keep_ids=True),
        lambda old: lexigraft.extend(old, ESTONIAN * 9, 5),
        lambda old: lexigraft.extend(lexigraft.prune(old, ENGLISH, 5), ESTONIAN * 9, 5),
        lambda old: old.with_tokens([AddedToken("<tool>", special=True)]),
    ],
    ids=["pruned", "with gaps", "extended", "of the same size", "with a marker"],
)
def test_weights_keep_the_tokenizer_that_fits_them(lone, change, rows):
    save_weights("m", rows)
    os.symlink("m/tokenizer.json", "link.json")
    new = change(lone)
    for save in [*SAVES.values(), lambda tokenizer: lexigraft.export(tokenizer, "m/vocab.json")]:
        refused(lambda save=save: save(new), "the weights there .*lexigraft graft")


def test_a_marker_that_never_had_a_row_is_no_sign_of_new_weights(lone):
    without_weights()
    lone.with_tokens([AddedToken("<pad>", special=True)]).save_pretrained("m")
    save_weights("m")
    refused(lambda: lexigraft.prune(lexigraft.load("m"), ENGLISH, 1).save_pretrained("m"), "the weights there")


@pytest.mark.parametrize("more", [5, -5])
def test_a_tokenizer_follows_a_model_that_was_fitted_to_it_and_saved_there(lone, save, more):
    new = lexigraft.extend(lone, ESTONIAN * 9, more) if more > 0 else lexigraft.prune(lone, ENGLISH, -more)
    save_weights("m", 300 + more)
    save(new)
    assert lexigraft.load("m").get_vocab() == json.loads(Path("m/vocab.json").read_bytes()) == new.get_vocab()
    assert Path("m/chat_template.jinja").read_text() == TEMPLATE


def test_weights_without_a_tokenizer_take_only_one_that_has_rows(lone):
    save_weights("bare", 299)
    refused(lambda: lone.save_pretrained("bare"), "299 rows, and none for")
    save_weights("bare", 320)
    lone.with_tokens([AddedToken("<image>", special=True, id=320)]).save_pretrained("bare")


def test_a_command_refuses_before_it_reads_the_corpus():
    write("late.jsonl", '{"text": "a"}\nthis line is broken\n')
    assert "weights there would not fit" in command("prune", "m", "late.jsonl", "--remove", 5, "-o", "m/").err


def test_a_rename_reaches_every_file_of_the_tokenizer(lone, save):
    save(lexigraft.rename(lone, {"<eos>": "<end>"}))
    assert [name for name, (data, _) in contents("m").items() if b"<eos>" in data] == ["tokenizer.json"]  # as former
    saved = lexigraft.load("m")
    assert (saved.id_limit, saved.roles["eos"], saved.settings["model_max_length"]) == (300, "<end>", 77)
    assert Path("m/additional_chat_templates/tools.jinja").read_text() == f"tools {TEMPLATE}".replace("eos", "end")


def test_a_rename_that_the_models_own_files_would_miss_is_refused(lone, save):
    write("m/generation_config.json", {"stop_strings": ["<eos>"]})
    refused(lambda: save(lexigraft.rename(lone, {"<eos>": "<end>"})), "generation_config.json there would keep")


def test_a_template_goes_only_when_it_is_told_to(small_bert):
    without_weights()
    refused(lambda: small_bert.save_pretrained("m"), "the chat template there .* would be lost")
    merges = Path("m/merges.txt").read_bytes()
    with pytest.warns(LexigraftWarning, match='"vocab.json", "merges.txt" .* now end with ".old"'):
        small_bert.replace(settings={"chat_template": None}).save_pretrained("m")
    assert Path("m/merges.txt.old").read_bytes() == merges
    assert not any(Path("m", name).exists() for name in ("merges.txt", "chat_template.jinja"))
    assert Tokenizer.from_pretrained("m").get_vocab() == small_bert.get_vocab()


@pytest.mark.parametrize("name", ["config.json", "generation_config.json", "README.md", "notes.json", ".env"])
def test_a_tokenizer_replaces_no_other_file_beside_a_model(lone, name):
    write("m/.env", "KEY=1")
    refused(lambda: lone.save(f"m/{name}"), "choose another name")
    refused(lambda: lexigraft.export(lone, f"m/{name}"), "choose another name")


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "notes.json"])
def test_counts_and_reports_replace_no_part_of_a_model(lone, name):
    refused(lambda: lexigraft.count_words(lone, ENGLISH).save(f"m/{name}"), "choose another name")
    if name != "notes.json":
        refused(lambda: lexigraft.compare(lone, lone, ENGLISH).save(f"m/{name}"), "choose another name")


def test_a_strangers_file_that_only_has_a_tokenizers_name_is_kept(lone):
    write("work/merges.txt", "my notes")
    refused(lambda: lexigraft.export(lone, "work/vocab.json"), "merges.txt: it would be overwritten")
    os.chmod(write("work/added_tokens.json", ["my", "list"]), 0o600)
    before = contents("work")
    with pytest.warns(LexigraftWarning, match="added_tokens.json"):
        lone.save_pretrained("work")
    assert contents("work")["added_tokens.json.old"] == before["added_tokens.json"]
    assert contents("work")["merges.txt"] == before["merges.txt"]


def test_a_file_that_the_hubs_cache_shares_is_not_written_through(lone):
    os.renames("m/tokenizer.json", "blobs/abc")
    os.symlink("../blobs/abc", "m/tokenizer.json")
    before = contents("blobs")
    succeed("convert", "m", "-o", "m/tokenizer.json")
    assert contents("blobs") == before
