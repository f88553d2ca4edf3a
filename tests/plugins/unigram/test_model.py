import copy
import itertools
import json
import math
import pickle
from collections import Counter

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from effort import rounds
from lexigraft import AddedToken, FileError, InvalidValueError, Tokenizer
from lexigraft_unigram import Unigram
from support import corpus, pure, reference, shared_tokenizer, tokenizer_path
from unigram_support import BYTES, METASPACE, document, ids, model_fields, words

AB = [("<unk>", 0.0), ("a", -1.0), ("b", -1.5), ("ab", -2.0), ("ba", -2.75), ("aba", -3.75)]


def outcomes(tokenizer, texts, error, **options):
    def outcome(text):
        try:
            encoding = tokenizer.encode(text, **options)
        except error as raised:
            return "unk_id" in str(raised)
        return encoding.ids, encoding.offsets

    return [outcome(text) for text in texts]


@pytest.mark.kernel
@settings(max_examples=rounds(250))
@given(model_fields(), st.lists(words, min_size=3, max_size=6))
def test_both_paths_and_the_saved_file_encode_as_the_reference_does(fields, texts):
    expected = outcomes(tokenizers.Tokenizer.from_str(document(fields)), texts, Exception)
    ours = Tokenizer(Unigram(**fields))
    assert outcomes(ours, texts, InvalidValueError) == expected
    assert outcomes(reference(ours), texts, Exception) == expected
    with pure():
        assert outcomes(Tokenizer.from_str(document(fields)), texts, InvalidValueError) == expected


@pytest.mark.kernel
@settings(max_examples=rounds(150))
@given(model_fields(), st.lists(words, min_size=3, max_size=6), st.floats(0.01, 2), st.integers(0, 2**64 - 1))
def test_a_seed_draws_the_same_split_on_both_paths(fields, texts, alpha, seed):
    native = outcomes(Tokenizer(Unigram(**fields, alpha=alpha)), texts, InvalidValueError, seed=seed)
    with pure():
        assert outcomes(Tokenizer(Unigram(**fields, alpha=alpha)), texts, InvalidValueError, seed=seed) == native


@pytest.mark.kernel
@settings(max_examples=rounds(150))
@given(
    model_fields(),
    st.lists(st.lists(words | st.just("b中"), max_size=8).map(" ".join), min_size=2, max_size=4),
    st.sampled_from([1, 1e3, 1e4, -1e4, 1e5, 1e200]),  # large scores make the sum start again
    st.booleans(),
)
def test_both_paths_carry_the_same_sum_in_single_precision(fields, texts, scale, plain):
    vocab = [(piece, score * scale) for piece, score in [*fields["vocab"], ("b中", -0.3), ("▁", -0.7)]]
    saved = document(fields | {"vocab": vocab, "single_precision": True}, pre_tokenizer=METASPACE)

    def results():
        tokenizer = Tokenizer.from_str(saved).with_tokens([AddedToken("b中", special=True)])
        try:
            batch = tokenizer.encode_batch(texts, split_special_tokens=plain)
        except InvalidValueError as error:
            return str(error)
        return [row.ids for row in batch], outcomes(tokenizer, texts, (), split_special_tokens=plain)

    native = results()
    with pure():
        assert results() == native


numbers = st.floats(-1e300, 1e300).map(repr) | st.from_regex(
    r"-?(0|[1-9][0-9]{0,23})(\.[0-9]{1,24})?([eE](-[0-9]{1,3}|\+?[0-9]{1,2}))?", fullmatch=True
)


@pytest.mark.kernel
@settings(max_examples=rounds(250))
@given(numbers)
def test_a_score_has_the_value_that_the_reference_reads_before_and_after_saving(number):
    def read_by_reference(text):
        return json.loads(tokenizers.Tokenizer.from_str(text).to_str())["model"]["vocab"][0][1]

    text = document({"vocab": [["a", "?"]]}).replace('"?"', number)
    ours = Tokenizer.from_str(text)
    assert ours.model.nbest("a", 1)[0][1] == read_by_reference(text) == read_by_reference(ours.to_str())
    assert json.loads(ours.to_str(), parse_int=float)["model"]["vocab"] == [["a", float(number)]]
    with pure():
        assert Tokenizer.from_str(text).model.nbest("a", 1)[0][1] == read_by_reference(text)


