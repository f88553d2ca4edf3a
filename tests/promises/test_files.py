"""Files keep opening. Each folder in saved/ was written by that release, and never changes.

The ids in its expected.json are those that `tokenizers` 0.23.3 gave.
"""

import json
import shutil
from pathlib import Path

import pytest

import lexigraft
from lexigraft import AddedToken, Tokenizer, WordCounts

SAVED = Path(__file__).parent / "saved"
FIRST = SAVED / "0.1.0"


def saved_tokenizers():
    for folder in sorted(SAVED.iterdir()):
        expected = json.loads((folder / "expected.json").read_text("utf-8"))
        for name, facts in expected["files"].items():
            yield pytest.param(folder / name, expected["text"], facts, id=f"{folder.name}/{name}")


@pytest.mark.parametrize(("path", "text", "facts"), list(saved_tokenizers()))
def test_a_saved_tokenizer_gives_the_same_ids(path, text, facts):
    tok = lexigraft.load(path)
    assert tok.encode(text).ids == facts["ids"]
    assert tok.decode(facts["ids"]) == facts["decoded"]
    assert (tok.get_vocab_size(), tok.roles) == (facts["size"], facts["roles"])


def test_places_flags_truncation_and_padding_are_read():
    tok = Tokenizer.from_file(FIRST / "bpe.json")
    assert tok.added_tokens[279] == AddedToken("<tool>", special=True, lstrip=True, normalized=False)
    assert (tok.truncation.max_length, tok.truncation.stride, tok.padding.pad_to_multiple_of) == (64, 2, 4)
    smaller = lexigraft.retrain(tok, ["a tree"], vocab_size=262)
    ids = {token.content: token_id for token_id, token in smaller.added_tokens.items()}
    assert ids == {"<|endoftext|>": 0, "<pad>": 1, "<tool>": 260, "<mark>": 300}


def test_the_settings_of_a_folder_are_read():
    settings = Tokenizer.from_pretrained(FIRST / "folder").settings
    assert (settings["chat_template"], settings["model_max_length"]) == ("{{ messages[0].content }}", 64)


def test_word_counts_are_read():
    assert dict(WordCounts.load(FIRST / "counts.json")) == {"12": 3, "Ġnew": 3, "Ġtrees": 3}


def test_a_pipeline_runs(tmp_path):
    folder = shutil.copytree(FIRST, tmp_path / "job")
    lexigraft.run(folder / "pipeline.toml")
    before, after = (Tokenizer.from_file(folder / name).get_vocab() for name in ("bpe.json", "out.json"))
    assert before.items() <= after.items()
    assert (len(after), after["<end>"]) == (283, 302)
