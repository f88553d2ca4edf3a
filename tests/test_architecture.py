"""The core imports no plugin and names no model; a plugin uses only the public plugin API."""

import ast
import re

import pytest

import lexigraft
import lexigraft.plugin
from support import ROOT, run_python

PLUGINS = sorted(path.name for path in (ROOT / "plugins").glob("lexigraft_*"))
CORE = [path for path in (ROOT / "core").rglob("*") if path.suffix in (".py", ".cpp", ".hpp", ".h")]


def imports(path):
    """Each (module, name) that a file imports; the name is None for a whole module."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.module, alias.name) for alias in node.names)


def test_the_core_names_no_plugin_and_no_model():
    forbidden = re.compile("|".join([*PLUGINS, r"\bbpe", "wordpiece", "unigram", "wordlevel"]), re.IGNORECASE)
    assert len(CORE) > 50
    assert {path.name: found for path in CORE if (found := forbidden.findall(path.read_text("utf-8")))} == {}


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_plugin_uses_only_public_names(plugin):
    public = {"lexigraft": lexigraft.__all__, "lexigraft.plugin": lexigraft.plugin.__all__}
    used = {
        (module, name)
        for path in (ROOT / "plugins" / plugin).rglob("*.py")
        for module, name in imports(path)
        if module.startswith("lexigraft") and module.partition(".")[0] != plugin
    }
    assert used
    assert {
        (module, name) for module, name in used if name not in [*public.get(module, ()), *[None] * (module in public)]
    } == set()


@pytest.mark.parametrize("action", ["import lexigraft", "from lexigraft.cli import main; main(['--help'])"])
def test_starting_loads_no_plugin_and_nothing_heavy(action):
    done = run_python(f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {action}")
    loaded = {name.partition(".")[0] for name in done.stdout.splitlines()[-1].split()}
    assert "lexigraft" in loaded
    assert (
        loaded & {*PLUGINS, "numpy", "regex", "tqdm", "yaml", "torch", "distributed", "pyarrow", "tokenizers"} == set()
    )
