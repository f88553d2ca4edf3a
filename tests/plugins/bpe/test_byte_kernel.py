"""The kernel that takes words as bytes, makes their first merges at once, and seeds the word cache."""

import random

import pytest

from bpe_support import pure_and_native
from effort import rounds
from lexigraft import AddedToken, Tokenizer
from lexigraft_bpe import BPE
from lexigraft_text.normalizers.byte_level import ALPHABET, to_bytes
from lexigraft_text.pre_tokenizers import ByteLevel, Digits, Sequence

pytestmark = pytest.mark.kernel

# Characters of one to four bytes, some of which share bytes.
CHARACTERS = ["abc", "ab -1\n", "абя ", "中丁乭，", "a中é😀 ", "ก่าa", "\0aÿ\uffff"]


def spelt(text):
    return text.encode().decode("latin-1").translate(ALPHABET)


def random_model(rng, chars):
    """Merges of neighbours in random words, so that many cross the middle of a character."""
    tokens = [char for char in ALPHABET if rng.random() < 0.9 or char in spelt(chars)]
    words = [list(spelt("".join(rng.choices(chars, k=rng.randint(1, 6))).rstrip(" "))) for _ in range(60)]
    merges = []
    for _ in range(rng.choice([3, 20, 100, 400])):
        word = rng.choice(words)
        if len(word) > 1 and word[(at := rng.randrange(len(word) - 1)) + 1][0] != "Ġ":
            merges.append((word[at], word[at + 1]))
            word[at : at + 2] = [word[at] + word[at + 1]]
            tokens.append(word[at])
    if rng.random() < 0.4:  # every split of each token, as in a file that was converted from tiktoken's
        known = dict.fromkeys(tokens)
        splits = ((token[:at], token[at:]) for token in known for at in range(1, len(token)))
        merges = [split for split in splits if all(part in known for part in split)]
    if rng.random() < 0.3:
        rng.shuffle(merges)
    unbuilt = [spelt("".join(rng.choices(chars, k=rng.choice([2, 3, 9])))) for _ in range(5)]
    tokens = list(dict.fromkeys([*tokens, *unbuilt, "<unk>", "a▁", "aÿ", "aþ"]))
    rng.shuffle(tokens)
    first = rng.choice([0] * 12 + [5000, 2**21 - 300])
    vocab = {token: first + at for at, token in enumerate(tokens)}
    return BPE(vocab, merges, unk_token=rng.choice([None, "<unk>"]), ignore_merges=rng.random() < 0.4)


def random_texts(rng, model, chars):
    tokens = [data.decode(errors="ignore") for token in model.vocab if (data := to_bytes(token)) and len(data) > 1]
    pieces = [*chars * 8, *rng.choices(tokens, k=8), *rng.choice(["", "", "z\x04þ"])]
    lengths = [*rng.choices([0, 1, 2, 3, 5, 9, 20], k=60), 70, rng.choice([70, 300, 300, 5000])]
    return [*tokens, *("".join(rng.choices(pieces, k=length)) for length in lengths)]


@pytest.mark.parametrize("start", range(4))
def test_random_byte_level_models_give_pythons_ids(start):
    for seed in range(start, rounds(240), 4):
        rng = random.Random(seed)
        chars = rng.choice(CHARACTERS)
        model = random_model(rng, chars)
        texts, plain = random_texts(rng, model, chars), rng.random() < 0.5
        level = ByteLevel(add_prefix_space=False, use_regex=rng.random() < 0.7)
        pre_tokenizer = Sequence([level, Digits()]) if rng.random() < 0.1 else level
        # The model can make this token, which plain text must not give.
        special = rng.choices(
            [token for token in model.vocab if len(token) > 1 and token.isascii() and token.isalpha()] or ["<s>"],
            k=rng.randint(0, 1),
        )

        def encode(model=model, pre_tokenizer=pre_tokenizer, special=special, texts=texts, plain=plain):
            tok = Tokenizer(model, pre_tokenizer=pre_tokenizer).with_tokens(
                [AddedToken(t, special=True) for t in special]
            )
            lines = [tok.encode(text, split_special_tokens=plain).ids for text in texts[::3]]
            return lines, [row.ids for row in tok.encode_batch(texts, split_special_tokens=plain)]

        python, native = pure_and_native(encode)
        assert native == python, seed


def test_a_usual_model_has_the_kernel_and_seeds_only_the_words_that_it_builds():
    vocab = {token: at for at, token in enumerate(["a", "b", "c", "ab", "bc", "abc", "Ã"])}
    merges = [("a", "b"), ("b", "c"), ("a", "bc")]  # "abc" comes out as "ab" and "c"
    if not (made := BPE(vocab, merges).byte_kernel(ALPHABET)):
        assert not BPE(vocab, merges).kernel()
        pytest.skip("needs the native path")
    assert memoryview(made[3]).cast("i").tolist() == [0, 1, 2, 3, 4, -1, -1]
    for ignore_merges, expected in [(False, [3, 2]), (True, [5])]:
        tok = Tokenizer(BPE(vocab, merges, ignore_merges=ignore_merges), pre_tokenizer=ByteLevel(False))
        assert tok.encode("abc").ids == tok.encode_batch(["abc"])[0].ids == expected
