"""Extending, folding and pruning small models, random ones among them."""

import pytest
from attrs import evolve
from hypothesis import given, settings

from bpe_support import both_paths, numbered, pure_and_native, random_counts, random_model, seeded
from effort import rounds
from lexigraft import InvalidValueError, WordCounts
from lexigraft.plugin import Extension, Folding, Pruning
from lexigraft_bpe import BPE

BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def build(spec):
    return BPE(**{key: value for key, value in spec.items() if key != "type"})


def ids(model, word):
    return [token[0] for token in model.tokenize(word)]


def reachable(model):
    return {token for token, token_id in model.vocab.items() if model.spell(token) == [token_id]}


def new_tokens(old, new):
    return sorted(new.vocab.keys() - old.vocab.keys(), key=new.vocab.get)


def extend(model, counts, count=50, **job):
    first = model.vocab.id_limit + 2
    return model.extend(WordCounts(counts), Extension(ids=range(first, first + count), **job))


def prune(model, counts, remove, **job):
    return model.prune(WordCounts(counts), Pruning(remove=remove, **job))


def assert_only_grew(old, new):
    assert old.vocab.items() <= new.vocab.items()
    assert list(new.merges)[: len(old.merges)] == list(old.merges)
    assert not new.vocab.shared_ids()
    assert evolve(new, merges=list(new.merges)).merges.ids == new.merges.ids


@pytest.mark.kernel
@settings(max_examples=rounds(60))
@given(seeded)
def test_extension_only_appends_reachable_tokens_and_spares_what_is_kept(rng):
    spec, chars = random_model(rng)
    counts, keep = random_counts(rng, [*chars, "ü"]), random_counts(rng, [*chars, "ü"], 2)
    job = {"keep": WordCounts(keep), "reserved": frozenset([chars[0] * 3])}
    python, new = pure_and_native(lambda: extend(build(spec), counts, 20, **job))
    old = build(spec)
    assert new == python
    assert_only_grew(old, new)
    if not old.merges.involve(old.vocab[token] for token in (*BYTES, old.unk_token) if token in old.vocab):
        assert reachable(old) | set(new_tokens(old, new)) <= reachable(new)
    assert job["reserved"].isdisjoint(new_tokens(old, new))
    assert [ids(new, word) for word in keep] == [ids(old, word) for word in keep]


@both_paths
def test_extension_starts_from_the_old_merges_and_takes_the_ids_that_it_is_given():
    old = BPE({"a": 0, "b": 1, "c": 3, "bc": 5}, ["b c"])
    new = old.extend(WordCounts({"abc": 5, "aabc": 2, "ab": 1}), Extension(ids=[2, 4]))
    assert list(new.merges) == [("b", "c"), ("a", "bc"), ("a", "abc")]
    assert (new.vocab["abc"], new.vocab["aabc"]) == (2, 4)


def test_extension_obeys_min_frequency_and_max_token_length():
    old = BPE(numbered("a", "b", "c"))
    assert new_tokens(old, extend(old, {"abc": 3, "ca": 1}, min_frequency=2)) == ["ab", "abc"]
    assert new_tokens(old, extend(old, {"abcc": 3}, max_token_length=3)) == ["ab", "cc"]


def test_missing_characters_compete_with_merges_by_what_they_save():
    old = BPE(numbered(*BYTES, "a", "b"), byte_fallback=True)
    counts = {"ab": 10, "中a": 7, "é": 3, "\t\t": 99}
    assert new_tokens(old, extend(old, counts)) == ["中", "ab", "中a", "é"]
    assert new_tokens(old, extend(old, counts, keep=WordCounts({"中": 1}))) == ["ab", "é"]


def test_the_unknown_token_is_never_merged():
    old = BPE(numbered("<unk>", "a"), unk_token="<unk>")
    assert new_tokens(old, extend(old, {"az": 9, "aa": 1}, reserved=frozenset("z"))) == ["aa"]


