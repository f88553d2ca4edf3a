"""The native driver against its Python definition, where random pipelines do not reach."""

import gc
import inspect
import json
import pickle
import random
import re
import threading
from itertools import accumulate, pairwise

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lexigraft
from effort import rounds
from lexigraft import AddedToken, Tokenizer
from lexigraft_bpe import BPE
from lexigraft_text import normalizers, pre_tokenizers
from pipelines import pipelines
from small import TEXTS, trained
from support import FRAGMENTS, awkward_text, pure, reference

pytestmark = pytest.mark.kernel
LETTERS = Tokenizer(BPE({char: number for number, char in enumerate("ab é")}))


def on_both_paths(observe, tok):
    native = observe(tok.replace())
    with pure():
        assert observe(tok.replace()) == native
    return native


@settings(max_examples=rounds(300))
@given(
    st.lists(
        st.builds(
            AddedToken,
            st.text("ab é", min_size=1, max_size=10),
            single_word=st.booleans(),
            rstrip=st.booleans(),
            lstrip=st.booleans(),
        ),
        max_size=6,
    ),
    st.text("ab é", max_size=80),
)
def test_added_tokens_are_found_as_the_reference_finds_them(tokens, text):
    # The reference panics if a token of white space starts inside what another has stripped.
    tok = LETTERS.with_tokens(
        [attrs.evolve(token, lstrip=token.lstrip and not token.content.isspace()) for token in tokens]
    )
    ours, theirs = on_both_paths(lambda tok: tok.encode(text), tok), reference(tok).encode(text)
    assert (ours.ids, ours.offsets, ours.tokens) == (theirs.ids, theirs.offsets, theirs.tokens)


def test_many_added_tokens_with_long_shared_prefixes():
    rng = random.Random(0)
    tokens = ["a" * rng.randrange(100, 300) + f"{n:b}".replace("0", "é").replace("1", "b") for n in range(2000)] + [
        "ab"
    ]
    tok = LETTERS.with_tokens(tokens)
    text = "".join("a" * rng.randrange(3000) + rng.choice(tokens) for _ in range(30))
    assert tok.encode(text).ids == reference(tok).encode(text).ids


@pytest.mark.filterwarnings("ignore::lexigraft.LexigraftWarning")
@settings(max_examples=rounds(25))
@given(pipelines(), st.randoms(use_true_random=True))
def test_dividing_a_long_text_changes_nothing(document, rng):
    words = ["".join(rng.choices(FRAGMENTS, k=rng.randrange(1, 4))) for _ in range(50)] + ["the", "ab"] * 20
    text = "".join(rng.choice(words) + rng.choice("  \n") for _ in range(45_000))
    tok = Tokenizer.from_str(json.dumps(document))
    # A step with no kernel keeps the text whole.
    steps = [Unchanged(), tok.normalizer] if tok.normalizer else [Unchanged()]
    assert tok.encode(text) == tok.replace(normalizer=normalizers.Sequence(steps)).encode(text)


@settings(max_examples=rounds(40))
@given(st.integers(0, 2**32), st.booleans(), st.booleans(), st.sampled_from([0, 0.01, 0.5]))
def test_many_new_words_and_added_tokens_in_one_block(seed, ignore_merges, byte_level, share_added):
    rng = random.Random(seed)
    words = ["".join(rng.choices("aabé中", k=int(rng.paretovariate(0.7)) % 120 + 1)) for _ in range(600)]
    split = pre_tokenizers.ByteLevel(add_prefix_space=False) if byte_level else pre_tokenizers.WhitespaceSplit()
    blank = Tokenizer(BPE(unk_token="?", fuse_unk=seed % 2 == 1, ignore_merges=ignore_merges), pre_tokenizer=split)
    tok = lexigraft.retrain(blank, words[:300], vocab_size=300 + seed % 300).with_tokens(["<1>", "<2>"])
    words.append("aßßb")  # an unknown character, unless bytes spell it
    text = " ".join(rng.choice(["<1>", "<2>"] if rng.random() < share_added else words) for _ in range(6000))
    assert tok.encode(text).ids == reference(tok).encode(text).ids


