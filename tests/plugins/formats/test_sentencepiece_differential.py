"""Small models over SentencePiece's options give its ids when loaded, changed, saved and exported."""

import io
import pickle
import random

import pytest
import sentencepiece
from sentencepiece import sentencepiece_model_pb2

import lexigraft
from effort import rounds
from lexigraft import AddedToken, Tokenizer
from support import pure, reference

ROUNDS = rounds(40)
SYLLABLES = [
    "the",
    "an",
    "ing",
    "so",
    "un",
    "set",
    "ra",
    "in",
    "a",
    "b",
    "é",
    "中",
    "文",
    "12",
    "-",
    ".",
    "<",
    "/c",
    "l>",
]
FOREIGN = ["kü", "la", "õu", "nä", "mm", "ja", "ke", "ta", "an"]
SYMBOLS = ["\n", "\n\n", "\t", "\r\n", "▁▁", "▁▁▁▁", "<a|b>", "(c)", "ab", "abs", "bse", "ﬁ", "<Ｘ>", "1", "▁so", "Q"]
ODD = [
    *SYMBOLS,
    " ",
    " ",
    "  ",
    "    ",
    "▁",
    "\r",
    "\x85",
    "\xa0",
    "\u3000",
    "😀",
    "Ж",
    "²",
    "THE",
    "ß",
    "\ufdd0\ue001",
]
RULES = {"qu": "kw", "--": "—", "q": "k", "\t": " ", "ß": "ss", "\r": "", "Ж": "zh z"}


def words(rng, syllables):
    return ["".join(rng.choices(syllables, k=rng.randint(1, 3))) for _ in range(120)]


def lines(rng, syllables):
    known = words(rng, syllables)
    return [rng.choice([" ", " ", "  "]).join(rng.choices(known, k=12)) for _ in range(150)]


def probes(rng):
    """Long texts, and short ones that put each oddity at an edge."""
    parts = [
        *(f" {word}" for word in words(rng, SYLLABLES + FOREIGN)),
        *ODD * 2,
        "qu",
        "q",
        "--",
        "<ctl>",
        "</s>",
        "<0x41>",
    ]
    return ["".join(rng.choices(parts, k=size)) for size in [1, 2, 3, 4] * 30 + [300, 300, 3000]]


def random_model(rng, folder):
    options = {
        "model_type": rng.choice(["bpe", "bpe", "bpe", "unigram", "unigram", "unigram", "char"]),
        "user_defined_symbols": rng.sample(SYMBOLS, rng.choice([0, 1, 3, 6])),
        "control_symbols": rng.choice([[], ["<ctl>"]]),
        "treat_whitespace_as_suffix": rng.random() < 0.15,
        "pad_id": rng.choice([-1, 3]),
        **{
            flag: rng.random() < 0.7 for flag in ("add_dummy_prefix", "remove_extra_whitespaces", "split_by_whitespace")
        },
        **{flag: rng.random() < 0.4 for flag in ("byte_fallback", "split_digits", "allow_whitespace_only_pieces")},
    }
    if (rule := rng.choice(["identity", "identity", "nmt_nfkc", "nmt_nfkc", "nfkc", "nmt_nfkc_cf", "own"])) == "own":
        rows = ("\t".join(" ".join(f"{ord(char):X}" for char in side) for side in row) for row in RULES.items())
        (folder / "rules.tsv").write_text("".join(f"{row}\n" for row in rows))
        options["normalization_rule_tsv"] = str(folder / "rules.tsv")
    else:
        options["normalization_rule_name"] = rule
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines(rng, SYLLABLES)),
        model_writer=model,
        vocab_size=90 + 256 * options["byte_fallback"],
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=3,
        **options,
    )
    proto = sentencepiece_model_pb2.ModelProto.FromString(model.getvalue())
    if options["model_type"] == "bpe" and (step := rng.choice([0, 0, 3, 1000])):  # makes equal scores
        for piece in proto.pieces:
            piece.score //= step
    if options["model_type"] == "unigram":
        step, scale = rng.choice([0, 0.7, 2.1]), rng.choice([1, 1, 300])  # large sums start again from zero
        for piece in proto.pieces:
            piece.score = (piece.score // step * step if step else piece.score) * scale
    (folder / "sp.model").write_bytes(proto.SerializeToString())
    return folder / "sp.model"


def changes(tokenizer, rng):
    foreign = lines(rng, FOREIGN)
    yield tokenizer
    yield lexigraft.extend(tokenizer, foreign, new_tokens=15)
    yield lexigraft.fold(tokenizer, ["külake", "tamm"])
    yield tokenizer.with_tokens([AddedToken("<new>", special=True)], place="front")
    if len(getattr(tokenizer.model, "merges", range(99))) > 20:
        yield lexigraft.prune(tokenizer, lines(rng, SYLLABLES), remove=5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*no merge builds")  # making scores equal can leave a piece unreachable
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_random_model_keeps_sentencepieces_ids(tmp_path, assert_sentencepiece_ids, seed):
    rng = random.Random(seed)
    source, texts = random_model(rng, tmp_path), probes(rng)
    loaded = lexigraft.load(source)
    assert_sentencepiece_ids(loaded, source, texts)

    saved = loaded.to_str()
    ids = [encoding.ids for encoding in loaded.encode_batch(texts)]
    assert [encoding.ids for encoding in Tokenizer.from_str(saved).encode_batch(texts)] == ids
    with pure():
        assert [encoding.ids for encoding in pickle.loads(pickle.dumps(loaded)).encode_batch(texts)] == ids
    if "tied_merges" not in saved:
        portable = lexigraft.load(source, single_precision=False).encode_batch(texts)
        assert [row.ids for row in reference(loaded).encode_batch(texts)] == [row.ids for row in portable]

    for changed in changes(loaded, rng):
        lexigraft.export(changed, tmp_path / "out.model")
        assert_sentencepiece_ids(changed, tmp_path / "out.model", texts)
