"""Reading, rendering and rewriting the chat templates in a tokenizer's settings."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any

from lexigraft import Tokenizer

if TYPE_CHECKING:
    from jinja2 import Environment, Template

_ROLES = ("system", "user", "assistant", "tool")
_SPEAKERS = ("", *_ROLES, *map(str.title, _ROLES), *map(str.upper, _ROLES))
_SAID = "…"
_FUNCTION = {"name": "f", "description": "d", "parameters": {"type": "object", "properties": {}}, "arguments": {}}
_TOOLS = [{"type": "function", "id": "123456789", "function": _FUNCTION}]


def _named_templates(tokenizer: Tokenizer) -> dict[str, str]:
    """The settings may hold one template, a mapping from names to templates, or a list of named ones."""
    value = tokenizer.settings.get("chat_template")
    if isinstance(value, list | tuple):
        value = {str(each.get("name")): each.get("template") for each in value if isinstance(each, Mapping)}
    named = value if isinstance(value, Mapping) else {"default": value}
    return {name: template for name, template in named.items() if isinstance(template, str)}


def templates_of(tokenizer: Tokenizer) -> list[str]:
    return list(_named_templates(tokenizer).values())


def render_chat(
    tokenizer: Tokenizer,
    messages: Sequence[Mapping[str, Any]],
    tools: Sequence[Mapping[str, Any]] | None = None,
    add_generation_prompt: bool = False,
) -> str | None:
    """A conversation in the tokenizer's chat template, as `apply_chat_template` of transformers writes it.

    The text has its special tokens, so encode it with `add_special_tokens=False`. The result is None if there is no
    template, or if the template refuses this conversation.
    """
    named = _named_templates(tokenizer)
    template = named.get("tool_use" if tools is not None and "tool_use" in named else "default")
    turns = []
    for message in messages:
        turn = {key: value for key, value in message.items() if value is not None}
        # Templates know a model's reasoning by different names.
        if reasoning := [turn[key] for key in ("reasoning_content", "thinking", "reasoning") if key in turn]:
            turn = {"thinking": reasoning[0], **turn, "reasoning_content": reasoning[0]}
        turns.append(turn)
    if template is None:
        return None
    options = {"tools": tools, "add_generation_prompt": add_generation_prompt}
    return _render(template, tokenizer, messages=turns, strftime_now=datetime.now().strftime, **options)


def _render(template: str, tokenizer: Tokenizer, **variables: Any) -> str | None:
    tokens = {key: value for key, value in tokenizer.settings.items() if key.endswith("_token")}
    extra = tokenizer.settings.get("extra_special_tokens")
    tokens |= dict(extra) if isinstance(extra, Mapping) else {}
    tokens = {key: value.get("content") if isinstance(value, Mapping) else value for key, value in tokens.items()}
    tokens |= {f"{role}_token": token for role, token in tokenizer.roles.items()}
    with suppress(Exception):  # a template is a program, and may refuse a conversation in any way
        names = {key: value for key, value in tokens.items() if isinstance(value, str)}
        return _compiled(template).render(names, documents=None, **variables)
    return None


@lru_cache(maxsize=16)
def _compiled(template: str) -> "Template":
    return _environment().from_string(template)


def template_texts(tokenizer: Tokenizer) -> list[str]:
    """What the chat templates write around what is said, such as the roles' names and a default system prompt."""
    texts: set[str] = set()
    for template in templates_of(tokenizer):
        chats = [chat.replace(_SAID, "a") for chat in sample_chats(template, tokenizer) if chat]
        parts = list(_literals(template))  # for the branches that no sample takes
        texts.update(chats, parts)
        for left, right in () if chats else pairwise(["", *parts, ""]):
            texts.update(left + name + end for name in _SPEAKERS for end in ("", right))
    return sorted(filter(None, texts))


