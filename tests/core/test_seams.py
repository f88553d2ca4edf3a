"""Dividing a long text at seams changes no id, offset, word or count, whatever the pipeline."""

import json
import random
from contextlib import contextmanager

import pytest

import lexigraft
from effort import rounds
from lexigraft import Tokenizer
from lexigraft.engine.cutting.native import native_cutter
from lexigraft.engine.encoding.native_engine import model_splitter
from pipelines import CHARACTERS, CL100K, MERGES, charsmap, numbered
from small import TEXTS, trained
from support import FRAGMENTS, TOKENIZERS, corpus, reference, shared_tokenizer

pytestmark = [pytest.mark.kernel, pytest.mark.filterwarnings("ignore::lexigraft.LexigraftWarning")]

STRINGS = [" ", " ", "\n", "a", "1", "aa", "11", "a a", "1▁1", "▁", "▁▁"]
REGEXES = [r"\s+", r"\s", " {2,}", r"\p{N}{1,3}", r"\p{N}{1,3}", r"\S{1,7}", ".{1,5}", "[^a]{2}", "1+a", "a+", "a{3,}"]
REGEXES += [r"\w+|[^\w\s]+", r" ?\w+", r"\w\w|\s", r"a[^b]*b", r"^.", r"\d(?=\d*a)", "a*", CL100K, CL100K]
BEHAVIORS = ["Isolated", "Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
TOKENS = ["<s>", "aa", "a a", "11", "1 1", "1a", "a▁", " ", "\n", "the", "."]
ALPHABETS = [["1"], ["a"], ["1", "11", "a"], ["a", "b"], [".", "/"], ["中", "1"], ["\x00", "é", "1"], TOKENS, FRAGMENTS]


@contextmanager
def seams_every(chars):
    from lexigraft import _native

    usual = _native.set_seam_distance(chars)
    try:
        yield
    finally:
        _native.set_seam_distance(usual)


def seams(tok, text):
    from lexigraft import _native

    steps = tok._plan.steps()
    splitter = model_splitter(tok.model, steps)
    return _native.seams(native_cutter(steps), native_cutter([splitter] if splitter else []), text)


def step(name, **options):
    return {"type": name, **options}


def document(normalizers, pre_tokenizers, added=()):
    vocab = numbered([*CHARACTERS, *map("".join, MERGES), "11", "aa"])
    return {
        "version": "1.0",
        "added_tokens": list(added),
        "normalizer": step("Sequence", normalizers=normalizers),
        "pre_tokenizer": step("Sequence", pretokenizers=pre_tokenizers),
        "model": step("BPE", vocab=vocab, merges=[*MERGES, ("1", "1"), ("a", "a")], unk_token="<unk>"),
    }


def random_document(rng):
    def flags(*names):
        return {name: rng.random() < 0.4 for name in names}

    def pattern():
        return rng.choice([{"String": rng.choice(STRINGS)}, {"Regex": rng.choice(REGEXES)}])

    def normalizer():
        content = rng.choice(["", "", " ", "▁", "1", "a", "\n", " 1 "])
        if rng.random() < 0.5:
            return step("Replace", pattern=rng.choice([pattern(), {"String": " "}, {"Regex": r"\s"}]), content=content)
        return rng.choice(
            [
                step(rng.choice(["NFC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel"])),
                step("Strip", **flags("strip_left", "strip_right")),
                step("Prepend", prepend=rng.choice("▁1 ")),
                step("BertNormalizer", **flags("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")),
                step("Precompiled", precompiled_charsmap=charsmap()) if rng.random() < 0.2 else step("NFKC"),
            ]
        )

    def pre_tokenizer():
        if rng.random() < 0.4:
            return step("Split", pattern=pattern(), behavior=rng.choice(BEHAVIORS), **flags("invert"))
        scheme = rng.choice(["always", "first", "never"])
        return rng.choice(
            [
                step("ByteLevel", trim_offsets=False, use_regex=rng.random() < 0.7, **flags("add_prefix_space")),
                step("Metaspace", replacement=rng.choice("▁▁1"), prepend_scheme=scheme, **flags("split")),
                step(rng.choice(["Whitespace", "WhitespaceSplit", "BertPreTokenizer"])),
                step("Punctuation", behavior=rng.choice(BEHAVIORS)),
                step("Digits", **flags("individual_digits")),
                step("FixedLength", length=rng.randint(1, 7)),
            ]
        )

    # One token at most is normalized: of two that become one text, the reference picks by chance.
    added = [
        {"id": 0, "content": content, "normalized": at == 0, **flags("single_word", "lstrip", "rstrip", "special")}
        for at, content in enumerate(rng.sample(TOKENS, rng.choice([0, 0, 1, 3])))
    ]
    return document(
        [normalizer() for _ in range(rng.randrange(4))], [pre_tokenizer() for _ in range(rng.randrange(4))], added
    )


def random_text(rng):
    """Stretches with few kinds of character, since those let a step carry its state furthest."""
    parts = []
    for _ in range(5):
        alphabet, gaps = rng.choice(ALPHABETS), rng.choice([" ", " ", "\n", " \n", [" ", " ", "  ", " \n"]])
        for _ in range(rng.randrange(50, 300)):
            parts += [*rng.choices(alphabet, k=rng.randint(1, 4)), rng.choice(gaps)]
    return "".join(parts)


def observe(tok, text):
    rows = [tok.encode_batch([text], split_special_tokens=plain)[0] for plain in (False, True)]
    return [(row.ids, row.offsets, row.word_ids) for row in rows], dict(lexigraft.count_words(tok, [text]))


def check(seed):
    """Returns the number of seams that were made."""
    rng = random.Random(seed)
    description, text = random_document(rng), random_text(rng)
    tok = Tokenizer.from_str(json.dumps(description))
    whole = observe(tok, text)
    with seams_every(rng.choice([61, 200, 700])):
        assert observe(tok, text) == whole, seed
        count = len(seams(tok, text))
    try:
        expected = reference(description).encode(text)
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        return count
    if all(tok._plan.normalized.values()):  # the reference finds a token that normalizes to nothing everywhere
        ids, _, words = whole[0][0]
        assert (ids, words) == (expected.ids, expected.word_ids), seed
    return count


def test_seams_change_nothing_in_random_pipelines():
    counts = [check(seed) for seed in range(rounds(500))]
    assert sum(map(bool, counts)) > len(counts) / 4


@pytest.mark.parametrize(("content", "groups"), [("", r"\p{N}{1,3}"), ("0", r"\p{N}{1,3}"), ("_", r"\S{1,7}")])
def test_groups_are_counted_from_their_start_after_spaces_are_rewritten(content, groups):
    description = document(
        [step("Replace", pattern={"String": " "}, content=content)],
        [step("Split", pattern={"Regex": groups}, behavior="Isolated", invert=False)],
    )
    tok, theirs = Tokenizer.from_str(json.dumps(description)), reference(description)
    rng = random.Random(0)
    text = " ".join(str(rng.randrange(10 ** rng.randint(1, 5))) for _ in range(28_000))
    ours, expected = tok.encode(text), theirs.encode(text)
    assert len(text) > 100_000
    assert (ours.ids, ours.word_ids) == (expected.ids, expected.word_ids)


def assert_is_divided(tok, text):
    """Nearly every stretch gets its seam, so the text still has its threads."""
    whole = observe(tok, text)
    with seams_every(2000):
        assert len(seams(tok, text)) >= 0.85 * (len(text) // 2000)
        assert observe(tok, text) == whole


@pytest.mark.parametrize("style", ["gpt2", "llama3", "bert", "sentencepiece"])
def test_the_presets_divide_long_texts(style):
    assert_is_divided(trained(style), " ".join(random.Random(0).choices(" ".join(TEXTS).split(), k=4000)))


@pytest.mark.shared
@pytest.mark.parametrize("name", TOKENIZERS)
def test_published_tokenizers_divide_long_texts(name):
    assert_is_divided(shared_tokenizer(name), "\n".join(corpus("english")[:300])[:40_000])
