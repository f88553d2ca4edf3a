"""A new name reaches the settings and the chat templates, or nothing is renamed."""

import jinja2
import pytest

import lexigraft
from lexigraft import AddedToken, InvalidValueError
from small import trained


def chat_tokenizer(template, tokens=("<|user|>", "<a>", "<b>", "<a>!"), **settings):
    tok = trained("gpt2").with_tokens([AddedToken(token, special=True) for token in tokens])
    return tok.replace(settings={"chat_template": template, **settings})


def rendered(tok):
    template = jinja2.Template(tok.settings["chat_template"], trim_blocks=True, lstrip_blocks=True)
    return template.render(messages=[{"role": "user", "content": "hi"}], text="hi")


def test_every_setting_follows_a_swap_and_a_longer_token_stays():
    named = [{"name": "default", "template": "<a>{{ text }}<b><a>!"}]
    tok = chat_tokenizer(named, image_token="<a>", extra_special_tokens=["<b>", "<|user|>"], model_max_length=8)
    assert lexigraft.rename(tok, {"<a>": "<b>", "<b>": "<a>"}).settings == {
        "chat_template": [{"name": "default", "template": "<b>{{ text }}<a><a>!"}],
        "image_token": "<b>",
        "extra_special_tokens": ["<a>", "<|user|>"],
        "model_max_length": 8,
    }


@pytest.mark.parametrize("name", ["<it's>", '<"x">', "<a\\n>", "{{ x }}", "<{%>", "\n<x> ", "<ü>"])
def test_any_new_name_is_written_as_it_is(name):
    template = "{% if true -%}\r\n  <a>{% endif %}{{ '<a>\\n' + text + \"<a>\" }}{# <a> #}{{ '\\u003ca>' }}"
    assert rendered(lexigraft.rename(chat_tokenizer(template), {"<a>": name})) == f"{name}{name}\nhi{name}{name}"


def test_a_template_keeps_its_form():
    template = "{%- generation -%}\n  {{- \"<a>\\n\" + '<a>' -}}  \n{%- endgeneration %}\n"
    renamed = lexigraft.rename(chat_tokenizer(template), {"<a>": "<c>"})
    assert renamed.settings["chat_template"] == template.replace("<a>", "<c>")


def test_a_token_that_is_a_plain_word_is_not_renamed_in_code():
    tok = chat_tokenizer("text {{ text }}", ["text"], tool_token="text")
    assert lexigraft.rename(tok, {"text": "<t>"}).settings == {"chat_template": "<t> {{ text }}", "tool_token": "<t>"}


def test_a_template_that_builds_the_name_is_refused():
    tok = chat_tokenizer("{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}{% endfor %}")
    with pytest.raises(InvalidValueError, match=r'would write "<\|user\|>.*in place of "<\|human\|>'):
        lexigraft.rename(tok, {"<|user|>": "<|human|>"})
    assert rendered(lexigraft.rename(tok, {"<a>": "<c>"})) == "<|user|>hi"
    with pytest.warns(lexigraft.LexigraftWarning, match="chat template or a prompt needs"):
        assert lexigraft.remove(tok, ["<|user|>"]).get_vocab() == tok.get_vocab()


def test_a_token_that_the_template_writes_by_its_role_follows():
    tok = chat_tokenizer("{{ eos_token }}").with_roles(eos="<a>")
    assert lexigraft.rename(tok, {"<a>": "<c>"}).roles["eos"] == "<c>"
