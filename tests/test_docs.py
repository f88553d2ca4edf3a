"""The examples in the manual, the README and the docstrings run."""

import ast
import doctest
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT

BLOCK = re.compile(r"^(<!-- not run -->\n)?```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]
MODULES = [
    ".".join(path.relative_to(ROOT / top).with_suffix("").parts).removesuffix(".__init__")
    for top in ("core", "plugins")
    for path in sorted((ROOT / top).rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


def script_of(page):
    """A page's blocks, in order, as one program."""
    yield "import subprocess"
    for skipped, language, code in BLOCK.findall(page.read_text("utf-8")):
        if skipped:
            continue
        if language == "python":
            yield code
        else:
            for command in re.findall(r"^\$ ((?:.*\\\n)*.*)", code, re.MULTILINE):
                yield f"subprocess.run(['bash', '-o', 'pipefail', '-c', {command!r}], check=True)"


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_of_a_page_run(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join(script_of(page)), "utf-8")
    for library in set(re.findall(r"^(?:import|from) (torch|transformers)", script.read_text("utf-8"), re.MULTILINE)):
        pytest.importorskip(library)
    (tmp_path / "work").mkdir()
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, script],
        cwd=tmp_path / "work",
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_in_docstrings_hold(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    owner, runner = importlib.import_module(module), doctest.DocTestRunner()
    # `doctest.testmod` would pass over every class and function that carries the name of its public module.
    for node in ast.walk(ast.parse(Path(owner.__file__).read_text("utf-8"))):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            runner.run(doctest.DocTestParser().get_doctest(ast.get_docstring(node) or "", vars(owner), module, None, 0))
    assert runner.tries
    assert not runner.failures
