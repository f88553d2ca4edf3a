"""Components can be pickled, and the stubs describe the compiled modules."""

import ast
import pickle
from importlib.resources import files

import pytest

from lexigraft import Tokenizer
from lexigraft_text import Regex, decoders, normalizers, post_processors, pre_tokenizers, word_level

NATIVE = [
    f"lexigraft_text.{name}" for name in ("normalizers", "pre_tokenizers", "post_processors", "decoders", "word_level")
]


@pytest.mark.parametrize(
    "component",
    [
        post_processors.BertProcessing("[SEP]", ("[CLS]", 1)),
        post_processors.RobertaProcessing(("</s>", 2), "<s>", False, False),
        post_processors.TemplateProcessing(
            "a:b:1 $A c", special_tokens=["c", {"id": "d", "ids": [1], "tokens": ["e"]}]
        ),
        pre_tokenizers.Split(Regex("a+b"), "removed"),
        normalizers.Replace(Regex("a+b"), "c"),
        decoders.Replace(Regex("a+b"), "c"),
        word_level.WordLevel({"<unk>": 0}),
    ],
    ids=lambda component: type(component).__name__,
)
def test_a_component_survives_pickling(component):
    assert pickle.loads(pickle.dumps(component)) == component


@pytest.mark.parametrize("name", ["gpt2", "llama3", "bert", "sentencepiece"])
def test_a_used_preset_survives_pickling(name):
    tokenizer = Tokenizer.preset(name)
    tokenizer.pre_tokenize("some text")
    assert pickle.loads(pickle.dumps(tokenizer)).to_str() == tokenizer.to_str()


@pytest.mark.parametrize("package", NATIVE)
def test_a_stub_has_the_names_of_its_compiled_module(package):
    compiled = pytest.importorskip(f"{package}._native")
    stub = ast.parse((files(package) / "_native.pyi").read_text(encoding="utf-8"))
    declared = {node.name for node in stub.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    assert declared == {name for name in vars(compiled) if not name.startswith("_")}
