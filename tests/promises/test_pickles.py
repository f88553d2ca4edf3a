"""What a release pickled loads in every later one."""

import importlib
import json
import pickle
from pathlib import Path

import pytest

import lexigraft
from promises.pickled import TEXT, things


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("pickles").iterdir()), ids=lambda path: path.stem)
def test_the_pickles_of_a_release_load(path):
    then, now = pickle.loads(path.read_bytes()), things()
    for name, thing in then.items():
        assert type(thing) is type(now[name])
        if isinstance(thing, lexigraft.Tokenizer):
            assert thing.encode(TEXT) == now[name].encode(TEXT)
            assert (
                lexigraft.Tokenizer.from_str(thing.with_tokens(["<y>"]).to_str()).token_to_id("<y>") == thing.id_limit
            )
    for name in ("encoding", "counts", "token", "trainer", "fold report"):
        assert then[name] == now[name]
    assert then["encoding"].overflowing == now["encoding"].overflowing != []
    assert then["batch"].to_numpy()["attention_mask"].tolist() == now["batch"].to_numpy()["attention_mask"].tolist()
    assert "lexigraft" in str(then["comparison"])
    assert then["findings"].ok == now["findings"].ok


def test_what_is_pickled_today_loads():
    now = things()
    assert {name: type(thing) for name, thing in pickle.loads(pickle.dumps(now)).items()} == {
        name: type(thing) for name, thing in now.items()
    }


@pytest.mark.parametrize(
    "former", json.loads(Path(lexigraft.__file__).with_name("registry").joinpath("moved.json").read_bytes())
)
def test_every_former_module_has_its_successors(former):
    assert not hasattr(importlib.import_module(former), "NoSuchClass")


@pytest.mark.parametrize("name", ["InvalidTypeError", "MissingFileError"])
def test_an_error_that_was_pickled_under_its_former_name_loads(name):
    assert pickle.loads(f"clexigraft.plugin\n{name}\n.".encode()) is getattr(lexigraft, name)


def test_a_module_that_never_was_is_still_missing():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("lexigraft.nothing")
