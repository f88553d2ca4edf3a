"""Small tokenizers, trained on text that is made up here."""

import random

import pytest

import lexigraft
from lexigraft import Tokenizer
from lexigraft_bpe import BpeTrainer
from lexigraft_wordpiece import WordPieceTrainer
from support import CORPORA, corpus


def made_up(syllables, seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices(syllables, k=rng.randint(1, 3))) for _ in range(300)]
    return [" ".join(rng.choices(words, k=12)).capitalize() + rng.choice([".", ", 12!", "?"]) for _ in range(300)]


@pytest.fixture(scope="session")
def texts():
    return made_up(["the", "an", "ing", "so", "un", "set", "ra", "in", "bow", "er"], 0)


@pytest.fixture(scope="session")
def foreign_texts():
    return made_up(["kü", "la", "õu", "nä", "mm", "ja", "ke", "el", "ta"], 1)


@pytest.fixture(scope="session")
def probes(texts, foreign_texts):
    return [*texts[:20], *foreign_texts[:20], "", " a", "a  b ", "x\n\ty\r\n", "It's 12345 😀 中文", "aaaaaaa....."]


@pytest.fixture(scope="session")
def documents():
    """A sample of each shared corpus."""
    return [text[:2000] for name in CORPORA for text in corpus(name)[:: len(corpus(name)) // 12]]


@pytest.fixture(scope="session")
def small_gpt2(texts):
    return lexigraft.train(Tokenizer.preset("gpt2"), texts, BpeTrainer(vocab_size=330, show_progress=False))


@pytest.fixture(scope="session")
def small_bert(texts):
    return lexigraft.train(Tokenizer.preset("bert"), texts, WordPieceTrainer(vocab_size=120, show_progress=False))


@pytest.fixture(scope="session")
def plain_ids():
    return lambda tokenizer, texts: [e.ids for e in tokenizer.encode_batch(texts, add_special_tokens=False)]


@pytest.fixture(scope="session")
def assert_sentencepiece_ids():
    """Check that a tokenizer gives exactly the ids that SentencePiece gives with a .model file."""
    import sentencepiece

    def check(ours, path, texts):
        theirs = sentencepiece.SentencePieceProcessor(model_file=str(path))
        encodings = zip(texts, ours.encode_batch(texts, None, False, True), strict=True)
        assert [text[:200] for text, encoding in encodings if theirs.encode(text, num_threads=1) != encoding.ids] == []

    return check
