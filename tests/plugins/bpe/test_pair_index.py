"""The native index of pairs against its Python definition, on enough words for its buckets, blocks and threads."""

import random
from array import array
from itertools import islice

import pytest
from hypothesis import given, settings

from bpe_support import pure_and_native, random_counts, seeded
from effort import rounds
from lexigraft import WordCounts
from lexigraft.plugin import Extension, Training
from lexigraft_bpe import BPE, BpeTrainer
from lexigraft_bpe.pairs import index_pairs
from lexigraft_bpe.segments import Segments

pytestmark = pytest.mark.kernel


def random_places(rng, words):
    return memoryview(array("Q", rng.choices([0, 1, 2, 3, 4], [1, 1, 9, 3, 3], k=words)))


def pops(words, counts, symbols, places, seed):
    """Every pair that an index gives, of which most are merged."""
    index, choices = index_pairs(Segments.of(words, counts), symbols, places), random.Random(seed)
    for best in iter(index.pop, None):
        yield best
        if choices.random() < 0.9:
            index.merge()


@settings(max_examples=rounds(100))
@given(seeded)
def test_both_indexes_give_the_same_pairs(rng):
    symbols, size = rng.choice([1, 2, 5, 100, 2000]), rng.choice([3, 40, 400])
    words = [rng.choices(range(symbols), k=rng.choice([0, 1, 2, 5, 9, 30])) for _ in range(size)]
    counts = rng.choices(rng.choice([[1], [0, 1, 2, 3], [1, 63, 64, 65, 66], [1, 2**31, 2**40]]), k=size)
    places = rng.choice([None, random_places(rng, size)])
    python, native = pure_and_native(lambda: list(pops(words, counts, symbols, places, size)))
    assert native == python


def test_both_indexes_merge_a_long_run_of_one_symbol_alike():
    words = [[0] * 70_001, [1, 0] * 300]
    python, native = pure_and_native(lambda: list(islice(pops(words, [1, 7], 2, None, 1), 3)))
    assert native == python


@pytest.mark.parametrize("prefix", [None, "##"])
def test_several_threads_learn_what_python_learns(monkeypatch, prefix):
    monkeypatch.setenv("LEXIGRAFT_THREADS", "3")
    rng = random.Random(0)
    words = WordCounts({"".join(rng.choices("abcdefghijklmnopé中", k=4)): rng.randint(1, 5) for _ in range(20_000)})
    trainer = BpeTrainer(vocab_size=150, continuing_subword_prefix=prefix)
    python, native = pure_and_native(lambda: trainer.train(words, Training()))
    assert native == python


@settings(max_examples=rounds(100))
@given(seeded)
def test_both_paths_extend_alike(rng):
    old, words, keep = (WordCounts(random_counts(rng, letters)) for letters in ["ab#", "ab#é中", "a#"])
    blank = BPE(
        unk_token=rng.choice([None, "<unk>"]),
        byte_fallback=rng.random() < 0.2,
        ignore_merges=rng.random() < 0.3,
        continuing_subword_prefix=rng.choice([None, "##"]),
        end_of_word_suffix=rng.choice([None, "</w>"]),
    )
    trainer = BpeTrainer(vocab_size=256 * blank.byte_fallback + rng.choice([13, 20]))
    job = Extension(
        ids=range(500, 500 + rng.choice([1, 4, 50])),
        keep=rng.choice([None, keep]),
        reserved=frozenset(["ba"]),
        min_frequency=rng.randint(1, 3),
        max_token_length=rng.choice([None, 2, 3]),
        places=rng.choice([None, random_places(rng, len(words))]),
    )
    python, native = pure_and_native(lambda: trainer.train(old, Training(model=blank)).extend(words, job))
    assert native == python
