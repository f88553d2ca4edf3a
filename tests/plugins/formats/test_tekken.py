"""Mistral's tekken.json, with tiktoken and mistral-common as the other parties."""

import base64
import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

import lexigraft
from commands import succeed
from graft_support import FOREIGN_TEXTS
from lexigraft import AddedToken, FileError, InvalidValueError, LexigraftWarning, Tokenizer
from small import trained
from support import ROOT, corpus

RANKS = [*(bytes([byte]) for byte in range(256)), b"su", b"sun", b" sun", b"beyond the size"]
IMAGE = {"image_patch_size": 16, "max_image_size": 1024}


def made(path, encoding="utf-8", config=(), **changes):
    vocab = [
        {"rank": at, "token_bytes": base64.b64encode(token).decode(), "token_str": None}
        for at, token in enumerate(RANKS)
    ]
    sizes = {"num_vocab_tokens": 260, "default_vocab_size": 289, "default_num_special_tokens": 30}
    config = {"pattern": r" ?\p{L}+|\s+|\S", **sizes, "version": "v7"} | dict(config)
    path.write_text(json.dumps({"config": config, "vocab": vocab, "image": IMAGE} | changes, indent=2), encoding)
    return path


def named(*names):
    return [{"rank": at, "token_str": name, "is_control": name != "[THINK]"} for at, name in enumerate(names)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tekken.json"


@pytest.mark.parametrize(
    ("name", "encoding"), [("tekken.json", "utf-8"), ("tekken_1.json", "utf-8-sig"), ("other.json", "utf-16")]
)
def test_the_ranks_follow_the_special_tokens_and_end_at_the_stated_size(tmp_path, name, encoding):
    tokenizer = lexigraft.load(made(tmp_path / name, encoding))
    assert tokenizer.encode("[INST]sun sun!<SPECIAL_29>").ids == [3, 287, 288, 30 + ord("!"), 29]
    assert (tokenizer.id_limit, tokenizer.roles["eos"]) == (289, "</s>")


def test_a_folder_with_only_tekken_json_puts_bos_first_as_mistral_common_does(path):
    assert Tokenizer.from_pretrained(made(path).parent).encode("sun").ids == [1, 287]


def test_what_is_no_vocabulary_comes_back_also_through_a_folder(path, tmp_path):
    special = named("<unk>", "<s>", "</s>", "[THINK]")
    succeed("convert", made(path, config={"version": "v13"}, special_tokens=special), "-o", f"{tmp_path}/folder/")
    succeed("convert", tmp_path / "folder", "-o", again := tmp_path / "again.tekken.json")
    written = json.loads(again.read_text())
    assert (written["config"]["version"], written["image"], written["special_tokens"][:4]) == ("v13", IMAGE, special)
    assert lexigraft.load(again) == lexigraft.load(path)


def test_the_version_comes_from_the_replaced_file_or_is_asked_for(path, tmp_path):
    bare = lexigraft.load(made(path)).replace(settings={})
    lexigraft.export(bare, path)
    assert json.loads(path.read_text())["config"]["version"] == "v7"
    with pytest.warns(LexigraftWarning, match="so v3 is written"):
        lexigraft.export(bare, tmp_path / "new.tekken.json")


def test_saving_into_a_folder_brings_its_tekken_json_up_to_date(path):
    path.with_name("config.json").write_text("{}")
    longer = lexigraft.extend(Tokenizer.from_pretrained(made(path).parent), FOREIGN_TEXTS, 9).replace(settings={})
    longer.save_pretrained(path.parent)
    assert lexigraft.load(path).get_vocab() == longer.get_vocab()
    assert json.loads(path.read_text())["image"] == IMAGE


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"config": {"default_vocab_size": 999}}, "room for 969 ordinary tokens"),
        ({"config": {"default_num_special_tokens": -1}}, "default_num_special_tokens"),
        ({"config": {"version": "v13"}}, "no special_tokens"),
        ({"vocab": [{"rank": 0, "token_bytes": "!"}]}, r"vocab\[0\]"),
        ({"vocab": [{"rank": 0, "token_bytes": "AA=="}] * 260}, r"vocab\[1\] has the rank 0"),
        ({"special_tokens": named("<s>", "<s>")}, "two ids 0 and 1"),
        ({"special_tokens": named(*map(str, range(31)))}, "31 special tokens"),
    ],
)
def test_a_damaged_file_is_refused_with_the_place(path, changes, cause):
    with pytest.raises(FileError, match=f"tekken.json: .*{cause}"):
        lexigraft.load(made(path, **changes))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda ours: ours.with_tokens([AddedToken("<tool>", special=True)]), "<tool>.*rename a spare token"),
        (lambda ours: ours.with_roles(eos="[INST]"), "another eos token"),
        (lambda ours: trained("gpt2"), "256 bytes in order"),
        (lambda ours: trained("bert"), "WordPiece"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(path, change, cause):
    before = made(path).read_bytes()
    with pytest.raises(InvalidValueError, match=cause):
        lexigraft.export(change(lexigraft.load(path)), path)
    assert path.read_bytes() == before


@pytest.fixture
def tekken(monkeypatch):
    """mistral-common's module. It is fetched once, and kept apart because it would hold back the version of numpy."""
    pytest.importorskip("pydantic"), pytest.importorskip("PIL")
    if not (kept := ROOT / "build" / "mistral-common-1.13.1").exists():
        options = [
            "--quiet",
            "--no-deps",
            "--target",
            kept,
            "mistral-common==1.13.1",
            "pydantic-extra-types",
            "pycountry",
        ]
        subprocess.run([sys.executable, "-m", "pip", "install", *options], check=True)
    monkeypatch.syspath_prepend(kept)
    yield importlib.import_module("mistral_common.tokens.tokenizers.tekken")
    for name in [name for name in sys.modules if name.startswith("mistral_common")]:
        del sys.modules[name]  # transformers would otherwise take it for installed


@pytest.mark.hub
@pytest.mark.slow
@pytest.mark.shared
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_mistral_common_gives_our_ids_from_its_own_file_and_from_a_changed_one(tekken, path):
    published = Path(tekken.__file__).parents[2] / "data" / "tekken_240911.json"
    texts = [text[:2000] for name in ("multilingual", "code", "estonian") for text in corpus(name)[::60]]
    ours = lexigraft.load(published)
    changed = lexigraft.extend(lexigraft.prune(ours, texts, remove=90_000), corpus("estonian")[:50], 300)
    lexigraft.export(changed, path)
    for tokenizer, file in ((ours, published), (changed, path)):
        theirs = tekken.Tekkenizer.from_file(file)
        expected = [theirs.encode(text, bos=False, eos=False) for text in texts]
        assert [list(each.ids) for each in tokenizer.encode_batch(texts, split_special_tokens=True)] == expected
        assert [*map(tokenizer.id_to_token, range(1000))] == theirs.vocab()[:1000]
        assert (theirs.n_words, theirs.version.value, theirs.image.max_image_size) == (tokenizer.id_limit, "v3", 1024)
