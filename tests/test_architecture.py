"""The core is small and layered, nothing imports in a circle, and a plugin uses only public names."""

import ast
import graphlib
import importlib
import re
from pathlib import Path

import pytest

import lexigraft
import lexigraft.plugin
from support import ROOT, run_python

PLUGINS = sorted(path.name for path in (ROOT / "plugins").glob("lexigraft_*"))
MODELS = ["lexigraft_bpe", "lexigraft_text", "lexigraft_unigram", "lexigraft_wordpiece"]
CORE = [path for path in (ROOT / "core").rglob("*") if path.suffix in (".py", ".cpp", ".hpp", ".h")]
LAYERS = ["base", "protocols", "registry", "schema", "engine", "tokenizer", "learning", "", "plugin", "testing"]
MODULES = {
    ".".join(path.relative_to(ROOT / top).with_suffix("").parts).removesuffix(".__init__"): path
    for top in ("core", "plugins")
    for path in sorted((ROOT / top).rglob("*.py"))
}


def imports(path):
    """Each (module, name) that a file imports, anywhere in it; the name is None for a whole module."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.module, alias.name) for alias in node.names)


def imported_modules(path):
    """The project's own, but for the compiled ones, which import nothing."""
    found = {
        f"{module}.{name}" if f"{module}.{name}" in MODULES else module
        for module, name in imports(path)
        if name != "_native"
    }
    return found & MODULES.keys()


def test_the_core_stays_small():
    lines = sum(len(path.read_text("utf-8").splitlines()) for path in CORE if path.suffix == ".py")
    assert 1000 < lines <= 7000
    assert len([name for name in MODULES if re.fullmatch(r"lexigraft(\.\w+)?", name)]) <= 12


def test_nothing_imports_in_a_circle():
    graph = {name: imported_modules(path) for name, path in MODULES.items()}
    assert "lexigraft.engine.components" in graph["lexigraft.tokenizer"]
    graphlib.TopologicalSorter(graph).prepare()


def test_a_layer_imports_only_those_before_it():
    def rank(module):
        return LAYERS.index(f"{module}.".split(".")[1].replace("__main__", "testing"))

    core = {name: path for name, path in MODULES.items() if name.partition(".")[0] == "lexigraft"}
    assert [(name, used) for name in core for used in imported_modules(core[name]) if rank(used) > rank(name)] == []


def test_the_core_names_no_plugin_and_no_model():
    words = [r"(?<!def )(?<!\")\b" + name for name in PLUGINS]  # a hook may be called after what it lists
    forbidden = re.compile("|".join([*words, r"\bbpe", "wordpiece|unigram|wordlevel|dask|transformers"]), re.IGNORECASE)
    assert len(CORE) > 50
    assert {path.name: found for path in CORE if (found := forbidden.findall(path.read_text("utf-8")))} == {}


def test_the_core_knows_no_application():
    forbidden = re.compile(r"superword|span_lines|jinja|chat_template|parity|embedding_map|to_shards", re.IGNORECASE)
    assert {path.name: found for path in CORE if (found := forbidden.findall(path.read_text("utf-8")))} == {}


@pytest.mark.parametrize("plugin", MODELS)
def test_no_model_imports_an_application(plugin):
    files = (ROOT / "plugins" / plugin).rglob("*.py")
    used = {module.partition(".")[0] for path in files for module in imported_modules(path)}
    assert used.union(getattr(importlib.import_module(plugin), "LEXIGRAFT_REQUIRES", ())) <= {"lexigraft", *MODELS}


@pytest.mark.parametrize("name", ["BPE", "Unigram", "WordPiece"])
def test_a_model_works_with_only_the_plugins_that_it_requires(name):
    plugin = importlib.import_module(f"lexigraft_{name.lower()}")
    registry = lexigraft.Registry([plugin, *map(importlib.import_module, plugin.LEXIGRAFT_REQUIRES)], installed=False)
    words = registry.get("pre_tokenizer", "WhitespaceSplit")()
    blank = lexigraft.Tokenizer(registry.get("model", name)(), pre_tokenizer=words, registry=registry)
    trained = lexigraft.retrain(blank, ["sun sets", "sunset sunset"] * 3, vocab_size=30)
    extended = lexigraft.extend(trained, ["unsent unsent"] * 9, 1)
    assert lexigraft.prune(extended, ["sun"], 1).get_vocab_size() == trained.get_vocab_size()


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_plugin_uses_only_public_names_of_the_core_and_of_the_plugins_that_it_requires(plugin):
    allowed = {"lexigraft", *getattr(importlib.import_module(plugin), "LEXIGRAFT_REQUIRES", ())}

    def is_public(module, name):
        if module.partition(".")[0] not in allowed or not re.fullmatch(r"lexigraft(\.plugin|_.*)?", module):
            return False
        return name is None or name in getattr(importlib.import_module(module), "__all__", ())

    used = {
        (module, name)
        for path in (ROOT / "plugins" / plugin).rglob("*.py")
        for module, name in imports(path)
        if module.startswith("lexigraft") and module.partition(".")[0] != plugin
    }
    assert used
    assert {pair for pair in used if not is_public(*pair)} == set()


@pytest.mark.parametrize("module", [lexigraft, lexigraft.plugin], ids=lambda module: module.__name__)
def test_a_stub_types_every_public_name_as_what_it_is(module):
    stub = {}
    exec(Path(module.__file__).with_suffix(".pyi").read_text("utf-8"), stub)
    assert sorted(stub["__all__"]) == module.__all__
    assert [name for name in module.__all__ if stub[name] is not getattr(module, name)] == []


@pytest.mark.parametrize(
    ("action", "unloaded"),
    [("import lexigraft", PLUGINS), ("from lexigraft_workflows.cli.program import main; main(['--help'])", [])],
)
def test_starting_loads_nothing_heavy(action, unloaded):
    done = run_python(f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {action}")
    loaded = {name.partition(".")[0] for name in done.stdout.splitlines()[-1].split()}
    assert "lexigraft" in loaded
    heavy = {"numpy", "regex", "tqdm", "yaml", "torch", "distributed", "pyarrow", "tokenizers", "transformers"}
    assert loaded & {*unloaded, *heavy} == set()
