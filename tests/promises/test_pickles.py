"""What a release pickled loads in every later one, and today's pickles name only public modules."""

import importlib
import io
import pickle
from pathlib import Path

import pytest

import lexigraft
from promises.pickled import TEXT, things
from support import ROOT

MODULES = [
    *("lexigraft", "lexigraft.plugin", "lexigraft.testing"),
    *(path.name for path in (ROOT / "plugins").glob("lexigraft_*")),
    *(f"lexigraft_text.{name}" for name in ("normalizers", "pre_tokenizers", "post_processors", "decoders")),
    "lexigraft_text.word_level",
]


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


def test_a_pickle_names_only_public_modules():
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(things()))).load()
    ours = {module for module in named if module.startswith("lexigraft")}
    assert "lexigraft" in ours
    assert ours - set(MODULES) == set()


def test_a_module_that_never_was_is_still_missing():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("lexigraft.nothing")
