import pytest


@pytest.fixture(params=["python", "native"])
def both_paths(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setenv("LEXIGRAFT_PURE", "1")
