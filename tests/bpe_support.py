"""Random BPE models with every oddity that a file can have, for the BPE tests and their fuzzer."""

import json
import random

import pytest
from hypothesis import strategies as st

from support import pure

BPE_TOKENIZERS = ["gpt2", "roberta", "whisper", "smollm2", "modernbert", "cl100k", "o200k", "qwen", "mistral"]

both_paths = pytest.mark.usefixtures("both_paths")


def numbered(*tokens):
    return {token: at for at, token in enumerate(tokens)}


def tokenizer_file(model, **stages):
    return json.dumps({"version": "1.0", "added_tokens": [], "model": model, **stages})


def pure_and_native(run):
    with pure():
        python = run()
    return python, run()


def random_model(rng, *, dropout=False, shared_ids=False):
    """The JSON object of a model, and the characters that its words may have."""
    # The second set is how a byte-level step writes a space, two lead bytes and some bytes that follow those.
    chars = rng.sample(rng.choice(["abcd▁▁ \n1,é中😀#", "ĠÐä¸ĢŃa"]), rng.randint(1, 6))
    prefix, suffix = rng.choice([None, None, None, "", "##", "é"]), rng.choice([None, None, None, "", "</w>"])
    before, after = prefix or "", suffix or ""
    forms = [form for char in chars for form in (char, before + char, char + after, before + char + after)]
    tokens = [form for form in dict.fromkeys(forms) if rng.random() < 0.95]
    unk_token = rng.choice([None, "<unk>", "<unk>", before])
    byte_fallback = rng.random() < 0.3
    share = rng.choice([0.7, 1])
    stand_ins = [f"<0x{byte:02X}>" for byte in range(256) if byte_fallback and rng.random() < share]
    stand_ins += [] if unk_token is None else [unk_token]
    if rng.random() < 0.2:
        tokens += [token for token in stand_ins if token in (unk_token, "<0x7A>", "<0xC3>", "<0xBC>")]

    merges = []
    for _ in range(rng.choice([0, 3, 10, 40, 120]) if tokens else 0):
        left, right = (rng.choice(tokens[: rng.randint(1, len(tokens))]) for _ in range(2))
        if right.startswith(before) and len(made := left + right[len(before) :]) < 24:
            merges.append([left, right])
            tokens.append(made)
    if rng.random() < 0.5:
        rng.shuffle(merges)
    tokens = list(dict.fromkeys([*tokens, *stand_ins, "".join(rng.choices(chars, k=3))]))
    rng.shuffle(tokens)
    spread = rng.choice([1, 1, 3])
    vocab = {token: at * spread for at, token in enumerate(tokens)}
    if shared_ids and rng.random() < 0.2:
        vocab |= {rng.choice(tokens): rng.choice(list(vocab.values())) for _ in range(3)}
    if rng.random() < 0.5 and not any(" " in token for token in tokens):
        merges = [" ".join(merge) for merge in merges]
    model = {
        "type": "BPE",
        "vocab": vocab,
        "merges": merges,
        "dropout": rng.choice([None, None, None, 0.0, 0.3, 1.0]) if dropout else None,
        "unk_token": unk_token,
        "continuing_subword_prefix": prefix,
        "end_of_word_suffix": suffix,
        "fuse_unk": rng.random() < 0.5,
        "byte_fallback": byte_fallback,
        "ignore_merges": rng.random() < 0.2,
    }
    return model, chars


def random_words(rng, model, chars):
    """Words of the lengths at which the kernel changes its method."""
    pieces = [*chars * 4, *rng.sample("zü", rng.randint(0, 2)), *rng.choices(list(model["vocab"]), k=4)]
    lengths = (1, 2, 3, 5, 8, 14, 30, 60, rng.choice([90, 90, 90, 600]))
    return ["".join(rng.choices(pieces, k=length)) for length in lengths]


seeded = st.integers(0, 2**32).map(random.Random)


@st.composite
def model_and_words(draw, **oddities):
    rng = draw(seeded)
    model, chars = random_model(rng, **oddities)
    return model, random_words(rng, model, chars)


def random_counts(rng, chars, most=30):
    counts = [1, 1, 2, 3, 50, 2**31, 2**40]
    return {
        "".join(rng.choices(chars, k=rng.choice([1, 2, 4, 7, 12, 40]))): rng.choice(counts[: rng.randint(1, 7)])
        for _ in range(rng.randint(1, most))
    }
