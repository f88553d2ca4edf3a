"""The text to keep, a chat template's own words and a model's prompts keep their tokens in every operation."""

import json

import pytest

import lexigraft
from editing_support import ENGLISH, each_style, learned, tokens
from lexigraft import InvalidValueError, Tokenizer
from lexigraft_bpe import parity_bpe
from lexigraft_editing import add_terms, render_chat

TEMPLATE = (
    "{% if messages[0].role != 'system' %}system\nyou are the shore\n{% endif %}"
    "{% for m in messages %}{{ m.role }}\n{{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}{{ 'assis' ~ 'tant' }}\n{% endif %}"
)
HEADER = "system\nyou are the shore\nuser\na\nassistant\n"
PROMPT = "summarize the sea: "
CHATS = [f"{HEADER}{PROMPT}meri on vaikne"] * 5


def base(style, tmp_path):
    """As it comes from a model's folder."""
    learned(style, *ENGLISH, "y m z i : meri").replace(settings={"chat_template": TEMPLATE}).save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"task_specific_params": {"short": {"prefix": PROMPT}}}))
    (tmp_path / "config_sentence_transformers.json").write_text(json.dumps({"prompts": {"query": "shells: "}}))
    return Tokenizer.from_pretrained(tmp_path)


def written(tok):
    return [tokens(tok, text) for text in (HEADER, f"{PROMPT}a", "shells: a")]


OPERATIONS = {
    "extend": lambda tok: lexigraft.extend(tok, CHATS, 200),
    "prune": lambda tok: lexigraft.prune(tok, ["a"]),
    "remove": lambda tok: lexigraft.remove(tok, pattern="sh|he|se"),
    "borrow": lambda tok: lexigraft.borrow(tok, learned("gpt2", CHATS[0]), CHATS, 200),
    "terms": lambda tok: add_terms(tok, ["assistant", "summarize", "the shore", "vaikne"]),
}


@pytest.mark.filterwarnings("ignore::lexigraft.LexigraftWarning")
@each_style
@pytest.mark.parametrize("operation", OPERATIONS)
def test_what_the_template_and_the_config_write_keeps_its_tokens(style, operation, tmp_path):
    old = base(style, tmp_path)
    new = OPERATIONS[operation](old)
    assert new.get_vocab() != old.get_vocab()
    assert written(new) == written(old)
    assert written(OPERATIONS[operation](old.replace(settings={}))) != written(old)


@pytest.mark.filterwarnings("ignore:the texts gave only")
def test_superwords_and_parity_leave_it_alone_too(tmp_path):
    old = base("llama3", tmp_path)
    spanning = lexigraft.extend(old, CHATS, 60, superwords=30)
    assert tokens(spanning, " on vaikne") == ["ĠonĠvaikne"] or len(tokens(spanning, " meri on vaikne")) == 1
    assert written(spanning) == written(parity_bpe(old, [CHATS, CHATS], new_tokens=60)) == written(old)


def test_a_word_of_the_template_is_not_folded(tmp_path):
    with pytest.raises(InvalidValueError, match=r'cannot fold "assistant": the chat template'):
        lexigraft.fold(base("gpt2", tmp_path), ["vaikne", "assistant"])


def test_the_prompts_travel_with_the_tokenizer(tmp_path):
    old = base("bert", tmp_path / "model")
    old.save_pretrained(tmp_path / "alone")
    assert written(lexigraft.prune(Tokenizer.from_pretrained(tmp_path / "alone"), ["a"])) == written(old)


@each_style
def test_pruning_leaves_the_text_to_keep_as_it_was(style):
    old, kept = learned(style, *ENGLISH), "she sells sea shells"
    assert tokens(lexigraft.prune(old, ["the sun"], keep=[kept]), kept) == tokens(old, kept)
    assert tokens(lexigraft.prune(old, ["the sun"]), kept) != tokens(old, kept)


def test_a_chat_is_written_in_the_template():
    tok, chat = learned("gpt2", *ENGLISH), [{"role": "user", "content": "a", "name": None}]
    named = {"default": TEMPLATE, "tool_use": "{{ tools | tojson }}{{ eos_token }}{{ 'name' in messages[0] }}"}
    assert render_chat(tok, chat) is None
    assert render_chat(tok.replace(settings={"chat_template": "{{ raise_exception('no') }}"}), chat) is None
    tok = tok.replace(settings={"chat_template": named})
    assert render_chat(tok, chat, add_generation_prompt=True) == HEADER
    assert render_chat(tok, chat, [{"name": "<é>"}]) == '[{"name": "<é>"}]<|endoftext|>False'


def test_a_file_to_keep_is_kept_whole_and_line_by_line(tmp_path):
    (tmp_path / "kept.txt").write_text(text := "sea):\n\n    shore\n")
    old = learned("llama3", *ENGLISH, ":\n\n")
    new = lexigraft.extend(old, [text, "sea):", "vaikne"] * 3, 3, keep=lexigraft.Corpus(tmp_path))
    assert [tokens(new, each) for each in (text, "sea):")] == [tokens(old, each) for each in (text, "sea):")]
