"""Input that was once taken in silence, with a wrong result."""

import inspect
from collections import Counter

import pytest

import lexigraft
from lexigraft import AddedToken, InvalidValueError, LexigraftWarning, Tokenizer, WordCounts
from small import TEXTS, trained

RUSSIAN = "Съешь ещё этих мягких булок, да выпей чаю"
LEARNERS = {
    "extend": lambda tok, texts: lexigraft.extend(tok, texts, 1),
    "prune": lambda tok, texts: lexigraft.prune(tok, texts, 1),
    "retrain": lexigraft.retrain,
}
each_learner = pytest.mark.parametrize("learn", LEARNERS.values(), ids=LEARNERS)
FUNCTIONS = [name for name in lexigraft.__all__ if inspect.isfunction(getattr(lexigraft, name))]


@each_learner
@pytest.mark.parametrize("style", ["gpt2", "bert"])
def test_words_split_by_hand_are_refused_where_the_pipeline_would_make_others(learn, style):
    with pytest.raises(InvalidValueError, match="words that this tokenizer's pipeline never makes"):
        learn(trained(style), Counter(RUSSIAN.split()))


@each_learner
@pytest.mark.parametrize(("maker", "user"), [("gpt2", "bert"), ("gpt2", "llama3"), ("bert", "sentencepiece")])
def test_saved_counts_of_another_pipeline_are_refused(learn, maker, user, tmp_path):
    (lexigraft.count_words(trained(maker), TEXTS) * 2).save(tmp_path / "counts.json")
    with pytest.raises(InvalidValueError, match="made by the pipeline"):
        learn(trained(user), WordCounts.load(tmp_path / "counts.json"))


@pytest.mark.parametrize("style", ["gpt2", "llama3", "bert", "sentencepiece"])
def test_counts_of_the_same_pipeline_are_taken_with_or_without_their_label(style):
    texts = [*TEXTS, RUSSIAN, "  a\n\n\tb  it's"]
    counts = lexigraft.count_words(Tokenizer.preset(style).with_tokens(["naïve cafe"]), texts)
    expected = lexigraft.extend(trained(style), texts, 30, min_frequency=1)
    assert (
        lexigraft.extend(trained(style), counts, 30, min_frequency=1)
        == lexigraft.extend(trained(style), dict(counts), 30, min_frequency=1)
        == expected
    )


def test_counts_of_two_pipelines_cannot_be_added():
    with pytest.raises(InvalidValueError, match="different pipelines"):
        lexigraft.count_words(trained("gpt2"), TEXTS) + lexigraft.count_words(trained("bert"), TEXTS)


def test_a_weight_lets_a_small_corpus_be_heard():
    tok = trained("gpt2")
    large, small = (lexigraft.count_words(tok, texts) for texts in (["xq"] * 10, ["zj"] * 2))
    assert "xq" in lexigraft.extend(tok, large + small, 1).get_vocab()
    assert "zj" in lexigraft.extend(tok, large + small * 6, 1).get_vocab()
    assert dict(0.1 * (large + small)) == {"xq": 1, "zj": 1}
    with pytest.raises(InvalidValueError, match="weight"):
        small * -1


@each_learner
@pytest.mark.parametrize("texts", [list, lambda: iter([]), lambda: [""], dict, lambda: ["<|endoftext|>"]])
def test_no_text_is_an_error(learn, texts):
    with pytest.raises(InvalidValueError, match="no text"):
        learn(trained("gpt2"), texts())


def test_no_text_to_keep_is_an_error():
    with pytest.raises(InvalidValueError, match="keep: there is no text"):
        lexigraft.extend(trained("gpt2"), [RUSSIAN], 1, keep=iter([]))


@pytest.mark.parametrize("wrong", [5.5, object(), None], ids=["float", "object", "None"])
@pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - {"default_registry"}))
def test_every_public_function_names_a_wrong_type(name, wrong, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function = getattr(lexigraft, name)
    parameters = inspect.signature(function).parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    with pytest.raises(TypeError) as caught:
        function(*[wrong] * len(required))
    assert isinstance(caught.value, InvalidValueError)


@pytest.mark.parametrize(
    "call",
    [
        lambda tok: lexigraft.retrain("gpt2", TEXTS),
        lambda tok: lexigraft.retrain(tok, {"text": TEXTS}),
        lambda tok: lexigraft.extend(tok, TEXTS, 1, reuse_ids="no"),
        lambda tok: lexigraft.compare(tok, tok, {"text": TEXTS}),
        lambda tok: tok.encode_batch({"text": TEXTS}),
        lambda tok: tok.token_to_id(5),
        lambda tok: tok.id_to_token("a"),
        lambda tok: tok.save(5),
        lambda tok: tok.with_model("bpe"),
        lambda tok: Tokenizer.preset(None),
        lambda tok: Tokenizer.from_file("a.json", registry="default"),
        lambda tok: WordCounts(TEXTS),
    ],
)
def test_a_wrong_type_is_our_type_error(call):
    with pytest.raises(TypeError) as caught:
        call(trained("gpt2"))
    assert isinstance(caught.value, InvalidValueError)


@pytest.mark.parametrize("reload", [False, True])
@pytest.mark.parametrize("style", ["gpt2", "bert", "sentencepiece"])
@pytest.mark.parametrize(
    "change",
    [
        lambda tok: lexigraft.extend(tok, [RUSSIAN], 5),
        lambda tok: lexigraft.fold(tok, ["seashore"]),
        lambda tok: lexigraft.prune(lexigraft.extend(tok, [RUSSIAN], 5), TEXTS, 3),
    ],
)
def test_retraining_smaller_leaves_no_needless_gap(style, change, reload):
    changed = change(trained(style).with_tokens([AddedToken("<end>", special=True)]))
    changed = Tokenizer.from_str(changed.to_str()) if reload else changed
    size = trained(style).get_vocab_size() - 10
    smaller = lexigraft.retrain(changed, TEXTS, vocab_size=size)
    assert smaller.id_limit == smaller.get_vocab_size() <= size


def test_a_token_that_was_pinned_on_purpose_keeps_its_id_all_the_same():
    tok = lexigraft.retrain(Tokenizer.preset("gpt2").with_tokens([AddedToken("<x>", id=290)]), TEXTS, vocab_size=300)
    assert lexigraft.retrain(Tokenizer.from_str(tok.to_str()), TEXTS, vocab_size=270).token_to_id("<x>") == 290


def test_a_role_that_the_post_processor_does_not_follow_is_warned_of():
    with pytest.warns(LexigraftWarning, match='still writes "\\[SEP\\]"'):
        trained("bert").with_tokens(["<fin>"]).with_roles(sep="<fin>")


def test_renames_are_recorded_and_saved():
    tok = lexigraft.rename(trained("gpt2").with_tokens(["<a>"]), {"<a>": "<b>"})
    tok = lexigraft.rename(tok.with_tokens(["<first>"], place="front"), {"<b>": "<c>"})
    assert Tokenizer.from_str(tok.to_str()).former_names == {"<c>": ("<a>", "<b>")}
