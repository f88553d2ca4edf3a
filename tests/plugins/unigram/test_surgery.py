import argparse
import json
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lexigraft
from effort import rounds
from lexigraft import InvalidValueError, LexigraftWarning, WordCounts
from lexigraft.plugin import Extension, Folding, Pruning
from lexigraft_unigram import Unigram, UnigramTrainer
from support import corpus, pure, reference, shared_tokenizer
from unigram_support import ids, invented_language, lines_of, model_fields, spaced, token_count, word_counts, words

ENGLISH = lines_of(argparse)
NEW, UNSEEN = invented_language(1, 600), invented_language(2, 100)


@cache
def base(**options):
    trainer = UnigramTrainer(vocab_size=900, special_tokens=["<unk>"], **options)
    return lexigraft.train(spaced().with_tokens(["<end>"]), ENGLISH, trainer)


def rows(tokenizer, texts):
    return [row.ids for row in tokenizer.encode_batch(texts, add_special_tokens=False)]


def added_by(after, before):
    return after.get_vocab().keys() - before.get_vocab().keys()


def saved_pieces(tokenizer):
    return json.loads(tokenizer.to_str())["model"]["vocab"]


def check_extension(before, seen, unseen, count):
    after = lexigraft.extend(before, seen, new_tokens=count)
    old, vocab = saved_pieces(before), after.get_vocab()
    assert before.get_vocab().items() <= vocab.items()
    assert saved_pieces(after)[: len(old)] == old
    new = added_by(after, before)
    assert len(new) == count
    theirs = reference(after)
    assert all([token.id for token in theirs.model.tokenize(piece)] == [vocab[piece]] for piece in new)
    assert not [piece for piece in new for token in before.added_tokens.values() if token.content in piece]
    assert token_count(after, unseen) < 0.8 * token_count(before, unseen)
    texts = [*unseen, *seen[:50]]
    assert rows(after, texts) == rows(theirs, texts)
    for text, was, now in zip(texts, rows(before, texts), rows(after, texts), strict=True):
        assert before.decode(was) != text or after.decode(now) == text
    return after


@pytest.mark.parametrize("byte_fallback", [False, True])
def test_extension_adds_reachable_pieces_and_missing_characters_and_changes_no_old_one(byte_fallback):
    before = base(byte_fallback=byte_fallback)
    assert "õ" in added_by(check_extension(before, [*NEW, "<end><unk>" * 99], UNSEEN, 100), before)


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize("name", ["t5", "xlmr"])
def test_real_models_extend_on_estonian(name):
    texts = [" ".join(text.split()) for text in corpus("estonian")]
    before = shared_tokenizer(name)
    after = check_extension(before, [text for at, text in enumerate(texts) if at % 10], texts[::10], 2000)
    assert all(len(piece) <= 16 and "▁" not in piece[1:] for piece in added_by(after, before))
    assert after.decode(ids(after, "Tõnu sööb šokolaadi")) == "Tõnu sööb šokolaadi"


def test_new_pieces_do_not_displace_an_old_one():
    before = spaced([("<unk>", 0.0), *((char, -9.0) for char in "▁abcd"), ("▁abcd", -20.0)])
    after = lexigraft.extend(before, {"▁ab": 50, "cd": 50}, new_tokens=2)
    assert after.encode("ab cd abcd").tokens == ["▁ab", "▁", "cd", "▁abcd"]


def test_a_rare_missing_character_waits_for_room():
    assert "ж" not in lexigraft.extend(base(), [*NEW, "ж"], new_tokens=20, min_frequency=1).get_vocab()
    with pytest.warns(LexigraftWarning, match="only"):
        assert "ж" in lexigraft.extend(base(), ["kala ж"], new_tokens=50, min_frequency=1).get_vocab()


def test_a_character_that_only_longer_pieces_spell_is_added_first():
    before = spaced([("<unk>", 0.0), *((char, -9.0) for char in "▁abcd"), ("dx", -9.0)])
    after = lexigraft.extend(before, ["abcd"] * 999 + ["abcdx"], new_tokens=2, min_frequency=1)
    assert after.decode(ids(after, "abcdx")) == "abcdx"


def test_extension_follows_the_habits_of_the_model_and_the_options():
    before, texts = base(split_digits=True, max_piece_length=7), [*NEW, *["2026 2026"] * 500]
    new = added_by(lexigraft.extend(before, texts, new_tokens=100), before)
    assert max(map(len, new)) == 7
    assert not any(char.isdigit() for piece in new if len(piece) > 1 for char in piece)
    assert max(map(len, added_by(lexigraft.extend(before, texts, new_tokens=50, max_token_length=4), before))) == 4
    often = lexigraft.extend(before, ["kalamaja"] * 3 + ["tuvipesa"] * 2 + ["x"], new_tokens=1, min_frequency=3)
    assert not set("tuvipes") & set("".join(added_by(often, before)))


def test_text_to_keep_encodes_as_before():
    texts, keep = [*NEW, *ENGLISH], [*ENGLISH, NEW[0].replace("õ", ""), "ж"]
    assert rows(lexigraft.extend(base(), texts, new_tokens=100), keep) != rows(base(), keep)
    after = lexigraft.extend(base(), [*texts, "ж " * 500], new_tokens=100, keep=keep)
    assert rows(after, keep) == rows(base(), keep)
    assert len(added_by(after, base())) == 100
    assert token_count(after, UNSEEN) < 0.7 * token_count(base(), UNSEEN)