def test_extension_follows_the_habits_of_sentencepiece():
    old = BPE(numbered(*"▁abя12,", "▁a"), ["▁ a"])
    new = extend(old, {"▁a▁b": 9, "▁12": 9, "aя,": 9, "b" * 40: 1})
    assert set(new_tokens(old, new)) == {"▁b", "bb", "b" * 4, "b" * 8, "b" * 16}


def test_extension_joins_what_the_base_joins():
    old = BPE(numbered(*"▁ab12,", "a▁", "11", "a,"), ["a ▁", "1 1", "a ,"])
    assert set(new_tokens(old, extend(old, {"b▁": 1, "12": 1, "b,": 1, "▁b": 1}))) == {"b▁", "12", "b,"}


@settings(max_examples=rounds(60))
@given(seeded)
def test_folding_makes_one_token_of_each_word_and_undoes_none(rng):
    spec, chars = random_model(rng)
    models, words = [build(spec | {"unk_token": "<unk>"})], []
    for _ in range(2):
        words += (batch := list(random_counts(rng, [*chars, "ü"], 8)))
        models.append(models[-1].fold(batch, Folding(first_id=models[-1].vocab.id_limit + 1)))
        assert_only_grew(*models[-2:])
        assert all(len(ids(models[-1], word)) == 1 for word in words)


def test_folding_builds_on_tokens_that_exist():
    old = BPE(numbered(*"abcd", "cd"))
    new = old.fold(["abcda", "bcd"], Folding(first_id=5))
    assert new_tokens(old, new) == ["bcd", "abcd", "abcda"]


def test_folding_goes_around_an_added_token_or_says_that_it_cannot():
    old, job = BPE(numbered(*"abc")), Folding(first_id=4, reserved=frozenset(["ab"]))
    assert new_tokens(old, old.fold(["abc"], job)) == ["bc", "abc"]
    with pytest.raises(InvalidValueError, match='cannot fold "ab"'):
        old.fold(["ab"], job)


def test_folding_a_long_word_takes_few_tokens():
    old = BPE(numbered("a"))
    assert len(old.fold(["a" * 4096], Folding(first_id=1)).vocab) == 13


@pytest.mark.kernel
@settings(max_examples=rounds(60))
@given(seeded)
def test_pruning_leaves_every_other_token_reachable(rng):
    spec, chars = random_model(rng)
    old, counts = build(spec), random_counts(rng, chars)
    stand_ins = {*BYTES, old.unk_token}
    remove = sum(len(token) > 7 and "<" not in token for token in old.vocab.keys() - stand_ins) // 2
    python, new = pure_and_native(lambda: prune(build(spec), counts, remove))
    assert new == python
    assert len(new.vocab) == len(old.vocab) - remove
    assert new.vocab.items() <= old.vocab.items()
    assert {token for token in old.vocab if len(token) == 1 or token in stand_ins} <= new.vocab.keys()
    assert reachable(old) & new.vocab.keys() <= reachable(new)
    assert evolve(new, merges=list(new.merges)).merges.ids == new.merges.ids


@both_paths
def test_pruning_takes_leaves_first_and_passes_their_uses_to_their_parts():
    model = BPE(numbered(*"abcd", "ab", "abc", "cd"), ["a b", "ab c", "c d"])
    counts = {"abc": 3, "ab": 2, "cd": 4}
    assert [new_tokens(prune(model, counts, remove), model) for remove in (1, 2)] == [["abc"], ["abc", "cd"]]


@both_paths
def test_a_merge_that_never_applies_protects_no_token():
    model = BPE(numbered(*"abc", "ab", "bc", "abc"), ["a b", "b c", "a bc", "ab c"])
    assert list(prune(model, {"abc": 1}, 1).merges) == [("a", "b"), ("ab", "c")]


def test_pruning_says_how_many_tokens_can_go():
    model = BPE(numbered(*"abc", "ab", "abc", "bc"), ["a b", "ab c", "b c"])
    with pytest.raises(InvalidValueError, match="at most 1 can go"):
        prune(model, {"a": 1}, 2, reserved=frozenset(["abc"]))
