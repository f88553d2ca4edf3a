"""What `prune` keeps and what it gives up, whatever the model."""

import pytest

import lexigraft
from editing_support import each_style, learned, tokens
from small import TEXTS, trained
from support import corpus, reference, shared_tokenizer


@each_style
def test_vocab_size_counts_the_added_tokens_too(style):
    base = learned(style, *TEXTS).with_tokens(["<end>"])
    size = base.get_vocab_size()
    pruned = lexigraft.prune(base, TEXTS[:1], vocab_size=size - 7)
    assert pruned == lexigraft.prune(base, TEXTS[:1], 7)
    assert reference(pruned).get_vocab_size() == size - 7
    assert lexigraft.prune(base, TEXTS[:1], vocab_size=size + 1) == base


@each_style
def test_without_a_size_all_that_is_unused_goes(style):
    base = learned(style, *TEXTS)
    pruned = lexigraft.prune(base, TEXTS[:1])
    assert reference(pruned).encode(TEXTS[0], add_special_tokens=False).tokens == tokens(base, TEXTS[0])
    assert not [token for token in pruned.get_vocab() if "shell" in token or "loojub" in token]
    assert lexigraft.prune(pruned, TEXTS[:1]) == pruned
    assert tokens(lexigraft.prune(pruned, TEXTS[:1], remove=1), TEXTS[0]) != tokens(base, TEXTS[0])


@each_style
def test_a_token_to_keep_stays_and_is_still_produced(style):
    base = learned(style, *TEXTS)
    token = tokens(base, "a loojub")[-1]
    assert token not in lexigraft.prune(base, TEXTS[:1]).get_vocab()
    assert tokens(lexigraft.prune(base, TEXTS[:1], keep_tokens=iter([token])), "a loojub")[-1] == token


def test_a_token_to_keep_may_be_given_as_text():
    assert "Ġloojub" in lexigraft.prune(learned("gpt2", *TEXTS), TEXTS[:1], keep_tokens=[" loojub"]).get_vocab()


@each_style
@pytest.mark.parametrize("as_list", [False, True])
def test_a_chat_keeps_its_tokens(style, as_list):
    jinja2 = pytest.importorskip("jinja2")
    template = (
        "{% for message in messages %}{{ '<turn>' + message['role'] + ':\\n' + message['content'] }}{% endfor %}"
        "{%- if true -%}\n  <turn>system:\nyou are a helpful robot{% endif %}"
    )
    chat = jinja2.Template(template).render(messages=[{"role": r, "content": ""} for r in ("user", "assistant")])
    base = learned(style, *TEXTS, *chat.split("<turn>")).with_tokens(["<turn>"])
    settings = {"chat_template": [{"name": "default", "template": template}] if as_list else template}
    assert tokens(lexigraft.prune(base, TEXTS[:1]), chat) != tokens(base, chat)
    assert tokens(lexigraft.prune(base.replace(settings=settings), TEXTS[:1]), chat) == tokens(base, chat)


@each_style
def test_of_tokens_that_the_corpus_lacks_those_of_its_script_stay_longest(style):
    base = learned(style, *TEXTS[:3], *["что это такое было"] * 9, "on the sofa")
    english = [text for text in TEXTS[:3] for _ in range(100)]
    foreign = base.get_vocab_size() - learned(style, *TEXTS[:3], "on the sofa", " ".join("чтоэакебыл")).get_vocab_size()
    pruned = lexigraft.prune(base, english, remove=foreign // 2)
    assert tokens(pruned, "on the sofa") == tokens(base, "on the sofa")
    assert tokens(pruned, "что это такое было") != tokens(base, "что это такое было")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"remove": 1, "vocab_size": 290}, "give only one"),
        ({"vocab_size": 10}, "at most 43 can go"),
        ({"vocab_size": "290"}, "vocab_size must be a whole number"),
        ({"keep_tokens": "sea"}, r"as in \['sea'\]"),
        ({"keep_tokens": [5]}, "must hold tokens, not 5"),
        ({"keep_tokens": ["sofa"]}, '"sofa", which is no token'),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(lexigraft.InvalidValueError, match=message):
        lexigraft.prune(trained("gpt2"), TEXTS, **options)


@pytest.mark.shared
@pytest.mark.slow
def test_a_multilingual_model_pruned_on_manuals_keeps_everyday_english_and_not_russian():
    pruned = lexigraft.prune(shared_tokenizer("xlmr"), corpus("english")[::10] + corpus("estonian"), vocab_size=50_000)
    assert {"▁sofa", "▁что"} & pruned.get_vocab().keys() == {"▁sofa"}
