"""Tokens that span words."""

import random
from collections import Counter
from contextlib import nullcontext
from functools import cache

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

import lexigraft
from effort import rounds
from lexigraft import InvalidValueError, Tokenizer, WordCounts
from lexigraft.plugin import WordCounter
from lexigraft_bpe import BPE, BpeTrainer
from lexigraft_bpe.segments import END
from lexigraft_bpe.superwords.runs import EncodedRuns
from lexigraft_text import normalizers
from lexigraft_text.pre_tokenizers import ByteLevel, Digits, Metaspace, Sequence, Whitespace, WhitespaceSplit
from support import FRAGMENTS, corpus, pure, reference, shared_tokenizer

PHRASES = [
    *("of the", "in the end", "it's a long way to go", "mov eax, ebx", "star wars", "x86 64", "(see page 1234)"),
    *("voilà tout", "и так далее", "a\xa0 b", "foo_bar.baz", "\n", ".\n\n", "   ", "\t", "<|endoftext|>", "中文，好"),
]


def sample(seed, count=60):
    draw = random.Random(seed)
    noise = ["".join(draw.choices("abcdefghinorst", k=draw.randint(2, 7))) for _ in range(150)]
    return [" ".join(draw.choices(PHRASES * 8 + noise, k=12)) for _ in range(count)]


OLD, NEW = sample(0), sample(1)
SPACES = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
BLANKS = {
    "gpt2": lambda: Tokenizer.preset("gpt2"),
    "llama3": lambda: Tokenizer.preset("llama3"),
    "prefix": lambda: Tokenizer(BPE(), pre_tokenizer=ByteLevel(add_prefix_space=True)),
    "digits": lambda: Tokenizer(BPE(), pre_tokenizer=Sequence([Digits(True), ByteLevel(add_prefix_space=False)])),
    "metaspace": lambda: Tokenizer(BPE(unk_token="<unk>", byte_fallback=True), pre_tokenizer=Metaspace()),
    "lossy": lambda: Tokenizer(BPE(), pre_tokenizer=Metaspace(prepend_scheme="first")),
}
styles = pytest.mark.parametrize("style", BLANKS)
texts = st.lists(st.sampled_from([*PHRASES, *FRAGMENTS, " ", " ", " ", "'", "s", "à"]), max_size=12).map("".join)


@cache
def base(style):
    return lexigraft.retrain(BLANKS[style](), OLD, vocab_size=140 if style == "lossy" else 380, show_progress=False)


@cache
def extended(style):
    return lexigraft.extend(base(style), NEW, 60, superwords=45)


def ids(tokenizer, text):
    return tokenizer.encode(text, add_special_tokens=False).ids


def new_texts(old, new):
    names = map(new.id_to_token, range(old.id_limit, new.id_limit))
    spelling = new.respelling
    return [spelling.to_bytes(name).decode(errors="replace") if spelling else name.replace("▁", " ") for name in names]


def assert_only_joins(old, new, samples):
    parts = lexigraft.embedding_map(old, new)
    for text in samples:
        assert [part for token_id in ids(new, text) for part in parts[token_id]] == ids(old, text), text


@styles
def test_an_extension_only_joins_old_tokens_and_the_reference_agrees(style):
    old, new = base(style), extended(style)
    theirs, parts = reference(new), lexigraft.embedding_map(old, new)
    assert new.id_limit == old.id_limit + 60
    assert sum(" " in text.strip() for text in new_texts(old, new)[15:]) > 10
    assert not any(" " in text.strip() for text in new_texts(old, new)[:15])

    @settings(max_examples=rounds(60))
    @given(texts)
    def check(text):
        assert [part for token_id in ids(new, text) for part in parts[token_id]] == ids(old, text)
        assert theirs.encode(text, add_special_tokens=False).ids == ids(new, text)

    check()


def test_a_place_that_an_old_merge_can_cross_is_not_joined():
    """The merge of the byte A0 and a space, learned from a no-break space, would also take the end of "à"."""
    vocab = {char: at for at, char in enumerate(sorted(ByteLevel.alphabet()))} | {"łĠ": 256, "a.": 257}
    old = Tokenizer(BPE(vocab, [("ł", "Ġ"), ("a", ".")]), pre_tokenizer=ByteLevel(add_prefix_space=False))
    samples = ["là bas", "le bas, la."] * 3
    new = lexigraft.extend(old, samples, 8, superwords=8)
    assert [word for word, _ in new.pre_tokenize("là bas le bas, la.")] == ["lÃł", "ĠbasĠleĠbas,Ġla", "."]
    assert_only_joins(old, new, samples)


