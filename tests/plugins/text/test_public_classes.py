"""The public classes belong to their public modules, and the stubs describe the compiled modules."""

import ast
import doctest
import importlib
import pickle
import pickletools
from importlib.resources import files

import pytest

from lexigraft import Tokenizer
from lexigraft_text import Regex, decoders, normalizers, post_processors, pre_tokenizers, word_level

NATIVE = [
    f"lexigraft_text.{name}" for name in ("normalizers", "pre_tokenizers", "post_processors", "decoders", "word_level")
]
PUBLIC = ["lexigraft_text", *NATIVE, "lexigraft_dask"]
CLASSES = list(
    {getattr(module, name): None for module in map(importlib.import_module, PUBLIC) for name in module.__all__}
)


def internal_names(value):
    """The modules and classes of these plugins that a pickle of `value` names, though they are not public."""
    named = [arg.split() for op, arg, _ in pickletools.genops(pickle.dumps(value, 3)) if op.name == "GLOBAL"]
    ours = [(module, name) for module, name in named if module.startswith(("lexigraft_text", "lexigraft_dask"))]
    assert ours
    return [(m, name) for m, name in ours if m not in PUBLIC or name not in importlib.import_module(m).__all__]


@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: f"{cls.__module__}.{cls.__name__}")
def test_a_class_has_a_public_name_and_true_examples(cls):
    assert internal_names(cls) == []
    # doctest passes over a class that names another module than the one that defines it.
    scope = vars(importlib.import_module(cls.__module__))
    examples = doctest.DocTestParser().get_doctest(cls.__doc__, {**scope, cls.__name__: cls}, cls.__name__, None, 0)
    assert doctest.DocTestRunner(verbose=False).run(examples).failed == 0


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
def test_a_pickle_of_a_component_names_none_of_its_parts(component):
    assert internal_names(component) == []
    assert pickle.loads(pickle.dumps(component)) == component


@pytest.mark.parametrize("name", ["gpt2", "llama3", "bert", "sentencepiece"])
def test_a_pickle_of_a_used_preset_names_nothing_internal(name):
    tokenizer = Tokenizer.preset(name)
    tokenizer.pre_tokenize("some text")
    assert internal_names(tokenizer) == []
    assert pickle.loads(pickle.dumps(tokenizer)).to_str() == tokenizer.to_str()


@pytest.mark.parametrize("package", NATIVE)
def test_a_stub_has_the_names_of_its_compiled_module(package):
    compiled = pytest.importorskip(f"{package}._native")
    stub = ast.parse((files(package) / "_native.pyi").read_text(encoding="utf-8"))
    declared = {node.name for node in stub.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    assert declared == {name for name in vars(compiled) if not name.startswith("_")}
