"""The README, the hooks before a commit and CI ask for the same things."""

import tomllib

import pytest
import yaml

from support import ROOT


@pytest.mark.parametrize("path", [".ci/run", ".github/workflows/tests.yml"])
def test_ci_runs_the_readmes_test_command(path):
    (command,) = (line for line in (ROOT / "README.md").read_text("utf-8").splitlines() if line.endswith("/tox"))
    assert command in (ROOT / path).read_text("utf-8")


def test_pre_commit_has_the_versions_that_ci_checks_with():
    repos = yaml.safe_load((ROOT / ".pre-commit-config.yaml").read_text("utf-8"))["repos"]
    pinned = {needed for repo in repos for hook in repo["hooks"] for needed in hook["additional_dependencies"]}
    assert pinned == set(tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["dependency-groups"]["lint"])
