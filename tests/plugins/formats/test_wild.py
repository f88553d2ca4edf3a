"""Each file in shared/wild gives its own library's ids on the shared corpora, and runs natively.

The tests take a seeded sample of the documents. In their long form they take all.
"""

import base64
import json
import random
import warnings
from collections import Counter

import attrs
import pytest
import tiktoken
import tokenizers

import lexigraft
from effort import IS_LONG
from lexigraft import LexigraftWarning
from support import SHARED, corpus

pytestmark = [pytest.mark.shared, pytest.mark.slow]

WILD = SHARED / "wild"
JSON_FILES = ["falcon.json", *(f"{name}/tokenizer.json" for name in ("clip", "phi3", "superbpe", "whisper3"))]
MODELS = ["mistral.model.v7", "nai-t5.model", "sp_en.model", "keras_gemma4_test_vocab.spm"]
CHINESE = WILD / "chinese_llama2" / "tokenizer.model"
KIMI = (
    r"[\p{Han}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


@pytest.fixture(scope="module")
def sample():
    names = sorted(path.name.removesuffix(".jsonl.gz") for path in (SHARED / "corpus").glob("*.jsonl.gz"))
    if IS_LONG:
        return [text for name in names for text in corpus(name)]
    rng = random.Random(0)
    chinese = [text for text in corpus("multilingual") if "的" in text]
    return [text[:8000] for texts in (*map(corpus, names), chinese) for text in rng.sample(texts, 12)]


def assert_ids(ours, encode, texts):
    assert [stage.name for stage in ours.explain().stages if not stage.native] == []
    assert [text[:60] for text in texts if ours.encode(text).ids != encode(text)] == []


def test_no_file_is_left_out():
    tested = {name.partition("/")[0] for name in (*JSON_FILES, *MODELS, "chinese_llama2", "kimi_k2.tiktoken")}
    assert {path.name for path in WILD.iterdir()} - {"README.md"} == tested


@pytest.mark.parametrize("name", JSON_FILES)
def test_a_tokenizer_json_has_the_ids_of_the_reference(sample, name):
    theirs = tokenizers.Tokenizer.from_file(str(WILD / name))
    assert_ids(lexigraft.load(WILD / name), lambda text: theirs.encode(text).ids, sample)


@pytest.mark.parametrize("name", MODELS)
def test_a_sentencepiece_model_has_its_ids(sample, assert_sentencepiece_ids, name):
    ours = lexigraft.load(WILD / name)
    assert [stage.name for stage in ours.explain().stages if not stage.native] == []
    edges = ["a▁", "e c", "a\x85", "[REF]a<extra_id_0> <|image|>"]
    assert_sentencepiece_ids(ours, WILD / name, [*sample, *edges, " ".join(sample[:30])])


def test_equal_scores_are_loaded_saved_changed_and_exported(tmp_path, sample, assert_sentencepiece_ids):
    with pytest.warns(LexigraftWarning, match='"山楂" have a character that is not a piece'):
        ours = lexigraft.load(CHINESE)
    assert [stage.name for stage in ours.explain().stages if not stage.native] == []
    assert_sentencepiece_ids(ours, CHINESE, sample)
    for save, name in ((ours.save, "tokenizer.json"), (ours.save_pretrained, "folder")):
        with pytest.warns(LexigraftWarning, match="share a rank"):
            save(tmp_path / name)
        assert lexigraft.load(tmp_path / name).model == ours.model
    changed = lexigraft.extend(
        lexigraft.prune(ours, sample[-12:], remove=500), corpus("estonian")[:20], new_tokens=100, min_frequency=1
    )
    for tokenizer in (ours, changed):
        with warnings.catch_warnings(action="ignore", category=LexigraftWarning):
            lexigraft.export(tokenizer, tmp_path / "again.model")
        assert_sentencepiece_ids(tokenizer, tmp_path / "again.model", sample[-100:])


def test_a_folder_with_equal_scores_follows_sentencepiece_and_says_so(sample, assert_sentencepiece_ids):
    with pytest.warns(LexigraftWarning) as caught:
        ours = lexigraft.load(CHINESE.parent)
    assert "leftmost of pairs with equal scores" in str(caught[-1].message)
    assert_sentencepiece_ids(ours, CHINESE, sample[-12:])


@pytest.mark.parametrize("options", [{}, {"pattern": KIMI}], ids=["guessed", "given"])
def test_kimi_has_tiktokens_ids(sample, options):
    lines = map(bytes.split, (WILD / "kimi_k2.tiktoken").read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    theirs = tiktoken.Encoding("kimi", pat_str=KIMI, mergeable_ranks=ranks, special_tokens={})
    assert_ids(lexigraft.load(WILD / "kimi_k2.tiktoken", **options), theirs.encode, sample)


def test_superbpe_is_refused_without_its_pattern_and_loses_no_text_with_it(sample):
    with pytest.raises(lexigraft.FileError, match="no known pattern fits"):
        lexigraft.load(WILD / "superbpe" / "vocab.json")
    theirs = tokenizers.Tokenizer.from_file(str(WILD / "superbpe" / "tokenizer.json"))
    pattern = json.loads(theirs.pre_tokenizer.__getstate__())["pretokenizers"][0]["pattern"]["Regex"]
    ours = lexigraft.load(WILD / "superbpe" / "vocab.json", pattern=pattern)
    assert ours.decode(ours.encode("one of the 12 best").ids) == "one of the 12 best"
    assert_ids(ours, lambda text: theirs.encode(text).ids, sample)


def test_clip_goes_through_vocab_json_and_merges(tmp_path, sample):
    theirs = tokenizers.Tokenizer.from_file(str(WILD / "clip" / "tokenizer.json"))
    theirs.model.save(str(tmp_path))
    ours = lexigraft.load(tmp_path / "vocab.json")
    assert_ids(ours, lambda text: theirs.encode(text).ids, [*sample, "a < b<|endoftext|>"])
    lexigraft.export(ours, tmp_path / "again" / "vocab.json")
    assert lexigraft.load(tmp_path / "again" / "vocab.json") == ours


@pytest.mark.parametrize(
    ("path", "change"),
    [
        (SHARED / "tokenizers" / "t5.json", lambda t, texts, words: lexigraft.fold(t, words)),
        (WILD / "nai-t5.model", lambda t, texts, words: lexigraft.extend(t, texts, new_tokens=50)),
    ],
    ids=["fold", "extend"],
)
def test_new_unigram_pieces_survive_sentencepieces_rounding(tmp_path, assert_sentencepiece_ids, path, change):
    texts = corpus("estonian")[:600]
    counts = Counter(word for text in texts for word in text.split() if word.isalpha() and word.isascii())
    before = lexigraft.load(path)
    words = [word for word, _ in counts.most_common() if before.token_to_id(f"▁{word}") is None][:1000]
    after = change(before, texts, words)
    lexigraft.export(after, tmp_path / "out.model")
    single, double = (after.replace(model=attrs.evolve(after.model, single_precision=flag)) for flag in (True, False))
    assert_sentencepiece_ids(single, tmp_path / "out.model", texts)

    def new_pieces(tokenizer):
        rows = tokenizer.encode_batch(texts)
        return Counter(token_id for row in rows for token_id in row.ids if before.id_to_token(token_id) is None)

    assert new_pieces(single) == new_pieces(double) != {}
