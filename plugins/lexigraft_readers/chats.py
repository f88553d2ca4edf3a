"""Conversations, in the layouts in which people store them, as the messages that a chat template takes."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Final, Self, TypeAlias

from lexigraft import InvalidValueError

Message: TypeAlias = dict[str, Any]

_ROLE_KEYS: Final = ("role", "from", "speaker")
_CONTENT_KEYS: Final = ("content", "value", "text", "parts")
_CALL_KEYS: Final = ("tool_calls", "function_call")
_ROLES: Final = {
    **dict.fromkeys(("human", "prompter"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "bard", "bing", "bot", "model", "ai"), "assistant"),
    **dict.fromkeys(("observation", "function", "function_response", "tool_response"), "tool"),
}


class Chat(str):
    """A document that is a conversation. As a string it is what was said, with a line break between the parts.

    >>> chat = Chat([{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}])
    >>> chat, chat.messages[0]
    ('Hi\\nHello', {'role': 'user', 'content': 'Hi'})
    """

    messages: list[Message]
    """Each has a `role` and a string as its `content`. It may have `tool_calls`, as transformers takes them."""
    tools: list[dict[str, Any]] | None
    """The descriptions of the tools that may be called."""
    parts: tuple[str, ...]
    """What tokens are learned from: the contents, the reasoning, and the strings that go to and come from tools."""

    def __new__(cls, messages: Sequence[Mapping[str, Any]], tools: object = None) -> Self:
        turns = [turn for number, message in enumerate(messages, 1) for turn in _turns(message, number)]
        parts = tuple(part for turn in turns for part in _said(turn) if part)
        self = super().__new__(cls, "\n".join(parts))
        tools = _without_nulls(_parsed(tools))
        self.messages, self.parts = turns, parts
        self.tools = [_as_tool(tool) for tool in map(_parsed, tools)] or None if isinstance(tools, list) else None
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str.__new__, (Chat, str(self)), vars(self)


def is_chat(value: object) -> bool:
    """Whether a value is a list that starts with a message."""
    if not (isinstance(value, list | tuple) and value and isinstance(first := value[0], Mapping)):
        return False
    return any(key in first for key in _ROLE_KEYS) and any(key in first for key in (*_CONTENT_KEYS, *_CALL_KEYS))


def _parsed(value: Any) -> Any:
    """Tables and APIs often hold a list or an object as a string of JSON."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def as_messages(value: object) -> Any:
    """The list of messages that a value is or spells in JSON, and otherwise the value itself."""
    return parsed if is_chat(parsed := _parsed(value)) else value


def _without_nulls(value: Any) -> Any:
    """Parquet gives every object of a column the keys of all the others."""
    if isinstance(value, Mapping):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list | tuple) else value


def _as_tool(tool: Any) -> Any:
    return {"type": "function", "function": tool} if isinstance(tool, dict) and "name" in tool else tool


def _as_call(call: Any, number: int) -> dict[str, Any]:
    function = _parsed(call.get("function", call)) if isinstance(call, dict) else None
    if not (isinstance(function, dict) and "name" in function):
        raise InvalidValueError(f"message {number} has a tool call with no name")
    arguments: Any = next((function[key] for key in ("arguments", "input", "args") if key in function), {})
    identity = {"id": call["id"]} if "id" in call else {}
    return {**identity, "type": "function", "function": {"name": function["name"], "arguments": _parsed(arguments)}}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _turns(given: object, number: int) -> Iterator[Message]:
    """A message, after any results of tools that stand among its parts."""
    if not isinstance(given, Mapping):
        raise InvalidValueError(f"message {number} is not an object")
    message = _without_nulls(given)
    role = next((message.pop(key) for key in _ROLE_KEYS if key in message), None)
    if not isinstance(role, str):
        raise InvalidValueError(f"message {number} has no role")
    calls = [call for key in _CALL_KEYS for call in _listed(_parsed(message.pop(key, None) or []))]
    if not (calls or any(key in given for key in _CONTENT_KEYS)):
        raise InvalidValueError(f"message {number} has no content")
    content = next((message.pop(key) for key in _CONTENT_KEYS if key in message), "")
    role = _ROLES.get(role := role.strip().lower(), role)
    if role in ("function_call", "tool_call") and not isinstance(_parsed(content), str):
        role, content, calls = "assistant", "", _listed(_parsed(content))
    elif role == "tool" and not (isinstance(content, str) or _has_text_parts(content)):
        content = json.dumps(content, ensure_ascii=False, default=str)

    texts, has_results = [], False
    for part in _listed(content):
        if isinstance(part, str):
            texts.append(part)
        elif not isinstance(part, dict):
            raise InvalidValueError(f"the content of message {number} is neither a string nor a list of parts")
        elif part.get("type") == "tool_use" or "functionCall" in part:
            calls.append(part.get("functionCall", part))
        elif part.get("type") == "tool_result" or "functionResponse" in part:
            result = part["functionResponse"] if "functionResponse" in part else part.get("content", "")
            yield from _turns({"role": "tool", "content": result, "tool_call_id": part.get("tool_use_id")}, number)
            has_results = True
        elif isinstance(part.get("thinking"), str):
            message["reasoning_content"] = part["thinking"]
        elif isinstance(text := part.get("text", part.get("content") if part.get("type") == "text" else None), str):
            texts.append(text)  # any other part is an image, a sound or a file
    if calls:
        message["tool_calls"] = [_as_call(call, number) for call in calls]
    if texts or calls or not has_results:
        yield {"role": role, "content": "\n".join(texts), **message}


def _has_text_parts(content: object) -> bool:
    return isinstance(content, list) and any(isinstance(part, dict) and part.get("type") == "text" for part in content)


def _said(message: Message) -> Iterator[str]:
    reasoning = (message.get(key) for key in ("reasoning_content", "thinking", "reasoning"))
    yield next((text for text in reasoning if isinstance(text, str)), "")
    yield from _strings(_parsed(message["content"]) if message["role"] == "tool" else message["content"])
    for call in message.get("tool_calls", ()):
        yield from _strings(call["function"]["arguments"])


def _strings(value: object) -> Iterator[str]:
    """The strings among the values of some JSON. Its keys and its punctuation are nobody's words."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
