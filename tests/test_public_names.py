"""The public names are few and documented, and editors and type checkers see them as they are."""

import importlib
import inspect
import re
import runpy
import subprocess
import sys

import pytest

import lexigraft
import lexigraft.plugin
from lexigraft.registry import hookspecs
from support import ROOT, run_python

PACKAGES = [
    *("lexigraft", "lexigraft.plugin", "lexigraft.testing"),
    *sorted(path.name for path in (ROOT / "plugins").glob("lexigraft_*")),
    *(f"lexigraft_text.{name}" for name in ("normalizers", "pre_tokenizers", "post_processors", "decoders")),
    "lexigraft_text.word_level",
]

# A type checker must reject the lines that say so, and no others.
PROGRAM = """
from collections.abc import Iterator
from typing import assert_type

import attrs

import lexigraft
from lexigraft import AddedToken, Corpus, Padding, Tokenizer, Truncation
from lexigraft.plugin import PlacedTokens, Token, hookimpl
from lexigraft_bpe import BPE, BpeTrainer
from lexigraft_bpe import Bpe  # wrong
from lexigraft_text import decoders, normalizers, post_processors, pre_tokenizers
from lexigraft_text.word_level import WordLevel
from lexigraft_unigram import Unigram, UnigramTrainer
from lexigraft_wordpiece import WordPiece, WordPieceTrainer


@attrs.frozen
class Letters:
    vocab: dict[str, int]

    def tokenize(self, word: str) -> Iterator[Token]:
        return ((self.vocab[char], at, at + 1) for at, char in enumerate(word))


@hookimpl
def lexigraft_models() -> dict[str, type]:
    return {"Letters": Letters}


texts = Corpus("news.jsonl", field="text")
tok = Tokenizer(BPE())
Tokenizer(model=Letters({"a": 0}), roles={"unk": "a"}, settings={}, added_vocabulary=PlacedTokens())
Tokenizer(BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")], unk_token="a"), normalizers.NFC(), pre_tokenizers.ByteLevel())
Tokenizer(WordPiece({"a": 0}), normalizers.Sequence([normalizers.Lowercase()]), decoder=decoders.WordPiece())
Tokenizer(Unigram([("a", -1.0)], unk_id=0), post_processor=post_processors.TemplateProcessing("$A", "$A $B"))
Tokenizer(WordLevel({"a": 0}), pre_tokenizer=pre_tokenizers.Sequence([pre_tokenizers.Split(" ", "removed")]))
Tokenizer(BPE(), decoder=decoders.Sequence([decoders.ByteFallback(), decoders.Replace("_", " ")]))
Tokenizer(normalizers.NFC())  # wrong
Tokenizer(BPE(), normalizer=decoders.Fuse())  # wrong
lexigraft.train(tok, texts, BpeTrainer(vocab_size=300, special_tokens=["<s>"]), memory_budget="1GB")
lexigraft.train(tok, texts, WordPieceTrainer(special_tokens=[AddedToken("<s>", lstrip=True)]))
lexigraft.train(tok, lexigraft.count_words(tok, texts), UnigramTrainer(special_tokens=["<s>"]))
assert_type(lexigraft.retrain(tok, texts, vocab_size=300, split_digits=True), Tokenizer)
lexigraft.retrain(tok, texts, vocab_size="3")  # wrong
assert_type(lexigraft.extend(tok, texts, new_tokens=5, checkpoint="counts"), Tokenizer)
lexigraft.extend(tok, texts, 5, memory_budgt="1GB")  # wrong
lexigraft.prune(tok, texts, remove="5")  # wrong
assert_type(lexigraft.fold(tok, ["word"]).with_roles(cls="word", pad=None).replace(normalizer=None), Tokenizer)
tok.with_roles(end="a")  # wrong
tok.replace(normaliser=None)  # wrong
tok.replace(truncation=5)  # wrong
Tokenizer.from_pretrained("folder", revision=3)  # wrong
assert_type(tok.encode("a", truncation=Truncation(5), padding=Padding(8)).ids, list[int])
assert_type(tok.encode_batch(["a"])[0].offsets, list[tuple[int, int]])
assert_type(tok.id_limit, int)
tok.encode(5)  # wrong
assert_type(lexigraft.compare(tok, tok, texts), lexigraft.Comparison)
lexigraft.compair(tok, tok, texts)  # wrong
"""


def test_the_plugin_api_stays_small():
    assert len(lexigraft.plugin.__all__) <= 60
    assert len([name for name in vars(hookspecs) if name.startswith("lexigraft_")]) <= 20


def test_the_reference_is_current_and_every_name_in_it_has_a_docstring():
    pages = runpy.run_path(str(ROOT / "scripts/generate_api_reference.py"))["pages"]()
    assert all(f"\n### {name}\n" in pages["plugin-api.md"] for name in lexigraft.plugin.__all__)
    stale = [name for name, text in pages.items() if (ROOT / "docs/reference" / name).read_text("utf-8") != text]
    assert not stale, "run python scripts/generate_api_reference.py"


@pytest.mark.parametrize("package", PACKAGES)
def test_an_editor_finds_the_source_of_each_name(package):
    module = importlib.import_module(package)
    for name in getattr(module, "__all__", ()):
        if inspect.isclass(thing := getattr(module, name)) or inspect.isfunction(thing):
            assert re.search(rf"(?m)^ *(class|def) {thing.__name__}\b", inspect.getsource(thing)), name


def test_names_are_listed_before_they_are_imported():
    done = run_python("import lexigraft.plugin; print(*dir(lexigraft)); print(*dir(lexigraft.plugin))")
    top, plugin = ([name for name in line.split() if name[0] != "_"] for line in done.stdout.splitlines())
    assert {"Corpus", "Tokenizer", "compare", "extend"} <= set(top) == set(lexigraft.__all__)
    assert {"Reader", "hookimpl"} <= set(plugin) == set(lexigraft.plugin.__all__)
    check = "print([m.__name__ for m in map(import_module, packages) if {*getattr(m, '__all__', ())} - {*dir(m)}])"
    assert run_python(f"from importlib import import_module; packages = {PACKAGES}; {check}").stdout == "[]\n"


def test_a_misspelt_keyword_is_answered_with_the_right_one():
    with pytest.raises(lexigraft.InvalidTypeError, match='did you mean "normalizer"'):
        lexigraft.Tokenizer.preset("gpt2").replace(normaliser=None)


@pytest.mark.slow
@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_a_type_checker_judges_a_program_rightly(checker, tmp_path):
    pytest.importorskip(checker)
    (tmp_path / "program.py").write_text(PROGRAM)
    sources = [str(ROOT / "core"), str(ROOT / "plugins")]
    (tmp_path / "pyproject.toml").write_text(
        f"[tool.pyright]\nextraPaths = {sources}\n"
        f"[tool.mypy]\nstrict = true\nfollow_imports = 'silent'\nmypy_path = {sources}\n"
        "[[tool.mypy.overrides]]\nmodule = ['torch.*', 'transformers.*', 'distributed.*']\nfollow_imports = 'skip'\n"
    )
    options = ["--pythonpath", sys.executable] if checker == "pyright" else []
    command = [sys.executable, "-m", checker, *options, "program.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600, check=False).stdout
    rejected = {int(line) for line in re.findall(r"program\.py:(\d+):(?:\d+ -)? error", said)}
    assert rejected == {at for at, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}, said
