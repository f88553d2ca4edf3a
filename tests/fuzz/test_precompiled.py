"""Damaged tables for Precompiled."""

import random
import struct

import pytest

from effort import rounds
from lexigraft import InvalidValueError
from lexigraft_text.normalizers import Precompiled
from rewriting import assert_kernel_agrees, charsmap, run_kernel

ROUNDS = rounds(1200)
RULES = {"a": "é", "b": "", "e\u0301": "ñ😀", "\r": "\n", "é": "e", "中": "文字", "😀": ":)", "\u0600a": "x"}
CHARS = "abce\u0301\r\né中😀\u0600\x00 ÿ"


def damage(blob, generator):
    blob = bytearray(blob)
    size = int.from_bytes(blob[:4], "little")
    used = [at for at, (unit,) in enumerate(struct.iter_unpack("<I", blob[: 4 + size])) if unit]
    for _ in range(generator.randint(1, 4)):
        at = 4 * generator.choice(used)
        match generator.randrange(6):
            case 0 | 1:
                blob[at + generator.randrange(4)] ^= 1 << generator.randrange(8)
            case 2:
                blob[at : at + 4] = generator.randbytes(4)
            case 3:  # often a cycle
                other = 4 * generator.choice(used)
                blob[at + 1 : at + 4] = blob[other + 1 : other + 4]
            case 4:  # a value in the middle of a character
                blob[at + 1] |= 1
            case 5:
                blob[generator.randrange(4 + size, len(blob))] = generator.choice(b"\0a\xc3\xff")
    return bytes(blob[: len(blob) - generator.choice([0, 0, 0, 1, 5, 5000])])


@pytest.mark.kernel
def test_a_damaged_table_is_refused_or_gives_the_same_on_both_paths():
    sound, outcomes = charsmap(RULES), set()
    for seed in range(ROUNDS):
        generator = random.Random(seed)
        try:
            normalizer = Precompiled(damage(sound, generator))
        except InvalidValueError:
            outcomes.add("refused at once")
            continue
        capsule = normalizer.kernel()
        for size in (1, 2, 3, 5, 8, 70):
            text = "".join(generator.choices(CHARS, k=size))
            try:
                normalizer.normalize(text)
            except InvalidValueError:
                outcomes.add("refused in use")
                assert run_kernel(capsule, text) is None, seed
                continue
            if run_kernel(capsule, text) is not None:
                outcomes.add("used")
                assert_kernel_agrees(normalizer, capsule, text)
    assert outcomes == {"refused at once", "refused in use", "used"}
