"""Merges that share a rank, as pieces with equal scores do in SentencePiece."""

import pickle
from itertools import pairwise

import pytest
from hypothesis import given, settings

import lexigraft
from bpe_support import both_paths, numbered, pure_and_native, random_model, random_words, seeded, tokenizer_file
from effort import rounds
from lexigraft import FileError, Tokenizer


def load(**model):
    return Tokenizer.from_str(tokenizer_file(model))


def tied(ties=((1, 3),)):
    vocab = numbered("a", "b", "c", "x", "xx", "bc", "ab")
    return load(type="BPE", vocab=vocab, merges=["x x", "b c", "a b"], tied_merges=ties)


@both_paths
def test_the_leftmost_of_tied_pairs_is_joined_first():
    assert tied().encode("abc").tokens == ["ab", "c"]
    assert tied().encode("abc" * 100).tokens == ["ab", "c"] * 100
    assert tied(()).encode("abc").tokens == ["a", "bc"]
    assert tied() != tied(())


@pytest.mark.parametrize(
    "change",
    [
        lambda t: Tokenizer.from_str(t.to_str()),
        lambda t: pickle.loads(pickle.dumps(t)),
        lambda t: t.with_tokens(["<first>"], place="front"),
        lambda t: lexigraft.extend(t, ["cxcx"] * 3, new_tokens=1),
        lambda t: lexigraft.fold(t, ["cx"]),
    ],
)
def test_ties_survive_a_change(change):
    assert change(tied()).encode("abc").tokens == ["ab", "c"]


@pytest.mark.parametrize("ties", [[(0, 4)], [(2, 1)], [(-1, 2)], [(0, 2), (1, 3)]])
def test_runs_that_do_not_fit_the_merges_are_refused(ties):
    with pytest.raises(FileError, match=r"model\.tied_merges\[\d\] is "):
        tied(ties)


@pytest.mark.kernel
@settings(max_examples=rounds(150))
@given(seeded)
@pytest.mark.filterwarnings("ignore::lexigraft.LexigraftWarning")
def test_the_kernel_equals_the_definition(rng):
    spec, chars = random_model(rng, dropout=True, shared_ids=True)
    if rng.random() < 0.8:
        spec |= {"continuing_subword_prefix": None, "end_of_word_suffix": None}
        pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in spec["merges"])
        spec["merges"] = [pair for pair in pairs if "".join(pair) in spec["vocab"]]
    size = len(spec["merges"])
    bounds = sorted([0, size, *(rng.randint(0, size) for _ in range(rng.randint(0, 5)))])
    spec["tied_merges"] = [run for run in pairwise(bounds) if rng.random() < 0.8]
    words = random_words(rng, spec, chars)

    def run():
        batch = load(**spec).encode_batch(words, seed=7)
        return [(encoding.ids, encoding.offsets) for encoding in batch]

    python, native = pure_and_native(run)
    assert native == python