def test_words_that_only_ignore_merges_finds_are_named_and_keep_their_ids():
    old = base("llama3")
    old = old.with_model(evolve(old.model, vocab={**old.model.vocab, "Ġzebra": old.id_limit}), keep_ids=True)
    samples = ["of the zebra in the end", " zebra of the", "a zebras"] * 5
    with pytest.warns(UserWarning, match="1 word that only ignore_merges.* zebra"):
        new = lexigraft.extend(old, samples, 5, superwords=5)
    assert_only_joins(old, new, samples)
    assert reference(new).encode(samples[0], add_special_tokens=False).ids == ids(new, samples[0])


@styles
def test_training_ends_with_superwords_after_the_tokens_of_plain_training(style):
    plain = base(style)
    tokenizer = lexigraft.retrain(BLANKS[style](), iter(OLD), vocab_size=plain.id_limit + 40, superwords=40)
    assert tokenizer.get_vocab_size() == plain.id_limit + 40
    assert tokenizer.model.merges[:-40] == list(plain.model.merges)
    theirs = reference(tokenizer)
    assert [theirs.encode(text).ids for text in NEW] == [tokenizer.encode(text).ids for text in NEW]
    assert any(" " in text.strip() for text in new_texts(plain, tokenizer))


def test_a_model_that_is_given_whole_texts_keeps_its_pipeline():
    old = base("metaspace").replace(normalizer=SPACES, pre_tokenizer=None)
    new = lexigraft.extend(old, NEW, 60, superwords=45)
    assert new.pre_tokenizer is None
    assert any(" " in text.strip() for text in new_texts(old, new))
    assert not any("\n" in text for text in new_texts(old, new))
    assert_only_joins(old, new, OLD)


@pytest.mark.parametrize("style", ["gpt2", "llama3", "metaspace"])
@pytest.mark.parametrize("max_words", [2, 4])
def test_a_superword_has_few_words_and_no_digit_line_break_or_special_token(style, max_words):
    old = base(style).with_tokens([lexigraft.AddedToken("<|endoftext|>", special=True)])
    learned = new_texts(old, lexigraft.extend(old, NEW, 300, superwords=300, max_words=max_words))
    assert max(len(text.split()) for text in learned) == max_words
    spanning = [text for text in learned if len(old.pre_tokenize(text)) > 1]
    assert [text for text in spanning if set(text) & set("0123456789\n|")] == []


@pytest.mark.parametrize("style", ["gpt2", "llama3"])
def test_a_superword_spans_lines_on_request(style):
    old, lines = base(style), ["push\npop\n" * 9]
    new = lexigraft.extend(old, lines, 7, superwords=7, span_lines=True)
    assert any("h\np" in text or "p\np" in text for text in new_texts(old, new))
    assert_only_joins(old, new, [*lines, *OLD])


@styles
def test_kept_text_keeps_its_ids(style):
    kept = ["of the end", "star wars, it's a long way"]
    new = lexigraft.extend(base(style), NEW, 60, superwords=45, keep=kept)
    assert [ids(new, text) for text in kept] == [ids(base(style), text) for text in kept]
    assert [ids(extended(style), text) for text in kept] != [ids(base(style), text) for text in kept]


def test_a_result_can_be_extended_and_retrained_again():
    once = Tokenizer.from_str(extended("llama3").to_str())
    twice = lexigraft.extend(once, sample(2), 30, superwords=20)
    assert twice.pre_tokenizer == once.pre_tokenizer
    assert_only_joins(base("llama3"), twice, OLD)
    options = {"vocab_size": 400, "superwords": 30}
    assert lexigraft.retrain(once, OLD, **options) == lexigraft.retrain(base("llama3"), OLD, **options)


def test_order_budget_and_checkpoint_do_not_change_the_result(tmp_path):
    expected = extended("gpt2").to_str()
    for options in ({}, {"memory_budget": "64MB"}, {"checkpoint": tmp_path}, {"checkpoint": tmp_path}):
        assert lexigraft.extend(base("gpt2"), NEW[::-1], 60, superwords=45, **options).to_str() == expected


@pytest.mark.kernel
@pytest.mark.parametrize("style", ["llama3", "metaspace"])
def test_python_learns_the_same(style):
    expected, old = extended(style).to_str(), base(style).to_str()
    with pure():
        assert lexigraft.extend(Tokenizer.from_str(old), NEW, 60, superwords=45).to_str() == expected


counted_runs = st.dictionaries(
    (texts | st.sampled_from(["▁of▁the", "a▁’b▁", "<0x41>", "\n" * 300, " to go" * 40])).filter(bool),
    st.sampled_from([1, 2, 3, 70_000, 1 << 40]),
    max_size=12,
).map(WordCounts)


