import pytest

from commands import fill


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working directory, with base.json, english.txt and estonian.txt."""
    fill(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LEXIGRAFT_TRACEBACK", raising=False)
    return tmp_path
