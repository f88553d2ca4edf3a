"""The examples in the manual, the README and the docstrings run."""

import ast
import doctest
import importlib
import re
import tomllib
from pathlib import Path

import pytest

from manual.examples import examples_in, run_examples, todays_pages
from support import ROOT

PAGES = todays_pages()
MODULES = [
    ".".join(path.relative_to(ROOT / top).with_suffix("").parts).removesuffix(".__init__")
    for top in ("core", "plugins")
    for path in sorted((ROOT / top).rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page, markdown in PAGES.items() if examples_in(markdown)])
def test_the_examples_of_a_page_run(page, tmp_path):
    run_examples(examples_in(PAGES[page]), tmp_path)


@pytest.mark.posix
def test_a_page_fails_if_one_of_its_commands_does(tmp_path):
    with pytest.raises(AssertionError, match="missing"):
        run_examples(examples_in("```console\n$ ls missing | cat\n$ true\n```"), tmp_path)


def test_the_manual_installs_only_extras_that_exist():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    named = re.findall(r"""pip install ["'](?:\.|lexigraft)\[([\w,]+)]""", "".join(PAGES.values()))
    assert set() < set(",".join(named).split(",")) <= extras.keys()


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