@pytest.mark.kernel
@settings(max_examples=rounds(30))
@given(st.sampled_from(["gpt2", "digits", "metaspace"]), counted_runs)
def test_a_counted_run_gives_its_words_that_many_times(style, runs):
    expected = Counter()
    for run, count in runs.items():
        expected.update({word: n * count for word, n in lexigraft.count_words(base(style), [run]).items()})
    for path in (nullcontext, pure):
        with path():
            counter = WordCounter(base(style))
            counter.add_counted(runs)
            assert dict(counter.drain()) == expected


def fragment_counts(fragments):
    found, ids = Counter(), []
    for symbol, count in fragments.weighted():
        if symbol != END:
            ids.append(symbol)
            continue
        found.update({tuple(ids): count} if len(ids) > 1 else {})
        ids = []
    return found


@pytest.mark.kernel
@settings(max_examples=rounds(150))
@given(counted_runs, st.booleans(), st.sampled_from([None, "<unk>"]), st.tuples(*[st.booleans()] * 3), st.data())
def test_runs_have_the_same_ids_natively_whatever_the_merges_cross(runs, in_bytes, unk_token, flags, data):
    options = dict(zip(("fuse_unk", "byte_fallback", "ignore_merges"), flags, strict=True))
    steps = ByteLevel(add_prefix_space=False, use_regex=False) if in_bytes else None
    seen = ["a b", *(run[: data.draw(st.integers(0, 30))] for run in runs)]
    blank = Tokenizer(BPE(unk_token=unk_token, **options), pre_tokenizer=steps)
    trained = lexigraft.retrain(blank, seen, vocab_size=5000, max_token_length=data.draw(st.integers(1, 6)))
    # Some characters go missing, one run becomes a token that no merge builds, and the ids may pass 16 bits.
    used = {part for merge in trained.model.merges for part in merge}
    tokens = [token for token in trained.model.vocab if len(token) > 1 or token in used or ord(token) % 3]
    tokens += [word for run in list(runs)[:1] for word, _ in trained.pre_tokenize(run)]
    vocab = {token: at for at, token in enumerate(dict.fromkeys(tokens), data.draw(st.sampled_from([0, 65_500])))}
    model = trained.model.with_vocab(vocab)
    native = EncodedRuns(runs, model, trained.respelling).fragments(1)
    with pure():
        assert fragment_counts(EncodedRuns(runs, model, trained.respelling).fragments(1)) == fragment_counts(native)


@pytest.mark.kernel
def test_runs_have_the_same_ids_natively_across_many_batches():
    runs, old = WordCounts({text: at % 3 + 1 for at, text in enumerate(sample(4, 2000))}), base("gpt2")
    native = EncodedRuns(runs, old.model, old.respelling).fragments(1)
    with pure():
        assert fragment_counts(EncodedRuns(runs, old.model, old.respelling).fragments(1)) == fragment_counts(native)


def test_dropping_rare_pairs_changes_no_merge():
    """With no limit that bites, superwords are what plain extension learns under the new pre-tokenizer."""
    old, letters = base("gpt2"), [" ".join(filter(str.isalpha, text.split())) for text in sample(3, 300)]
    new = lexigraft.extend(old, letters, 50, superwords=50, max_words=100)
    assert new == lexigraft.extend(old.replace(pre_tokenizer=new.pre_tokenizer), letters, 50)


@pytest.mark.parametrize(
    ("tokenizer", "options", "message"),
    [
        (Tokenizer.preset("bert"), {}, "WordPieceTrainer cannot learn superwords"),
        (Tokenizer.preset("sentencepiece"), {}, "UnigramTrainer cannot learn superwords"),
        (Tokenizer(BPE(), pre_tokenizer=Whitespace()), {}, "neither byte-level nor"),
        (Tokenizer(BPE(), pre_tokenizer=Sequence([WhitespaceSplit(), Metaspace()])), {}, "WhitespaceSplit.* cuts"),
        (Tokenizer.preset("gpt2"), {"end_of_word_suffix": "</w>"}, "prefix or a suffix"),
        (Tokenizer.preset("gpt2"), {"vocab_size": 260}, "10 of 260 tokens"),
        (Tokenizer.preset("gpt2"), {"max_words": 0}, "max_words"),
    ],
)
def test_what_cannot_have_superwords_says_so(tokenizer, options, message):
    with pytest.raises(InvalidValueError, match=message):
        lexigraft.retrain(tokenizer, OLD, superwords=10, **options)


def test_superwords_are_among_the_new_tokens_and_need_more_than_counts_of_words():
    with pytest.raises(InvalidValueError, match="among the 5 new_tokens"):
        lexigraft.extend(base("gpt2"), NEW, 5, superwords=6)
    with pytest.raises(InvalidValueError, match="need the texts"):
        lexigraft.train(base("gpt2"), lexigraft.count_words(base("gpt2"), NEW), BpeTrainer(), superwords=6)


