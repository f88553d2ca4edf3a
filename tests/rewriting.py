"""Runs a normalizer's definition, its kernel and the reference, and says where each new character came from."""

import ctypes
import importlib.util
import json
import os
from ctypes import CFUNCTYPE, POINTER, Structure, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from functools import cache
from struct import iter_unpack

import msgspec

import lexigraft
from lexigraft.plugin import Fields
from support import ROOT

_PADDING = 64
_DEFER, _OK, _UNCHANGED = -1, 0, 1
_libc = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
_libc.realloc.argtypes, _libc.realloc.restype = (c_void_p, c_size_t), c_void_p
_libc.free.argtypes = (c_void_p,)
_pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class _Buffer(Structure):
    """An lg_buffer that grows by no more than it must, so that a sanitizer sees any write beyond it."""

    def take(self):
        content = ctypes.string_at(self.data, self.size) if self.size else b""
        _libc.free(self.data)
        return content


_Reserve = CFUNCTYPE(c_int, POINTER(_Buffer), c_size_t)
_Buffer._fields_ = [("data", c_void_p), ("size", c_size_t), ("capacity", c_size_t), ("reserve", _Reserve)]


@_Reserve
def _reserve(pointer, size):
    buffer = pointer.contents
    buffer.capacity = size if size < 4096 else 2 * size
    buffer.data = _libc.realloc(buffer.data, buffer.capacity + _PADDING)
    return _OK


class _Kernel(Structure):
    _fields_ = (
        ("version", c_uint32),
        ("flags", c_uint32),
        ("self", c_void_p),
        ("rewrite", CFUNCTYPE(c_int, c_void_p, c_char_p, c_size_t, POINTER(_Buffer), POINTER(_Buffer))),
    )


def run_kernel(capsule, text, *, with_edits=True):
    """The new text and its edits in characters, or None if the kernel leaves the text to Python."""
    kernel = _Kernel.from_address(_pointer_in(capsule, b"lexigraft.kernel"))
    source = text.encode()
    out, edits = _Buffer(reserve=_reserve), _Buffer(reserve=_reserve)
    padded = source + ("\u0301 A\n".encode() * _PADDING)[: _PADDING - 1]  # would show, if it were taken for text
    status = kernel.rewrite(kernel.self, padded, len(source), out, edits if with_edits else None)
    result, spans = out.take(), edits.take()
    if status != _OK:
        return {_UNCHANGED: (text, []), _DEFER: None}[status]
    found, done, chars = [], 0, 0
    for start, end, new_start, new_end in iter_unpack("4I", spans):
        first = chars + len(source[done:start].decode())
        done, chars = end, first + len(source[start:end].decode())
        found.append((first, chars, result[new_start:new_end].decode()))
    return result.decode(), found


def sources(text, edits):
    """For each character of the edited text, the span of `text` that it stands for."""
    spans, done = [], 0
    for start, end, new in [*edits, (len(text), len(text), "")]:
        assert done <= start <= end <= len(text)
        spans += [(at, at + 1) for at in range(done, start)] + [(start, end)] * len(new)
        done = end
    return spans


def assert_kernel_agrees(normalizer, capsule, text):
    expected = normalizer.normalize(text)
    result, edits = run_kernel(capsule, text)
    assert result == expected
    assert sources(text, edits) == sources(text, normalizer.edits(text))
    assert run_kernel(capsule, text, with_edits=False)[0] == expected


def reference_with(normalizer):
    """A tokenizer of the reference that has this normalizer, or this JSON for one, and a token for each character."""
    import tokenizers

    if not isinstance(normalizer, dict):
        normalizer = msgspec.to_builtins(Fields.describe("normalizer", normalizer, lexigraft.default_registry()))
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    pipeline = {"normalizer": normalizer, "pre_tokenizer": {"type": "FixedLength", "length": 1}, "model": model}
    return tokenizers.Tokenizer.from_str(json.dumps(pipeline))


@cache
def unicode_generator():
    spec = importlib.util.spec_from_file_location("generate_unicode", ROOT / "scripts" / "generate_unicode.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def charsmap(rules):
    """The table for `Precompiled` that makes these replacements."""
    return unicode_generator().charsmap(rules)
