import sys

import pytest

import benchmark
from small import TEXTS, trained


@pytest.mark.slow
def test_the_benchmark_runs_on_a_users_files(tmp_path, monkeypatch, capsys):
    trained("gpt2").save(tmp_path / "tokenizer.json")
    (tmp_path / "text.txt").write_text("\n".join(TEXTS), "utf-8")
    files = [str(tmp_path / name) for name in ("tokenizer.json", "text.txt")]
    monkeypatch.setattr(sys, "argv", ["benchmark", *files, "--jobs", "speed", "stages"])
    benchmark.main()
    rows = {line[:34].strip(): line for line in capsys.readouterr().out.splitlines()}
    assert "The ids differ from those of token" not in rows
    assert "tokenizers" in rows["encode a batch"]
    assert "MB/s" in rows["a normalizer in Python"]