@pytest.mark.kernel
@settings(max_examples=rounds(200))
@given(model_fields(), word_counts, word_counts, st.integers(1, 12))
def test_both_paths_extend_any_model_alike_and_keep_their_word(fields, counts, keep, count):
    model = Unigram(**fields | {"unk_id": fields["unk_id"] or 0})
    job = Extension(ids=range(model.vocab.id_limit, model.vocab.id_limit + count), keep=WordCounts(keep))
    extended = model.extend(WordCounts(counts), job)
    with pure():
        assert model.extend(WordCounts(counts), job) == extended
    assert extended.pieces[: len(model.pieces)] == model.pieces
    assert all(extended.spell(piece) == [extended.vocab[piece]] for piece in extended.vocab.keys() - model.vocab.keys())
    assert [extended.tokenize(word) for word in keep] == [model.tokenize(word) for word in keep]


@pytest.mark.kernel
@given(model_fields(), word_counts, st.data())
def test_both_paths_prune_any_model_alike(fields, counts, data):
    model = Unigram(**fields)
    spare = {piece for piece in model.vocab if len(piece) > 1 and not piece.startswith("<0x")} - {model.unk_token}
    job = Pruning(remove=data.draw(st.integers(0, len(spare))))
    pruned = model.prune(WordCounts(counts), job)
    with pure():
        assert model.prune(WordCounts(counts), job) == pruned
    gone = model.vocab.keys() - pruned.vocab.keys()
    assert (len(gone), gone - spare, pruned.unk_token) == (job.remove, set(), model.unk_token)


@given(model_fields(), st.lists(words, max_size=6))
def test_any_new_word_folds_into_one_token(fields, some):
    model = Unigram(**fields)
    new = [word for word in some if word not in model.vocab]
    folded = model.fold(new, Folding(first_id=model.vocab.id_limit))
    assert all(
        [tokens for tokens, _ in folded.nbest(word, 1)] == [[(folded.vocab[word], 0, len(word))]] for word in new
    )


def test_folded_words_are_one_token_here_and_in_the_reference():
    some = ["renew", "renewal", "kõrgushüpe", "ж", "the"]
    after = lexigraft.fold(base(), some)
    assert (
        after.encode(" ".join(some)).tokens == reference(after).encode(" ".join(some)).tokens == ["▁" + w for w in some]
    )
    assert base().get_vocab().items() <= after.get_vocab().items()


def test_a_folded_word_takes_no_character_from_its_neighbours():
    before = spaced([("<unk>", 0.0), *((char, -5.0) for char in "▁abc"), ("bc", -9.9)])
    assert lexigraft.fold(before, ["ab"]).encode("ab abc").tokens == ["▁ab", "▁", "a", "bc"]


def test_a_word_that_is_a_beaten_piece_is_named():
    with pytest.raises(InvalidValueError, match=r'cannot fold "▁a".*added token'):
        lexigraft.fold(spaced([("<unk>", 0.0), ("▁", -1.0), ("a", -1.0), ("▁a", -9.0)]), ["a"])


def test_pruning_takes_unused_pieces_by_score_and_then_those_that_save_least():
    pieces = [
        ("<unk>", 0.0),
        *((char, -9.0) for char in "▁abc"),
        ("cc", -1.0),
        ("bb", -2.0),
        ("▁a", -3.0),
        ("▁abc", -8.0),
    ]
    before, texts = spaced(pieces), ["a a a abc abc"]
    gone = [added_by(before, lexigraft.prune(before, texts, remove=count)) for count in (1, 2, 3)]
    assert gone == [{"bb"}, {"bb", "cc"}, {"bb", "cc", "▁a"}]
    with pytest.raises(InvalidValueError, match="at most 4"):
        lexigraft.prune(before, texts, remove=5)


def test_pruning_and_then_extending_can_leave_every_kept_id_in_place():
    before = base(byte_fallback=True)
    pruned = lexigraft.prune(before, NEW, remove=200, keep_ids=True)
    assert rows(pruned, NEW) == rows(before, NEW)
    after = lexigraft.extend(pruned, NEW, new_tokens=200, reuse_ids=True)
    assert pruned.get_vocab().items() <= after.get_vocab().items()
    assert sorted(after.get_vocab().values()) == list(range(900))
    assert rows(reference(after), [*UNSEEN, "ж<end>"]) == rows(after, [*UNSEEN, "ж<end>"])


@pytest.mark.shared
@pytest.mark.slow
def test_most_of_a_multilingual_model_is_spare_for_one_language():
    texts, before = corpus("estonian"), shared_tokenizer("xlmr")
    after = lexigraft.prune(before, [text for at, text in enumerate(texts) if at % 10], remove=150_000)
    assert after.get_vocab_size() == before.get_vocab_size() - 150_000
    assert token_count(after, texts[::10]) < 1.005 * token_count(before, texts[::10])
    assert rows(reference(after), texts[::10]) == rows(after, texts[::10])
