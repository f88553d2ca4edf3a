import gc
import importlib
import itertools
import json
import pickle
import sys
import types
import zipfile

import attrs
import pytest

import lexigraft
import lexigraft_bpe
from lexigraft import FileError, LexigraftWarning, PluginError, Registry, Tokenizer
from lexigraft.plugin import hookimpl
from small import document


@attrs.frozen
class Shout:
    times: int = 1

    def normalize(self, text):
        return text.upper() * self.times


def plugin(name, offers, **attributes):
    module = types.ModuleType(name)
    vars(module).update(attributes, lexigraft_normalizers=hookimpl(lambda: offers))
    return module


def install(folder, monkeypatch, name, source):
    (folder / f"{name}.py").write_text(source)
    metadata = folder / f"{name}-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(f"[lexigraft]\n{name} = {name}\n")
    monkeypatch.syspath_prepend(folder)


def test_a_registry_has_only_what_it_is_given():
    registry = Registry([lexigraft_bpe], installed=False)
    tok = Tokenizer.from_str(json.dumps(document({"a": 0})), registry=registry)
    assert pickle.loads(pickle.dumps(tok)).registry.names("model") == ["BPE"]
    with pytest.raises(FileError, match='unknown normalizer "NFC"; there are none'):
        Tokenizer.from_str(json.dumps(document({"a": 0}, normalizer={"type": "NFC"})), registry=registry)


def test_a_duplicate_name_is_an_error_that_names_both_plugins():
    registry = Registry([plugin("rival", {"NFC": Shout})])
    with pytest.raises(PluginError, match=r"lexigraft_text \(from lexigraft\) and rival"):
        registry.get("normalizer", "NFC")
    assert registry.get("normalizer", "NFD").__name__ == "NFD"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import a_module_that_is_missing", "No module named"),
        ("LEXIGRAFT_HOOK_API = 2", "written for hook API 2, and this lexigraft has hook API 1"),
        (
            "from lexigraft.plugin import hookimpl\n@hookimpl\ndef lexigraft_normalisers(): pass",
            "unknown hook 'lexigraft_normalisers'",
        ),
        ("from lexigraft.plugin import hookimpl\n@hookimpl\ndef lexigraft_models(): 1 / 0", "ZeroDivisionError"),
    ],
)
def test_one_broken_plugin_does_not_take_the_others_down(tmp_path, monkeypatch, source, reason):
    install(tmp_path, monkeypatch, "fragile", source)
    registry = Registry()
    with pytest.warns(LexigraftWarning, match=f"plugin fragile is not loaded: .*{reason}"):
        assert registry.get("model", "BPE") is lexigraft_bpe.BPE
    sys.modules.pop("fragile", None)
    with pytest.raises(ValueError, match="plugin fragile is not loaded"):
        registry.get("model", "Fragile")


def test_the_first_copy_of_a_package_on_the_path_hides_the_others(tmp_path, monkeypatch):
    for folder, module in ("old", "twice_old"), ("new", "twice_new"):
        (tmp_path / folder).mkdir()
        source = f"from lexigraft.plugin import hookimpl\nlexigraft_presets = hookimpl(lambda: {{'{folder}': 0}})"
        install(tmp_path / folder, monkeypatch, module, source)
        (tmp_path / folder / f"{module}-1.0.dist-info/METADATA").write_text("Version: 1.0\nName: Twice\n")
    assert [offer.name for offer in Registry().offers("preset") if offer.package == "Twice"] == ["new"]


def test_a_foreign_component_is_saved_with_its_package_and_a_warning(tmp_path):
    registry = Registry([plugin("loud", {"Shout": Shout})])
    tok = Tokenizer(lexigraft_bpe.BPE({"A": 0}), Shout(2), registry=registry)
    with pytest.warns(LexigraftWarning, match=r"other libraries will not load.*Shout \(from loud\)"):
        tok.save(tmp_path / "t.json")
    assert Tokenizer.from_file(tmp_path / "t.json", registry=registry).encode("a").ids == [0, 0]
    with pytest.raises(FileError, match=r'normalizer\.type "Shout" was written by the package "loud"; install it'):
        Tokenizer.from_file(tmp_path / "t.json")


def test_loading_never_imports_a_module_that_the_file_names(tmp_path, monkeypatch):
    (tmp_path / "named.py").write_text("class Thing: pass")
    monkeypatch.syspath_prepend(tmp_path)
    for normalizer in {"type": "named:Thing"}, {"type": "named.Thing"}, {"type": "Thing", "lexigraft_package": "named"}:
        with pytest.raises(FileError):
            Tokenizer.from_str(json.dumps(document({"a": 0}, normalizer=normalizer)))
    assert "named" not in sys.modules


def test_a_wrapper_sees_every_offer_and_may_change_them():
    class Renamer:
        @hookimpl(wrapper=True)
        def lexigraft_normalizers(self):
            listings = yield
            return [{name.upper(): cls for name, cls in listing.items()} for listing in listings] + [{"Shout": Shout}]

    registry = Registry([plugin("loud", {"Shout": Shout, "Yell": Shout}), Renamer()], installed=False)
    assert {offer.name: offer.plugin for offer in registry.offers("normalizer")} == {
        "SHOUT": "Renamer",
        "YELL": "Renamer",
        "Shout": "loud",
    }


