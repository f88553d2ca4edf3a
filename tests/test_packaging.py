"""Installing as users do, each into a fresh environment, and working from outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.install]


class Environment:
    def __init__(self, folder):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        shutil.copytree(ROOT / "docs/examples", folder / "examples", ignore=shutil.ignore_patterns("output"))

    def run(self, program, *arguments, status=0, **variables):
        env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "LEXIGRAFT"))}
        command = [self.folder / "venv/bin" / program, *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=env | variables, capture_output=True, text=True, timeout=1800, check=False
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def quickstart(self):
        done = self.run("lexigraft", "run", "examples/quickstart.toml")
        assert "Before extending" in done.stdout
        assert "After extending" in done.stdout
        return (self.folder / "examples/output/quickstart.json").read_bytes(), done.stderr

    def explain(self):
        code = "import lexigraft; print(lexigraft.load('examples/output/quickstart.json').explain())"
        return self.run("python", "-c", code).stdout


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("wheel"))
    if (built := os.environ.get("TOX_PACKAGE", "")).endswith(".whl"):  # which saves compiling the kernels again
        (environment.folder / "dist").mkdir()
        shutil.copy(built, environment.folder / "dist")
    else:
        environment.run("pip", "wheel", "--no-deps", "--wheel-dir", "dist", ROOT)
    environment.run("pip", "install", *environment.folder.glob("dist/*.whl"))
    return environment


def test_a_wheel_runs_the_quickstart_natively(from_wheel):
    assert "slow" not in from_wheel.quickstart()[1]
    assert "python" not in from_wheel.explain()
    with zipfile.ZipFile(*from_wheel.folder.glob("dist/*.whl")) as wheel:
        assert {"lexigraft/py.typed", "lexigraft/include/lexigraft/kernel.h"} <= set(wheel.namelist())


def test_an_install_from_git_with_no_compiler_gives_the_same_file_and_says_once_that_it_is_slow(from_wheel, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    environment = Environment(tmp_path)
    environment.run("pip", "install", f"git+{ROOT.as_uri()}", CC="no-such-compiler", CXX="no-such-compiler")
    saved, messages = environment.quickstart()
    assert messages.count("will be slow") == 1
    assert "native" not in environment.explain()
    assert saved == from_wheel.quickstart()[0]


def test_the_example_plugin_works_from_python_a_config_and_the_command_line(from_wheel):
    run = from_wheel.run
    run("pip", "install", "./examples/plugin")
    assert "Greedy" in run("lexigraft", "plugins").stdout
    assert "other libraries will not load" in run("lexigraft", "run", "examples/plugin/pipeline.toml").stderr
    run(
        "lexigraft",
        "train",
        "examples/output/greedy.json",
        "python:argparse",
        "--vocab-size",
        "300",
        "-o",
        "again.json",
    )
    from_command = run("lexigraft", "encode", "again.json", "--text", "“parser”<end>").stdout
    code = """
import json, lexigraft, lexigraft.testing as testing, lexigraft_greedy as greedy
tok = lexigraft.Tokenizer.from_file("again.json")
testing.check_component(greedy.PlainQuotes()), testing.check_component(tok.model)
testing.check_trainer(greedy.GreedyTrainer(vocab_size=150), tok)
encoding = tok.encode("“parser”<end>")
assert encoding.tokens == ['"', "parser", '"', "<end>"] and encoding.offsets == [(0, 1), (1, 7), (7, 8), (8, 13)]
print(json.dumps(encoding.ids))
"""
    assert run("python", "-c", code).stdout.replace(" ", "") == from_command.replace(" ", "")

    run("pip", "uninstall", "--yes", "lexigraft-greedy")
    message = run("lexigraft", "encode", "again.json", "--text", "x", status=1).stderr
    assert 'again.json: normalizer.type "PlainQuotes" was written by the package "lexigraft-greedy"' in message
