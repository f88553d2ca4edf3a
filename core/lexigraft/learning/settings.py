"""The one change that the core makes to a tokenizer's settings, which it otherwise only carries."""

import re
from collections.abc import Iterable, Mapping
from typing import Any


def renamed_settings(settings: Mapping[str, Any], names: Mapping[str, str], others: Iterable[str]) -> dict[str, Any]:
    """The settings with tokens under their new names, in lists of tokens and in the text of chat templates.

    `others` are the added tokens. One that has a renamed token inside it stays as it is.

    >>> renamed_settings({"chat_template": "<r0>{{ text }}<r0>!"}, {"<r0>": "<user>"}, ["<r0>!"])
    {'chat_template': '<user>{{ text }}<r0>!'}
    """
    # A token that is a plain word could as well be a template's variable, or its prose.
    marked = [name for name in names if not re.fullmatch(r"[\w\s]+", name)]
    tokens = {*marked, *(other for other in others if any(name in other for name in marked))}
    pattern = re.compile("|".join(map(re.escape, sorted(tokens, key=len, reverse=True))) or "(?!)")

    def rename(value: Any) -> Any:
        if isinstance(value, str):
            return names.get(value) or pattern.sub(lambda found: names.get(found[0], found[0]), value)
        if isinstance(value, Mapping):
            return {key: rename(member) for key, member in value.items()}
        return [rename(member) for member in value] if isinstance(value, list | tuple) else value

    return {key: rename(value) for key, value in settings.items()}