def _literals(template: str) -> Iterator[str]:
    """A template's text and its quoted strings, but for keys, values that are compared, and messages of errors."""
    before = ("", "")
    for kind, source in _lexemes(template):
        if kind == "data":
            yield from filter(None, (source, source.strip()))
        elif kind == "string" and before[1] not in ("[", "==", "!=") and before[0] not in ("raise_exception", "get"):
            yield _value_of(source)
        before = before if kind == "whitespace" else (before[1], source)


def rewritten(template: str, change: Callable[[str, Callable[[str], str]], str]) -> str:
    """The template with a change made to its text and its quoted strings, but not to its code.

    `change` takes some text, and a function that escapes whatever it puts there.

    >>> print(rewritten("a{{ a + 'a' }}", lambda text, escape: text.replace("a", escape("it's"))))
    it's{{ a + "it's" }}
    """

    def as_text(new: str) -> str:
        return "{{ " + repr(new) + " }}" if "{" in new or new != new.strip() else new

    pieces = []
    for kind, source in _lexemes(template):
        if kind == "string" and (value := change(_value_of(source), str)) != _value_of(source):
            in_place = change(source, str)  # which keeps the author's quotes, and is right unless it needs escapes
            is_right = (
                in_place.count(source[0]) == source.count(source[0])
                and "\\" not in value
                and _value_of(in_place) == value
            )
            pieces.append(in_place if is_right else repr(value))
        else:
            pieces.append(change(source, as_text) if kind == "data" else source)
    result = "".join(pieces)
    return template if result == _with_plain_newlines(template) else result


def sample_chats(template: str, tokenizer: Tokenizer) -> list[str | None]:
    """What a template writes for a fixed list of conversations, with None for each on which it fails."""
    return [
        _render(template, tokenizer, messages=chat, tools=tools, add_generation_prompt=prompt, enable_thinking=prompt)
        for chat, tools, prompt in product(_conversations(), (None, _TOOLS), (False, True))
    ]


def _conversations() -> list[list[dict[str, Any]]]:
    def turn(role: str, **others: Any) -> dict[str, Any]:
        return {"role": role, "content": _SAID, **others}

    user, answer = turn("user"), turn("assistant", reasoning_content=_SAID)
    call, result = turn("assistant", tool_calls=_TOOLS), turn("tool", name="f", tool_call_id=_TOOLS[0]["id"])
    media = [{"type": kind, kind: _SAID} for kind in ("image", "video", "audio", "text")]
    return [
        [user],
        [user, answer, user],
        [user, call, result, answer],
        [turn("user", content=media)],
        *([turn(role), user, answer] for role in ("system", "developer")),
        *([user, answer, turn(role)] for role in ("function", "ipython", "observation")),
    ]


def _lexemes(template: str) -> Iterator[tuple[str, str]]:
    """The kind and the source of each part of a template. From a syntax error on, the rest counts as text."""
    from jinja2 import TemplateSyntaxError

    template, done = _with_plain_newlines(template), 0
    with suppress(TemplateSyntaxError):
        for _, kind, source in _environment().lex(template):
            start = template.index(source, done)  # the lexer leaves out the white space that a tag strips
            if start > done:
                yield "whitespace", template[done:start]
            yield kind, source
            done = start + len(source)
    yield "data", template[done:]


def _with_plain_newlines(template: str) -> str:
    return template.replace("\r\n", "\n").replace("\r", "\n")


def _value_of(literal: str) -> str:
    with suppress(UnicodeError):
        return literal[1:-1].encode("ascii", "backslashreplace").decode("unicode-escape")
    return literal[1:-1]


@cache
def _environment() -> "Environment":
    """A sandbox with the options, tags and functions that transformers gives to a template."""
    from jinja2.ext import Extension, loopcontrols
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Generation(Extension):
        tags = {"generation"}  # noqa: RUF012

        def parse(self, parser: Any) -> Any:
            next(parser.stream)
            return parser.parse_statements(("name:endgeneration",), drop_needle=True)

    # `raise_exception` is left undefined, so a call of it fails, as it is meant to.
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, Generation]
    )
    environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False} | options)
    environment.globals["strftime_now"] = str
    return environment