def all_splits(word):
    """By brute force, with their scores."""
    scores = dict(AB)
    for cuts in itertools.product(["", " "], repeat=len(word) - 1):
        split = "".join(map("".join, zip(word, [*cuts, ""], strict=True))).split()
        if all(piece in scores for piece in split):
            yield tuple(split), sum(scores[piece] for piece in split)


def texts_of(word, tokens):
    return tuple(word[start:end] for _, start, end in tokens)


@given(st.text("ab", min_size=1, max_size=9), st.integers(1, 30))
def test_nbest_lists_the_best_of_all_splits(word, n):
    model, every = Unigram(AB, 0), dict(all_splits(word))
    found = model.nbest(word, n)
    assert [score for _, score in found] == sorted(every.values(), reverse=True)[:n]
    assert len({texts_of(word, tokens) for tokens, score in found if every[texts_of(word, tokens)] == score}) == len(
        found
    )
    assert found[0][0] == model.tokenize(word)


@pytest.mark.parametrize("nbest_size", [None, 3])
def test_sampling_draws_each_split_as_often_as_its_score_says(nbest_size):
    splits = sorted(all_splits("abaa"), key=lambda entry: -entry[1])[:nbest_size]
    odds = {split: math.exp(0.7 * score) for split, score in splits}
    model, draws = Unigram(AB, 0, alpha=0.7, nbest_size=nbest_size), 6000
    seen = Counter(texts_of("abaa", model.sample("abaa", seed)) for seed in range(draws))
    expected = {split: value / sum(odds.values()) for split, value in odds.items()}
    assert {split: count / draws for split, count in seen.items()} == pytest.approx(expected, abs=0.02)


def test_sampling_survives_saving_and_the_reference_gives_the_best_split():
    tokenizer = Tokenizer(Unigram(AB, 0, alpha=0.1, nbest_size=4))
    loaded = Tokenizer.from_str(tokenizer.to_str())
    draws = [tuple(tokenizer.encode("ababa", seed=seed).ids) for seed in range(20)]
    assert [tuple(loaded.encode("ababa", seed=seed).ids) for seed in range(20)] == draws
    assert len(set(draws)) > 1
    assert reference(tokenizer).encode("ababa").tokens == ["ab", "ab", "a"]


@pytest.mark.kernel
@pytest.mark.parametrize("unit", ["a", "ab", "中", "aé😀b"])
def test_a_huge_word_gets_the_ids_of_the_reference(unit):
    tokenizer = Tokenizer(Unigram([*AB, ("aaa", -2.9033992290496826), ("é", -1.1)], 0))
    assert ids(tokenizer, unit * 50_000) == ids(reference(tokenizer), unit * 50_000)


@pytest.mark.kernel
def test_a_long_piece_that_nearly_matches_everywhere_is_no_burden():
    tokenizer = Tokenizer(Unigram([("a", -1.0), ("a" * 65_535 + "b", -1.0)]))
    assert ids(tokenizer, "a" * 300_000 + "b") == [0] * (300_000 - 65_535) + [1]


def test_a_run_of_unknown_characters_is_one_token_that_shows_its_text():
    encoding = Tokenizer(Unigram(AB, 0)).encode("axy<unk>zb")
    assert (encoding.ids, encoding.tokens) == ([1, 0, 2], ["a", "xy<unk>z", "b"])


def test_the_untrained_model_has_only_the_unknown_token():
    assert (
        json.loads(Tokenizer(Unigram()).to_str())["model"]
        == json.loads(tokenizers.Tokenizer(tokenizers.models.Unigram()).to_str())["model"]
    )