@pytest.mark.slow
def test_the_word_cache_stays_right_when_it_overflows(monkeypatch):
    monkeypatch.setenv("LEXIGRAFT_THREADS", "1")  # each thread has a cache of its own
    tok = trained("gpt2")
    words = [f" s{n:x}".translate(str.maketrans("0123456789", "ghijklmnop")) for n in range(1_400_000)]
    ids = tok.encode("".join(words) * 2).ids
    assert ids[: len(ids) // 2] == ids[len(ids) // 2 :]
    assert tok.decode(ids) == "".join(words) * 2
    ends = tok.encode_batch(["".join(words)]).flat_offsets[:, 1].tolist()
    sizes = {token_id: len(token) for token, token_id in tok.get_vocab().items()}
    assert ends == list(accumulate(map(sizes.get, ids[: len(ids) // 2])))


@attrs.frozen
class Unchanged:
    def normalize(self, text):
        return text


@attrs.frozen
class Numbers:
    def normalize(self, text):
        return re.sub("[0-9]+", "N", text).replace("ß", "ss")


@attrs.frozen
class Pairs:
    def split(self, text):
        return [(at, min(at + 2, len(text))) for at in range(0, len(text), 3)]


@attrs.frozen
class Characters:
    vocab: dict

    def tokenize(self, word):
        return [(self.vocab.get(char, 0), at, at + 1) for at, char in enumerate(word)]


@given(st.lists(awkward_text, max_size=3), st.sampled_from(["normalizer", "pre_tokenizer", "model"]))
def test_a_stage_in_python_falls_back_alone(texts, stage):
    part = {
        "normalizer": Numbers(),
        "pre_tokenizer": pre_tokenizers.Sequence([Pairs(), pre_tokenizers.ByteLevel()]),
        "model": Characters({"?": 0, "a": 1}),
    }
    tok = trained("gpt2").replace(**{stage: part[stage]})
    on_both_paths(lambda tok: (list(tok.encode_batch(texts)), dict(lexigraft.count_words(tok, texts))), tok)
    assert [step.kind.replace("-", "_") for step in tok.explain().stages if not step.native] == [stage]


def test_a_normalizer_with_no_edits_still_gets_offsets():
    tok = Tokenizer(trained("bert").model, Numbers(), pre_tokenizers.WhitespaceSplit())
    text = "maß 1999 sea " * 40
    words = [text[start:end] for _, (start, end) in tok.pre_tokenize(text)]
    assert words == text.split()


@pytest.mark.parametrize("spans", [[(0, 2), (1, 3)], [(2, 1)], [(0, 99)], [(-1, 2)]])
def test_spans_that_make_no_sense_are_refused(spans):
    class Wild:
        def split(self, text):
            return spans

    def fails(tok):
        with pytest.raises(ValueError, match=r"Wild\.split gave spans"):
            tok.encode("éabc")

    on_both_paths(fails, LETTERS.replace(pre_tokenizer=Wild()))


@given(st.lists(awkward_text, max_size=4), st.sampled_from(["gpt2", "llama3", "bert", "sentencepiece"]))
def test_counts_are_those_of_the_words_that_encoding_sees(texts, style):
    texts = [*texts, *TEXTS, "a" * 40, "a" * 40]
    counts = on_both_paths(lambda tok: dict(lexigraft.count_words(tok, texts)), trained(style))
    words = [word for text in texts for word, _ in trained(style).pre_tokenize(text)]
    assert counts == {word: words.count(word) for word in words}


def spanning_words(rng, *, byte_level, **options):
    """A tokenizer whose later merges join the tokens of several words, and the words that it was made from."""
    words = ["".join(rng.choices("abcé中.", k=rng.randrange(1, 7))) for _ in range(150)] + ["a" * 300, "\n"]
    if byte_level:
        split, whole = (pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=regex) for regex in (True, False))
    else:
        split, whole = (pre_tokenizers.Metaspace(prepend_scheme="never", split=cuts) for cuts in (True, False))
    inside = lexigraft.retrain(Tokenizer(BPE(**options), pre_tokenizer=split), [" ".join(words)], vocab_size=700)
    vocab, merges = inside.get_vocab(), list(inside.model.merges)
    for _ in range(3):
        tok = Tokenizer(BPE(vocab, merges, **options), pre_tokenizer=whole)
        tokens = tok.encode(" ".join(rng.choices(words[:12], k=40))).tokens
        for left, right in pairwise(tokens):
            if left + right not in vocab and "<" not in left + right:
                vocab[left + right] = len(vocab)
                merges.append((left, right))
    return Tokenizer(BPE(vocab, merges, **options), pre_tokenizer=whole), words


@pytest.mark.parametrize("byte_level", [True, False])
@pytest.mark.parametrize(
    "options", [{}, {"ignore_merges": True}, {"unk_token": "?", "fuse_unk": True}, {"byte_fallback": True}]
)
def test_tokens_that_span_words_are_found_in_phrases_of_any_length(byte_level, options):
    rng = random.Random(0)
    tok, words = spanning_words(rng, byte_level=byte_level, **options)
    texts = [" ".join(rng.choices(words[: rng.choice([12, 152])], k=rng.choice([2, 4, 30, 400]))) for _ in range(60)]
    for more in [], ["a ßß b"]:  # an unknown character, unless bytes spell it
        expected = [row.ids for row in reference(tok).encode_batch(texts + more)]
        assert [row.ids for row in tok.encode_batch(texts + more)] == expected
    assert [tok.encode(text).ids for text in texts] == expected[:-1]
    assert any(token.count("Ġ") + token.count("▁") > 1 for token in tok.encode(" ".join(texts)).tokens)


@pytest.mark.parametrize("markers", [{"end_of_word_suffix": "</w>"}, {"continuing_subword_prefix": "##"}])
def test_many_new_words_with_markers(markers):
    rng = random.Random(0)
    words = ["".join(rng.choices("aabé中", k=int(rng.paretovariate(0.6)) % 400 + 1)) for _ in range(400)]
    blank = Tokenizer(BPE(unk_token="?", **markers), pre_tokenizer=pre_tokenizers.WhitespaceSplit())
    tok = lexigraft.retrain(blank, words[:200], vocab_size=300)
    text = " ".join([*words, "aßb"])
    assert tok.encode(text).ids == reference(tok).encode(text).ids


def test_words_that_waited_for_the_model_during_an_error_are_encoded_later():
    tok = trained("gpt2").replace()
    with pytest.raises(ValueError, match="text 1 has a lone surrogate"):
        tok.encode_batch(["some unheard words", "\ud800"])
    assert (
        tok.encode("other text, some unheard words").ids == reference(tok).encode("other text, some unheard words").ids
    )


def test_words_that_differ_only_in_size_or_in_a_late_byte_are_told_apart():
    tok = trained("gpt2").replace(
        pre_tokenizer=pre_tokenizers.Sequence(
            [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
        )
    )
    words = [char * size + end for char in "\0a" for size in [*range(1, 50), 254, 255, 256] for end in ("", "b", "\0")]
    on_both_paths(lambda tok: tok.encode(" ".join(words * 8)), tok)


def test_one_text_gets_the_options_of_its_own_call():
    tok = trained("bert").replace()
    flag = []
    lengths = [len(tok.encode("the sea", add_special_tokens=flag))]
    flag.append("now true")
    lengths.append(len(tok.encode("the sea", add_special_tokens=flag)))
    assert lengths[1] == lengths[0] + 2
    for size in [*range(2, 14)] * 2:
        assert len(tok.encode("the sea " * 9, truncation=lexigraft.Truncation(size))) == size
        assert tok.encode("the sea") == tok.encode_batch(["the sea"])[0]


@settings(max_examples=rounds(20))
@given(st.integers(0, 2**32), st.sampled_from(["gpt2", "llama3", "bert", "sentencepiece"]))
def test_short_texts_get_the_same_ids_when_their_words_come_again(seed, style):
    rng = random.Random(seed)
    tok = trained(style).with_tokens(["<1>"])
    words = ["".join(rng.choices("the sa\0é中", k=int(rng.paretovariate(0.5)) % 300 + 1)) for _ in range(900)]
    words += [char * size + end for char in "\0a" for size in (14, 15, 16, 254, 255, 256) for end in ("", "b", "\0")]
    texts = [" ".join(rng.choices([*words, "<1>"], k=rng.choice([0, 1, 5, 20, 150])))[:512] for _ in range(200)]
    texts = [*texts, "a,b " * 128] * 2
    assert [tok.encode(text).ids for text in texts] == [row.ids for row in reference(tok).encode_batch(texts)]


def test_short_texts_stay_right_when_their_cache_overflows():
    tok = trained("gpt2").replace()
    spell = str.maketrans("0123456789", "ghijklmnop")
    texts = ["".join(f" s{n:x}" for n in range(at, at + 70)).translate(spell) for at in range(0, 600_000, 70)]
    texts += texts[::50]
    assert [tok.encode(text).ids for text in texts] == [row.ids for row in tok.encode_batch(texts)]


def test_ids_far_beyond_the_others_are_listed():
    tok = Tokenizer(BPE({"a": 0, "b": 3_000_000}), pre_tokenizer=pre_tokenizers.WhitespaceSplit())
    assert tok.encode("ab b ab").ids == [0, 3_000_000, 3_000_000, 0, 3_000_000]


@pytest.mark.parametrize(
    ("args", "kwargs", "error"),
    [
        ((), {}, "missing 1 required positional argument: 'text'"),
        (("a",), {"text": "b"}, "multiple values for argument 'text'"),
        (("a",), {"add_special": False}, "unexpected keyword argument 'add_special'"),
        (("a",) + (None,) * 8, {}, "positional arguments but 10 were given"),
        ((b"a",), {}, "must be a str, not bytes"),
    ],
)
def test_a_wrong_call_of_encode_is_explained(args, kwargs, error):
    with pytest.raises(TypeError, match=error):
        LETTERS.encode(*args, **kwargs)


def test_encode_behaves_as_a_method_of_python():
    class Loud(Tokenizer):
        def encode(self, text):
            return super().encode(text.lower(), **json.loads('{"pair": "b"}'))

    assert Loud(LETTERS.model).encode("A").ids == Tokenizer.encode(LETTERS, "a", "b").ids == [0, 1]
    assert list(inspect.signature(LETTERS.encode).parameters)[:2] == ["text", "pair"]
    assert LETTERS.encode.__doc__.startswith("Encode a text")
    assert pickle.loads(pickle.dumps(LETTERS.encode))(text="ba").ids == [1, 0]
    # This is how cloudpickle sends a method to another process.
    assert pickle.loads(pickle.dumps(LETTERS.encode.__func__))(LETTERS, "ba").ids == [1, 0]


@pytest.mark.parametrize("enabled", [True, False])
def test_encoding_leaves_the_cycle_collector_as_it_was(enabled):
    try:
        gc.enable() if enabled else gc.disable()
        LETTERS.encode("ab")
        assert gc.isenabled() is enabled
    finally:
        gc.enable()


@pytest.mark.slow
def test_counts_stay_exact_when_the_table_of_pieces_overflows(monkeypatch):
    monkeypatch.setenv("LEXIGRAFT_THREADS", "1")
    words = [f"{n:x}" for n in range(1_400_000)] + ["a" * 300]
    tok = Tokenizer(BPE(), pre_tokenizer=pre_tokenizers.WhitespaceSplit())
    counts = lexigraft.count_words(tok, [" ".join(words)] * 3)
    assert len(counts) == len(words)
    assert set(memoryview(counts.packed.counts).cast("Q")) == {3}


@pytest.mark.parametrize("work", [Tokenizer.encode_batch, lexigraft.count_words])
def test_a_thread_keeps_its_state(work):
    local, built = threading.local(), []

    class Tagged:
        def normalize(self, text):
            if not hasattr(local, "tagger"):
                local.tagger = object()
                built.append(threading.get_native_id())
            return text

    work(trained("gpt2").replace(normalizer=Tagged()), [f"{TEXTS[0] * 10} {n}" for n in range(4000)])
    assert len(built) == len(set(built)) > 0
