"""What the three model packages have in common: typed native modules, and pickles."""

import ast
import ctypes
import importlib
import pickle
from pathlib import Path

import pytest

from lexigraft import Tokenizer
from lexigraft.plugin import native_module
from lexigraft_bpe import BPE, BpeTrainer
from lexigraft_unigram import Unigram, UnigramTrainer
from lexigraft_wordpiece import WordPiece, WordPieceTrainer

MODELS = [
    BPE({"a": 0, "b": 1, "ab": 2, "▁": 3}, [("a", "b")]),
    WordPiece({"[UNK]": 0, "a": 1, "##b": 2}),
    Unigram([("<unk>", 0.0), ("a", -2.0), ("b", -2.0), ("ab", -3.0)], unk_id=0),
]


def declared(node):
    """The public names in a stub's module or class, each with the names inside it."""
    names = {}
    for child in node.body:
        if isinstance(child, ast.AnnAssign):
            names[child.target.id] = {}
        elif isinstance(child, ast.FunctionDef | ast.ClassDef) and not child.name.startswith("_"):
            names[child.name] = declared(child)
    return names


def defined(owner):
    public = {name: value for name, value in vars(owner).items() if not name.startswith("_")}
    return {name: defined(value) if isinstance(value, type) else {} for name, value in public.items()}


@pytest.mark.kernel
@pytest.mark.parametrize("package", ["lexigraft_bpe", "lexigraft_unigram", "lexigraft_wordpiece"])
def test_the_stub_has_the_names_of_the_compiled_module(package):
    if not (compiled := native_module(package)):
        pytest.skip("the kernels are not built")
    stub = Path(importlib.import_module(package).__file__).with_name("_native.pyi")
    assert declared(ast.parse(stub.read_text(encoding="utf-8"))) == defined(compiled)


@pytest.mark.parametrize("value", [*MODELS, BpeTrainer(), WordPieceTrainer(), UnigramTrainer()], ids=type)
def test_a_pickled_model_or_trainer_comes_back_equal(value):
    assert pickle.loads(pickle.dumps(value)) == value


@pytest.mark.parametrize("model", MODELS, ids=type)
def test_a_pickled_tokenizer_that_has_been_used_gives_the_same_ids(model):
    tok = Tokenizer(model)
    ids = tok.encode("ab").ids  # fills the caches, which must stay out of the pickle
    assert pickle.loads(pickle.dumps(tok)).encode("ab").ids == ids


class Kernel(ctypes.Structure):
    """`lg_kernel`, as the C header declares it."""

    _fields_ = (
        ("version", ctypes.c_uint32),
        ("flags", ctypes.c_uint32),
        *(
            (name, ctypes.c_void_p)
            for name in ("self", "rewrite", "split", "tokenize", "trim", "decode", "tokenize_all")
        ),
    )


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("options", "offered"),
    [
        ({}, True),
        ({"dropout": 0.5}, False),
        ({"end_of_word_suffix": "</w>"}, True),
        ({"continuing_subword_prefix": "##", "merges": [("a", "##b")]}, True),
        ({"merges": []}, False),
    ],
)
def test_bpe_offers_tokenize_all_only_if_it_can_answer(options, offered):
    model = BPE({"a": 0, "b": 1, "ab": 2, "##b": 3}, **{"merges": [("a", "b")]} | options)
    if (capsule := model.kernel()) is None:
        pytest.skip("the kernels are not built")
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    kernel = Kernel.from_address(signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"lexigraft.kernel"))
    assert kernel.tokenize
    assert bool(kernel.tokenize_all) == offered