@pytest.mark.parametrize("model", [{"vocab": AB}, {"vocab": AB, "unk_id": 0}])
def test_a_file_without_a_type_is_known_by_its_keys(model):
    assert ids(Tokenizer.from_str(json.dumps({"version": "1.0", "model": model})), "abb") == [3, 2]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({}, r"model\.vocab is missing"),
        ({"vocab": {"a": 0}}, r"model\.vocab: Expected `array`"),
        ({"vocab": [["a", 0], ["b"]]}, r"model\.vocab\[1\]: Expected `array` of length 2"),
        ({"vocab": [["a", 0], [1, 0]]}, r"model\.vocab\[1\]\[0\]: Expected `str`"),
        ({"vocab": [["a", None]]}, r'model\.vocab\[0\] gives "a" the score null'),
        ({"vocab": [["a", 10**400]]}, "not a finite number"),
        ({"vocab": [["a" * 70_000, 0]]}, r"model\.vocab: .* the limit is 65536"),
        ({"vocab": [["a", 0]], "unk_id": 1}, "unk_id is 1, but none of the 1 pieces"),
        ({"vocab": [["a", 0]], "unk_id": -1}, "unk_id must be at least 0"),
        ({"vocab": [["a", 0]], "alpha": 1, "nbest_size": 10**9}, "nbest_size must be at most 1024"),
    ],
)
def test_a_faulty_file_is_refused_with_the_place_and_the_cause(model, message):
    with pytest.raises(FileError, match=message):
        Tokenizer.from_str(document(model))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocab": {"a": 0}}, "a list of .piece, score. pairs, not a dict"),
        ({"vocab": ["ab"]}, r"vocab\[0\] must be a pair"),
        ({"vocab": [("a", 0), ("b", math.nan)]}, r"vocab\[1\] must be a pair"),
        ({"vocab": [("\ud800", 0)]}, "lone surrogate"),
        ({"unk_id": "0"}, "unk_id must be"),
        ({"byte_fallback": 1}, "byte_fallback must be True or False"),
        ({"alpha": -1}, "alpha must be"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InvalidValueError, match=message):
        Unigram(**options)


def test_an_unknown_character_without_an_unknown_token_is_named():
    with pytest.raises(InvalidValueError, match=r'no piece for "z".*unk_id'):
        Tokenizer(Unigram(AB)).encode("abz")


def test_renumbering_keeps_scores_and_gives_new_entries_the_lowest():
    model = Unigram(AB[:4], 0).with_vocab({"<x>": 0, "ab": 1, "<unk>": 2, "b": 3, "a": 4})
    assert model.pieces == [("<x>", -2.0), ("ab", -2.0), ("<unk>", 0.0), ("b", -1.5), ("a", -1.0)]
    assert model.unk_id == 2


def test_a_repeated_piece_keeps_both_of_its_ids_when_a_token_is_stored():
    model = Unigram([("a", -1.0), ("b", -3.0), ("a", -2.0)])
    assert model.with_vocab({**model.vocab, "<x>": 3}).pieces == [("a", -1.0), ("b", -3.0), ("a", -2.0), ("<x>", -3.0)]
    assert 'repeats "a"' in next(model.problems())


def test_a_gap_in_the_ids_survives_a_file_unless_it_is_huge():
    tokenizer = Tokenizer(Unigram(AB, 0)).with_tokens([AddedToken("<x>", id=9)])
    assert ids(tokenizer, "ab<x>") == [3, 9]
    assert reference(tokenizer).encode("ab<x>?").ids == [3, 9, 0]
    assert Tokenizer.from_str(tokenizer.to_str()) == tokenizer
    with pytest.raises(InvalidValueError, match=r"cannot skip the 1999994 ids.*reuse_ids"):
        Tokenizer(Unigram(AB, 0)).with_tokens([AddedToken("<x>", id=2_000_000)]).to_str()


def test_a_renamed_unknown_token_stays_the_unknown_token():
    assert Unigram(AB, 0).renamed({"<unk>": "[UNK]"}).unk_token == "[UNK]"


def test_byte_tokens_count_as_reachable_and_missing_ones_as_a_problem():
    model = Unigram([*AB, *((token, -99.0) for token in BYTES[:255])], 0, byte_fallback=True)
    assert model.spell("<0x01>") == [len(AB) + 1]
    assert list(model.problems()) == ['byte_fallback is on, but the vocabulary lacks "<0xFF>"']


def test_copies_of_a_used_model_equal_it():
    model = Unigram(AB, 0, alpha=0.5)
    model.kernel(), model.tokenize("ab")
    for twin in pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert (twin, hash(twin), twin.tokenize("abz")) == (model, hash(model), [(3, 0, 2), (0, 2, 3)])
    assert model != Unigram([*AB[:-1], ("aba", -3.5)], 0, alpha=0.5)


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize("name", ["t5", "xlmr"])
def test_real_models_give_the_ids_of_the_reference_and_save_their_scores_unchanged(name):
    ours, texts = shared_tokenizer(name), [text[:2000] for text in corpus("multilingual")[::25]]
    assert [row.ids for row in ours.encode_batch(texts)] == [row.ids for row in reference(name).encode_batch(texts)]
    assert (
        json.loads(ours.to_str())["model"]["vocab"] == json.loads(tokenizer_path(name).read_bytes())["model"]["vocab"]
    )