def test_a_wrapper_that_fails_is_reported_and_changes_nothing():
    class Broken:
        @hookimpl(wrapper=True)
        def lexigraft_normalizers(self):
            yield
            raise RuntimeError("no")

    with pytest.warns(LexigraftWarning, match="wrapper of lexigraft_normalizers failed"):
        assert Registry([plugin("loud", {"Shout": Shout}), Broken()], installed=False).names("normalizer") == ["Shout"]


def test_a_plugin_that_needs_a_missing_one_says_so():
    with pytest.raises(PluginError, match="loud needs the plugin lexigraft_absent"):
        Registry([plugin("loud", {}, LEXIGRAFT_REQUIRES=["lexigraft_absent"])]).names("model")


def only_what_is_named_by(name):
    needs = importlib.import_module(name).LEXIGRAFT_REQUIRES
    return Registry(map(importlib.import_module, (name, *needs)), installed=False)


@pytest.mark.parametrize("name", ["lexigraft_bpe", "lexigraft_unigram", "lexigraft_wordpiece"])
def test_a_model_needs_only_the_plugins_that_it_names(name):
    registry = only_what_is_named_by(name)
    assert registry.names("preset")
    for preset in registry.names("preset"):
        tok = lexigraft.retrain(Tokenizer.preset(preset, registry=registry), ["the sun sets, the sun sets"])
        grown = lexigraft.fold(lexigraft.extend(tok, ["tense tense tense"], 1), ["nest"])
        pruned = Tokenizer.from_str(lexigraft.prune(grown, ["sun nest"]).to_str(), registry=registry)
        assert len(pruned.encode("nest", add_special_tokens=False).ids) == 1


@pytest.mark.parametrize(("preset", "path"), [("bert", "vocab.txt"), ("gpt2", "ranks.tiktoken"), ("gpt2", "model/")])
def test_the_formats_need_only_the_plugins_that_they_name(preset, path, tmp_path):
    registry = only_what_is_named_by("lexigraft_formats")
    tok = lexigraft.retrain(Tokenizer.preset(preset, registry=registry), ["the sun sets"])
    lexigraft.export(tok, f"{tmp_path}/{path}")
    assert lexigraft.load(tmp_path / path, registry=registry).encode("the sun").ids == tok.encode("the sun").ids


def test_counting_asks_the_registry_of_the_tokenizer():
    class Counter:
        @hookimpl
        def lexigraft_count(self):
            return lexigraft.WordCounts({"private": 1})

    tok = Tokenizer.preset("gpt2", registry=Registry([Counter()]))
    assert dict(lexigraft.count_words(tok, ["a"], memory_budget="1GB")) == {"private": 1}


def test_a_module_with_lazy_names_has_its_hooks_found_and_nothing_imported():
    plugin = types.ModuleType("lazy")
    plugin.lexigraft_normalizers = hookimpl(lambda: {"Shout": Shout})
    plugin.__dir__, plugin.__getattr__ = lambda: ["Heavy"], pytest.fail
    plugin.LEXIGRAFT_HOOK_API, plugin.LEXIGRAFT_REQUIRES = 1, ()
    assert Registry([plugin], installed=False).get("normalizer", "Shout") is Shout


def test_plugins_are_found_in_eggs_and_zip_files(tmp_path, monkeypatch):
    source = "from lexigraft.plugin import hookimpl\n@hookimpl\ndef lexigraft_normalizers(): return {__name__: int}\n"
    files = {}
    for name, folder, metadata in [("as_egg", "egg-info", "PKG-INFO"), ("as_zip", "dist-info", "METADATA")]:
        files[name] = {
            f"{name}.py": source,
            f"{name}-1.{folder}/{metadata}": f"Name: {name}\r\n",
            f"{name}-1.{folder}/entry_points.txt": f"[lexigraft]\n{name} = {name}\n",
        }
    for path, text in files["as_egg"].items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(text.encode())
    with zipfile.ZipFile(tmp_path / "site.zip", "w") as archive:
        for path, text in files["as_zip"].items():
            archive.writestr(path, text)
    (tmp_path / "plain-1.egg-info").write_text("Name: plain\n")
    for entry in (tmp_path, tmp_path / "site.zip", tmp_path / "absent"):
        monkeypatch.syspath_prepend(entry)
    assert {offer.package for offer in Registry().offers("normalizer")} >= {"as_egg", "as_zip"}


def test_the_short_way_to_our_own_components_agrees_with_pluggy():
    short, full = Registry(), Registry([plugin("other", {})])
    for kind in ("normalizer", "pre_tokenizer", "model", "post_processor", "decoder"):
        assert [short.get(kind, name) for name in full.names(kind)] == [full.get(kind, n) for n in full.names(kind)]
    keys = ["vocab", "merges", "unk_id", "unk_token", "continuing_subword_prefix", "max_input_chars_per_word"]
    subsets = [subset for size in range(len(keys) + 1) for subset in itertools.combinations(keys, size)]
    inferred = [full._infer_type("model", subset) for subset in subsets]
    assert set(inferred) == {"BPE", "Unigram", "WordLevel", "WordPiece", None}
    assert [short._infer_type("model", subset) for subset in subsets] == inferred


@pytest.mark.parametrize("enabled", [True, False])
def test_loading_leaves_the_cycle_collector_as_it_was(enabled):
    try:
        (gc.enable if enabled else gc.disable)()
        Tokenizer.from_str(json.dumps(document({"a": 0}))).encode("a")
        with pytest.raises(FileError):
            Tokenizer.from_str("{")
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
