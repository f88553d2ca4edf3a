import pytest

import lexigraft
from lexigraft import FileError, InvalidValueError


@pytest.mark.parametrize("name", ["x.onnx", "X.PKL", "x.json.gz", "x.yaml", "tokenizer_config.json"])
def test_a_name_that_promises_another_format_is_not_filled_with_json(tmp_path, small_gpt2, name):
    with pytest.raises(InvalidValueError, match=r"this name promises .* tiktoken"):
        lexigraft.export(small_gpt2, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_format_that_is_named_overrules_the_name_and_the_file_loads(tmp_path, small_gpt2):
    lexigraft.export(small_gpt2, tmp_path / "x.bin", format="tokenizer.json")
    assert lexigraft.load(tmp_path / "x.bin") == small_gpt2


def test_a_file_of_another_kind_is_named_for_what_it_is(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(bytes(20))
    with pytest.raises(FileError, match="its name suggests a model's weights"):
        lexigraft.load(tmp_path / "model.safetensors")


def test_a_folder_may_have_any_name(tmp_path, small_gpt2):
    for name in ("x.bin", "x.model", "x.tiktoken", "x.txt"):
        lexigraft.export(small_gpt2, f"{tmp_path / name}/")
        assert lexigraft.load(tmp_path / name) == small_gpt2


def test_the_content_decides_where_the_name_says_nothing(tmp_path, small_gpt2):
    lexigraft.export(small_gpt2, tmp_path / "ranks", format="tiktoken")
    assert lexigraft.load(tmp_path / "ranks").encode("the sunset").ids == small_gpt2.encode("the sunset").ids
