import subprocess
import sys
from pathlib import Path

import attrs
import pytest

import lexigraft
from lexigraft import FileError, InvalidValueError, LexigraftWarning, Registry, Tokenizer
from lexigraft.plugin import Format, hookimpl
from lexigraft_text.word_level import WordLevel


@attrs.frozen
class Words:
    separator: str = " "

    @staticmethod
    def recognizes(path):
        return path.endswith((".words", "words.json"))

    def read(self, source, registry):
        words = Path(source).read_text().split(self.separator)
        return Tokenizer(WordLevel({word: at for at, word in enumerate(words)}, unk_token="?"), registry=registry)

    def write(self, tokenizer, target):
        Path(target).write_text(self.separator.join(tokenizer.get_vocab()))


class Plugin:
    def __init__(self, **formats):
        self.formats = formats

    @hookimpl
    def lexigraft_tokenizer_formats(self):
        return self.formats


def tokenizer(**formats):
    return Tokenizer(WordLevel({"?": 0, "sun": 1}, unk_token="?"), registry=Registry([Plugin(**formats)]))


@pytest.mark.parametrize("name", ["a.words", "words.json"])
def test_a_plugins_format_is_chosen_by_the_path(tmp_path, name):
    original = tokenizer(words=Words)
    lexigraft.export(original, tmp_path / name)
    assert (tmp_path / name).read_text() == "? sun"
    assert lexigraft.load(tmp_path / name, registry=original.registry) == original


def test_a_name_overrules_the_path_and_options_reach_the_format(tmp_path):
    original = tokenizer(words=Words)
    lexigraft.export(original, tmp_path / "a.json", format="words", separator=",")
    assert (tmp_path / "a.json").read_text() == "?,sun"
    assert lexigraft.load(tmp_path / "a.json", format="words", separator=",", registry=original.registry) == original


@pytest.mark.parametrize("name", ["a.json", "no suffix", "a.unheard"])
def test_tokenizer_json_is_the_default(tmp_path, name):
    lexigraft.export(tokenizer(), tmp_path / name)
    assert Tokenizer.from_file(tmp_path / name) == lexigraft.load(tmp_path / name) == tokenizer()


def test_a_path_with_a_slash_at_its_end_is_a_folder(tmp_path):
    lexigraft.export(tokenizer().with_roles(unk="?"), f"{tmp_path}/out/")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["tokenizer.json", "tokenizer_config.json"]


def test_loading_a_tokenizer_json_imports_no_other_format(tmp_path):
    tokenizer().save(tmp_path / "a.json")
    code = "import sys, lexigraft; lexigraft.load(sys.argv[1]); print([m for m in sys.modules if '_formats.' in m])"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.json"], text=True) == "[]\n"


def test_a_broken_or_missing_tokenizer_json_keeps_its_own_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"a\.json: cannot read it"):
        lexigraft.load(tmp_path / "a.json")
    (tmp_path / "a.json").write_text('{"model": ')
    with pytest.raises(FileError, match="truncated"):
        lexigraft.load(tmp_path / "a.json")


def test_mistakes_are_named(tmp_path):
    with pytest.raises(InvalidValueError, match='did you mean "words"'):
        lexigraft.export(tokenizer(words=Words), tmp_path / "a", format="wrods")
    with pytest.raises(InvalidValueError, match='did you mean "separator"'):
        lexigraft.export(tokenizer(words=Words), tmp_path / "a.words", seperator=",")
    with pytest.raises(InvalidValueError, match='"one" or "two"'):
        lexigraft.export(tokenizer(one=Words, two=Words), tmp_path / "a.words")
    with pytest.raises(InvalidValueError, match="source must be a str or a path, not an int"):
        lexigraft.load(3)
    with pytest.raises(InvalidValueError, match="a Tokenizer, not a str"):
        lexigraft.export("a.json", tokenizer())


def test_a_broken_format_does_not_stop_the_others(tmp_path):
    with pytest.warns(LexigraftWarning, match="broken"):
        lexigraft.export(tokenizer(words=Words, broken="no_such_module:Format"), tmp_path / "a.words")
    assert (tmp_path / "a.words").read_text() == "? sun"


def test_every_built_in_format_keeps_to_the_protocol():
    registry = lexigraft.default_registry()
    assert {name for name in registry.names("format") if isinstance(registry.get("format", name)(), Format)} >= {
        *("tokenizer.json", "transformers", "tiktoken", "sentencepiece", "vocab.txt", "vocab.json")
    }
