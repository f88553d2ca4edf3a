from lexigraft.learning.settings import renamed_settings


def test_tokens_are_renamed_wherever_settings_name_them():
    settings = {
        "image_token": "<a>",
        "extra_special_tokens": ["<b>", "<c>"],
        "chat_template": [{"name": "default", "template": "<a>{{ text }}<b>"}],
        "model_max_length": 8,
    }
    assert renamed_settings(settings, {"<a>": "<b>", "<b>": "<a>"}, ["<a>", "<b>", "<c>"]) == {
        "image_token": "<b>",
        "extra_special_tokens": ["<a>", "<c>"],
        "chat_template": [{"name": "default", "template": "<b>{{ text }}<a>"}],
        "model_max_length": 8,
    }


def test_a_token_that_is_a_plain_word_is_not_renamed_inside_a_template():
    settings = {"tool_token": "text", "chat_template": "{{ text }}"}
    assert renamed_settings(settings, {"text": "<t>"}, ["text"]) == {"tool_token": "<t>", "chat_template": "{{ text }}"}
