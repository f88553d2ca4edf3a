"""Unigram models and text for the tests."""

import inspect
import json
import random
from collections import Counter
from functools import cache

from hypothesis import strategies as st

from lexigraft import Tokenizer, WordCounts

BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
LETTERS = "aab▁é中😀\0"

pieces = st.text(LETTERS, max_size=4) | st.sampled_from(["<unk>", "xy", "<0x61>"])
# Few distinct values make ties; many digits make the ones that only rounding settles.
scores = (
    st.sampled_from([0.0, -0.0, -1.0, -2.0, -3.0, 1.0, -0.1, -0.2]) | st.floats(-30, 1) | st.floats(-20, 0, width=32)
)
words = st.lists(st.sampled_from([*LETTERS, "aaa", "x", "y", "<unk>", "<0x61>"]), min_size=1, max_size=14).map("".join)
word_counts = st.dictionaries(st.text(LETTERS + "1.", min_size=1, max_size=12), st.integers(1, 9), max_size=14)


@st.composite
def model_fields(draw):
    vocab = draw(st.lists(st.tuples(pieces, scores), min_size=1, max_size=14))
    unk_id = draw(st.sampled_from([*range(len(vocab)), None]))
    vocab += [(token, -5.0) for token in BYTES[: draw(st.sampled_from([0, 0xE0, 256]))]]
    return {"vocab": vocab, "unk_id": unk_id, "byte_fallback": draw(st.booleans())}


def document(model, **stages):
    return json.dumps({"version": "1.0", "added_tokens": [], "model": {"type": "Unigram", **model}, **stages})


def spaced(vocab=(("<unk>", 0.0),), **options):
    """A tokenizer in the manner of SentencePiece, untrained by default."""
    decoder = {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, METASPACE]}
    return Tokenizer.from_str(
        document({"vocab": vocab, "unk_id": 0, **options}, pre_tokenizer=METASPACE, decoder=decoder)
    )


def ids(tokenizer, text):
    return tokenizer.encode(text, add_special_tokens=False).ids


def token_count(tokenizer, texts):
    return len(tokenizer.encode_batch(texts, add_special_tokens=False).flat_ids)


def counts_of(texts):
    return WordCounts(Counter("▁" + word for text in texts for word in text.split()))


@cache
def lines_of(*modules):
    """Real text that is on every machine."""
    return [
        " ".join(line.split()) for module in modules for line in inspect.getsource(module).splitlines() if line.strip()
    ]


def invented_language(seed, sentences):
    """Stems with endings, the stems in Zipf's distribution. The seed draws the sentences, not the language."""
    grammar, draw = random.Random(0), random.Random(seed)
    syllables = [consonant + vowel for consonant in "klmnprstv" for vowel in "aeiõu"]
    stems = ["".join(grammar.choices(syllables, k=grammar.randint(2, 3))) for _ in range(150)]
    endings = ["", "d", "ga", "sse", "lt", "tele"]
    weights = [1 / rank for rank in range(1, len(stems) + 1)]
    return [
        " ".join(stem + draw.choice(endings) for stem in draw.choices(stems, weights, k=8)) for _ in range(sentences)
    ]
