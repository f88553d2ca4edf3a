"""Calls a split kernel as the driver does, so that a failure points at the kernel and at nothing around it."""

import ctypes
from itertools import accumulate, pairwise

import pytest

UNCHANGED, CUTS, PADDING = 1, 2, 64
LOCAL, WORDS = 1, 2


class Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), *((name, ctypes.c_size_t) for name in ("size", "capacity", "reserve")))


class Kernel(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32),
        ("flags", ctypes.c_uint32),
        ("self", ctypes.c_void_p),
        ("rewrite", ctypes.c_void_p),
        ("split", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_void_p)),
    )


capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def native_splitter(step):
    capsule = step.kernel()
    assert capsule is not None

    def split(text, padding="s'\n é1"):
        kernel = Kernel.from_address(capsule_pointer(capsule, b"lexigraft.kernel"))
        data = text.encode()
        room = 6 * len(data) + 256
        output = (ctypes.c_uint32 * (room + PADDING))()
        buffer = Buffer(ctypes.addressof(output), 0, 4 * room)
        padded = data + (padding * PADDING).encode()[:PADDING]
        status = kernel.split(kernel.self, padded, len(data), ctypes.addressof(buffer))
        assert status >= 0, "the kernel left the text to Python"
        if status == UNCHANGED:
            return [(0, len(text))]
        characters = dict(
            zip(accumulate(map(len, map(str.encode, text)), initial=0), range(len(text) + 1), strict=True)
        )
        bounds = [characters[at] for at in output[: buffer.size // 4]]
        return list(pairwise(bounds) if status == CUTS else zip(bounds[::2], bounds[1::2], strict=True))

    flags = Kernel.from_address(capsule_pointer(capsule, b"lexigraft.kernel")).flags
    split.is_local, split.makes_words = bool(flags & LOCAL), bool(flags & WORDS)
    return split


@pytest.fixture(scope="session")
def native():
    """Gives a step's kernel as a function like its `split`."""
    return native_splitter