@pytest.mark.shared
@pytest.mark.parametrize("name", ["gpt2", "cl100k", "o200k", "qwen", "smollm2", "modernbert", "mistral"])
def test_a_real_tokenizer_keeps_its_ids_and_saves_tokens(name):
    old = shared_tokenizer(name)
    new = lexigraft.extend(old, corpus("english")[1::40], 1500, superwords=1000)
    unseen = [text[:3000] for kind in ("english", "code", "multilingual") for text in corpus(kind)[::80]]
    assert_only_joins(old, new, [*unseen, *OLD, " ".join(FRAGMENTS)])
    assert [row.ids for row in reference(new).encode_batch(unseen)] == [row.ids for row in new.encode_batch(unseen)]
    assert len(new.encode_batch(unseen).flat_ids) < len(old.encode_batch(unseen).flat_ids)


@pytest.mark.shared
def test_unseen_english_has_a_fifth_more_bytes_in_a_token():
    documents = corpus("english")
    seen, unseen = [text for at, text in enumerate(documents) if at % 10], documents[::10]
    tokenizer = lexigraft.retrain(Tokenizer.preset("gpt2"), seen, vocab_size=32_000, superwords=8000)
    assert len("".join(unseen).encode()) / len(tokenizer.encode_batch(unseen).flat_ids) >= 4.75


@styles
def test_a_folded_phrase_is_one_token_inside_a_sentence(style):
    old = base(style)
    with pytest.raises(InvalidValueError, match="ask for phrases"):
        lexigraft.fold(old, ["star wars episode"])
    new = lexigraft.fold(old, ["star wars episode"], phrases=True)
    text = "see star wars episode in the end"
    assert len(ids(new, "star wars episode")) == 1
    assert any(token.endswith("episode") and "star" in token for token in new.encode(text).tokens)
    assert reference(new).encode(text).ids == new.encode(text).ids
    assert [ids(new, text) for text in ("of the end", "x86 64")] == [
        ids(old, text) for text in ("of the end", "x86 64")
    ]


@pytest.mark.kernel
@settings(max_examples=rounds(40))
@given(st.lists(st.text("abst#é語", min_size=1, max_size=40), max_size=8), st.sampled_from([None, "##"]), st.booleans())
def test_python_folds_the_same(words, prefix, suffixed):
    blank = BPE(continuing_subword_prefix=prefix, end_of_word_suffix="</w>" if suffixed else None)
    old = lexigraft.retrain(Tokenizer(blank, pre_tokenizer=WhitespaceSplit()), ["abba stab bats tat"], vocab_size=20)
    words = [word.replace("#", "") or "a" for word in words] if prefix else words
    expected = lexigraft.fold(old, words).to_str()
    with pure():
        assert lexigraft.fold(Tokenizer.from_str(old.to_str()), words).to_str() == expected


@pytest.mark.parametrize("style", ["gpt2", "llama3", "metaspace"])
@pytest.mark.parametrize("name", ["out.gguf", "out.model", "vocab.json"])
def test_a_format_that_cannot_hold_the_pattern_refuses(style, name, tmp_path):
    pytest.importorskip("gguf")
    with pytest.raises(lexigraft.LexigraftError, match=r"(?i)pre.tokenizer|pattern|byte.(level|fallback)|across words"):
        lexigraft.export(extended(style), tmp_path / name)
    assert not (tmp_path / name).exists()


def test_the_commands_take_the_options(tmp_path):
    from lexigraft_workflows.cli.program import main

    text, trained, more = (str(tmp_path / name) for name in ("text.txt", "trained.json", "more.json"))
    (tmp_path / "text.txt").write_text("of the end of the day\n" * 9)
    options = ["--superwords", "3", "--max-words", "2"]
    assert not main(["train", "gpt2", text, "--vocab-size", "270", *options, "-o", trained])
    assert "Ġthe" in lexigraft.load(trained).get_vocab()
    assert len(lexigraft.load(trained).pre_tokenize("of the day")) == 1
    base("gpt2").save(trained)
    assert not main(["extend", trained, text, "--new-tokens", "3", *options, "-o", more])
    assert max(len(token.split()) for token in new_texts(base("gpt2"), lexigraft.load(more))) == 2


@pytest.mark.slow
def test_a_cluster_learns_the_same():
    distributed = pytest.importorskip("distributed")
    from lexigraft_dask import DaskExecutor

    with distributed.Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        assert lexigraft.extend(base("gpt2"), NEW, 60, superwords=45, executor=DaskExecutor(client)) == extended("gpt2")
