"""A splitter's kernel that gives empty pieces, against the rule in kernel.h, changes no id."""

import ctypes
import re
from array import array
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_uint32, c_void_p

import pytest

from lexigraft import Tokenizer
from lexigraft.plugin import native_module
from lexigraft_text.word_level import WordLevel

LG_WORDS = 2
CAPSULE_NAME = b"lexigraft.kernel"


class Buffer(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("size", c_size_t),
        ("capacity", c_size_t),
        ("reserve", CFUNCTYPE(c_int, c_void_p, c_size_t)),
    )


Split = CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, POINTER(Buffer))


class Kernel(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32),
        ("flags", c_uint32),
        ("self", c_void_p),
        ("rewrite", c_void_p),
        ("split", Split),
        ("others", c_void_p * 4),
    )


@Split
def split_with_empty_pieces(_, text, size, pieces):
    words = [word.span() for word in re.finditer(rb"\S+", ctypes.string_at(text, size))]
    bounds = [0, 0, *(bound for start, end in words for bound in (start, end, end, end)), size, size]
    data = array("I", bounds).tobytes()
    status = pieces.contents.reserve(pieces, len(data)) if len(data) > pieces.contents.capacity else 0
    if status == 0:
        ctypes.memmove(pieces.contents.data, data, len(data))
        pieces.contents.size = len(data)
    return status


class Careless:
    def __init__(self, flags):
        self._kernel = Kernel(version=1, flags=flags, split=split_with_empty_pieces)

    def split(self, text):
        raise AssertionError("the kernel should have run")

    def kernel(self):
        new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)
        return new_capsule(("PyCapsule_New", ctypes.pythonapi))(ctypes.addressof(self._kernel), CAPSULE_NAME, None)


@pytest.mark.kernel
@pytest.mark.parametrize("flags", [LG_WORDS, 0])
@pytest.mark.parametrize("repeats", [1, 300])
@pytest.mark.parametrize(
    ("text", "ids"), [("a b ", [1, 2]), ("a<x>b a <y><x> b<y>", [1, 3, 2, 1, 4, 3, 2, 4]), ("<x> <y>a ", [3, 4, 1])]
)
def test_empty_pieces_are_dropped_and_never_taken_for_added_tokens(text, ids, repeats, flags):
    if not native_module("lexigraft"):
        pytest.skip("the kernels are not in use")
    model = WordLevel({"<unk>": 0, "a": 1, "b": 2})
    tokenizer = Tokenizer(model, pre_tokenizer=Careless(flags)).with_tokens(["<x>", "<y>"])
    encoding = tokenizer.encode(text * repeats)
    assert encoding.ids == ids * repeats
    assert len(encoding.offsets) == len(encoding.ids)
