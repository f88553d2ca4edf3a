"""Surgery on real tokenizers, judged by the reference."""

import random
import string

import pytest
import regex

import lexigraft
from bpe_support import BPE_TOKENIZERS
from support import corpus, reference, shared_tokenizer

pytestmark = pytest.mark.shared


def seen(name):
    return [text for at, text in enumerate(corpus(name)) if at % 10]


def unseen(name):
    return corpus(name)[::10]


def rows(tokenizer, texts):
    return [encoding.ids for encoding in tokenizer.encode_batch(texts, add_special_tokens=False)]


def bytes_per_token(tokenizer, texts):
    return len("".join(texts).encode()) / len(tokenizer.encode_batch(texts, add_special_tokens=False).flat_ids)


def spells_itself(model, token):
    return [part.value for part in model.tokenize(token)] == [token]


@pytest.mark.slow
@pytest.mark.parametrize("name", BPE_TOKENIZERS)
def test_every_tokenizer_extends_on_estonian(name):
    old = shared_tokenizer(name)
    new = lexigraft.extend(
        old, [*seen("estonian"), *[t.content for t in old.added_tokens.values()] * 50], new_tokens=2000
    )
    theirs, before, after = reference(new), old.get_vocab(), new.get_vocab()
    assert before.items() <= after.items()
    assert theirs.get_vocab() == after
    learned = after.keys() - before.keys()
    assert len(learned) == len(set(after.values())) - len(before) == 2000
    assert all(spells_itself(theirs.model, token) for token in learned)
    assert not [token for token in learned if regex.search(r"<\||\|>|endoftext|<0x|</?s>|<unk|\[(CLS|SEP)", token)]

    texts = unseen("estonian")
    assert rows(new, texts) == rows(theirs, texts)
    assert bytes_per_token(new, texts) > 1.2 * bytes_per_token(old, texts)
    texts = corpus("estonian")
    assert new.decode_batch(rows(new, texts)) == old.decode_batch(rows(old, texts))


@pytest.mark.parametrize(("name", "peer"), [("gpt2", 4.970), ("qwen", 5.237)])
def test_extension_compresses_as_well_as_bpe_continue(name, peer):
    new = lexigraft.extend(shared_tokenizer(name), seen("estonian"), new_tokens=8000)
    assert new.get_vocab_size() == shared_tokenizer(name).get_vocab_size() + 8000
    assert bytes_per_token(new, unseen("estonian")) >= 0.998 * peer


def test_mistral_keeps_its_habits_and_gains_missing_characters():
    old, texts = shared_tokenizer("mistral"), corpus("multilingual")[::20]
    new = lexigraft.extend(old, texts, new_tokens=4000)
    learned = new.get_vocab().keys() - old.get_vocab().keys()
    assert any(len(token) == 1 for token in learned)
    scripts = ["Latin", "Cyrillic", "Greek", "Arabic", "Hangul", r"Han}\p{Hiragana}\p{Katakana"]
    for token in (token for token in learned if len(token) > 1):
        assert len(token) <= 16
        assert regex.fullmatch(r"▁+|▁?[^▁\d\n]+", token)
        assert sum(bool(regex.search(rf"[\p{{{script}}}]", token)) for script in scripts) <= 1
        assert not (regex.search(r"\p{L}", token) and regex.search(r"\p{P}", token))
    assert new.decode_batch(rows(new, texts)) == texts


@pytest.mark.parametrize("name", ["gpt2", "mistral"])
def test_text_that_must_not_change_does_not(name):
    old, english = shared_tokenizer(name), corpus("english")[::50]
    new = lexigraft.extend(old, seen("estonian"), new_tokens=1000, keep=english)
    assert rows(new, english) == rows(old, english)
    assert bytes_per_token(new, unseen("estonian")) > 1.2 * bytes_per_token(old, unseen("estonian"))


@pytest.mark.slow
def test_pruning_qwen_costs_little_and_strands_no_token():
    old = shared_tokenizer("qwen")
    new = lexigraft.prune(old, seen("estonian") + seen("english"), remove=32_000)
    assert new.get_vocab_size() == old.get_vocab_size() - 32_000
    for name in ("estonian", "english"):
        assert bytes_per_token(new, unseen(name)) > 0.995 * bytes_per_token(old, unseen(name))
    before, after = reference("qwen").model, reference(new).model
    assert not [token for token in new.model.vocab if not spells_itself(after, token) and spells_itself(before, token)]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "count"), [("gpt2", 20_000), ("mistral", 500), ("cl100k", 500)])
def test_folded_words_are_one_token_here_and_in_the_reference(name, count):
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase + "õšŋ", k=rng.randint(4, 12))) for _ in range(count)]
    new = lexigraft.fold(shared_tokenizer(name), words)
    texts = [*words, " ".join(words)]
    ids = rows(new, texts)
    assert [len(row) for row in ids] == [1] * count + [count]
    assert ids == rows(reference(new), texts)


@pytest.mark.parametrize("name", ["gpt2", "o200k", "mistral"])
def test_a_huge_word_of_random_letters_gives_the_ids_of_the_reference(name):
    texts = ["".join(random.Random(0).choices("etaoinsr", k=100_000))]
    assert rows(shared_tokenizer(name), texts) == rows(reference(name), texts)
