import json
import os

import pytest

from lexigraft import FileError, LexigraftWarning, Tokenizer
from small import document, trained
from support import reference, run_python

SUN = {"sun": 0, "set": 1}


@pytest.fixture(params=["native", "python"])
def load(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param == "python":
        monkeypatch.setenv("LEXIGRAFT_PURE", "1")

    def from_file(content):
        (tmp_path / "t.json").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return Tokenizer.from_file("t.json")

    return from_file


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_file_saved_by_an_editor_loads(load, codec):
    text = trained("gpt2").to_str()
    assert load(("\r\n" + text.replace("\n", "\r\n")).encode(codec)).to_str() == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"[]", "the top level is not a JSON object"),
        (b'{"model": {"vocab":\n {"a": 0', "line 2, column 9: Input data was truncated"),
        (b'{"model": {},\n}', "line ., column .*malformed"),
        (b'{"model": {"vocab": {"\xe9": 0}, "merges": []}}', "model.vocab: .*(UTF|utf)-8"),
        (b"version https://git-lfs.github.com/spec/v1\n", "this is a Git LFS pointer"),
        ({"version": "1.0"}, "the top level: Object missing required field `model`"),
        (document(SUN, version="3.0"), 'version is "3.0"; this lexigraft reads "1.0" and "2.0"'),
        (document(SUN, normaliser=None), 'unknown top-level key "normaliser"; did you mean "normalizer"'),
        (document(SUN, normalizer={"type": "Frobnicate"}), 'normalizer: unknown normalizer "Frobnicate"; .*NFC'),
        (
            document(SUN, normalizer={"type": "Sequence", "normalizers": [{"type": "Lowercas"}]}),
            r'normalizer.normalizers\[0\]: .*did you mean "Lowercase"',
        ),
        (
            document(SUN, pre_tokenizer={"type": "Digits", "individual_digits": 1}),
            "pre_tokenizer.individual_digits: Expected `bool`",
        ),
        (
            document(SUN, [["sun", "set"]]),
            r'model.merges\[0\] joins "sun" and "set", but "sunset" is not in model.vocab',
        ),
        (document({"a": -1}), 'model.vocab: the id of "a" is -1'),
        (document({"a": 4_000_000_000}), "model.vocab: .*the limit of 16777215"),
        (document({"a" * 70_000: 0}), "model.vocab: .*the limit is 65536"),
        (document(SUN, added=[("<x>", 4_000_000_000)]), r"added_tokens\[0\]: .*the limit of 16777215"),
        (document(SUN, added=[(None, 2)]), r"added_tokens\[0\].content: Expected `str`"),
        (
            document(SUN, padding={"strategy": {"Fixed": 2**40}, "pad_id": 0, "pad_token": "sun"}),
            "padding: .*the limit",
        ),
        (
            document(SUN, normalizer={"type": "Sequence", "normalizers": [{"type": "NFC"}] * 300}),
            "the pipeline: .*300 steps; the limit is 200",
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_name_the_place_and_the_cause(load, content, message):
    with pytest.raises(FileError, match=f"^t.json: {message}"):
        load(content)


@pytest.mark.parametrize("depth", [40, 10_000, 1_000_000])
def test_deep_nesting_is_refused_with_the_limit(load, depth):
    nested = '{"type": "Sequence", "normalizers": [' * depth + "]}" * depth
    with pytest.raises(FileError, match="nested more than 32 deep"):
        load(json.dumps(document(SUN, normalizer=None)).replace("null", nested).encode())


def test_a_missing_file_is_a_value_error_and_a_file_not_found_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nope\.json: cannot read it: no such file") as caught:
        Tokenizer.from_file(tmp_path / "nope.json")
    assert isinstance(caught.value, ValueError)


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.json", "wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(FileError, match="larger than the limit of 1073741824 bytes"):
        Tokenizer.from_file(tmp_path / "huge.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (document({"a": 0}, added=[("<x>", 9)]), '"<x>" says 9 and gets 1'),
        (document({"a": 0, "b": 0}), '"a", "b" share the id 0'),
        (document({"a": 0, "b": 2}, added=[("<x>", 2)]), '"b", "<x>" share the id 2'),
    ],
)
def test_an_ambiguous_file_gives_the_reference_ids_and_a_warning(load, content, message):
    with pytest.warns(LexigraftWarning, match=message):
        tok = load(content)
    assert tok.encode("ab<x>").ids == reference(content).encode("ab<x>").ids


def test_extra_keys_are_tolerated_where_the_reference_tolerates_them(load):
    content = document({"a": 0}, added=[("<x>", 1)], normalizer={"type": "Lowercase", "note": 1})
    content["model"]["note"] = content["added_tokens"][0]["note"] = 1
    assert load(content).encode("A<x>").ids == [0, 1]


@pytest.mark.posix
def test_saving_follows_a_link_and_keeps_permissions(tmp_path):
    (tmp_path / "real.json").touch(0o600)
    (tmp_path / "link.json").symlink_to("real.json")
    trained("bert").save(tmp_path / "link.json")
    assert (tmp_path / "real.json").read_text("utf-8") == trained("bert").to_str()
    assert (tmp_path / "real.json").stat().st_mode & 0o777 == 0o600
    assert sorted(os.listdir(tmp_path)) == ["link.json", "real.json"]


@pytest.mark.posix
@pytest.mark.parametrize(("on_full", "expected"), [("SIG_IGN", "cannot write it: file too large"), ("SIG_DFL", "")])
def test_a_full_disk_or_a_kill_during_a_save_leaves_the_old_file(tmp_path, on_full, expected):
    path = tmp_path / "t.json"
    trained("gpt2").save(path)
    done = run_python(
        f"""
        import resource, signal, lexigraft
        tok = lexigraft.Tokenizer.from_file({str(path)!r}).with_tokens(["<x>"])
        signal.signal(signal.SIGXFSZ, signal.{on_full})
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        tok.save({str(path)!r})
        """
    )
    assert done.returncode != 0
    assert expected in done.stderr
    assert Tokenizer.from_file(path) == trained("gpt2")
