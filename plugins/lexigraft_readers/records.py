"""From a record with named fields, whatever file it comes from, to a document."""

from collections.abc import Mapping, Sequence
from typing import Any, Final

from lexigraft import InvalidValueError
from lexigraft.plugin import quoted
from lexigraft_readers.chats import Chat, as_messages, is_chat

CHAT_FIELDS: Final = ("messages", "conversations", "conversation")
BESIDE_A_CHAT: Final = ("system", "tools", "functions")
"""Fields that belong to the chat of their record."""

_PAIR: Final = ("prompt", "completion")
_KINDS: Final = {type(None): "null", bool: "a boolean", float: "a number", int: "a number", dict: "an object"}


def same_name(one: str, other: str) -> bool:
    """Whether two field names differ only as people's spellings of one do."""
    return one.strip().casefold() == other.strip().casefold()


def usual_fields(names: Sequence[str], chats: Sequence[str] = ()) -> Sequence[str]:
    """The fields to read if the user names none. `chats` are those of the names that are known to hold messages."""
    present = {name.strip().casefold() for name in names}
    for fields in (("text",), *zip(CHAT_FIELDS), _PAIR):
        if present.issuperset(fields):
            return fields
    return chats if len(chats) == 1 else names if len(names) == 1 else ()


def document_of(record: object, fields: Sequence[str], *, or_usual: bool = False) -> str:
    """The text of one field, or the chat that one or more fields make. Otherwise an error says what is wrong.

    With `or_usual`, a record that lacks the fields may have the usual ones, as in a file of both texts and chats.
    """
    if isinstance(record, str):
        return record
    if not isinstance(record, Mapping):
        return Chat(_messages(record, "the record"))
    if or_usual and not (fields and all(record.get(name) is not None for name in fields)):
        filled = [name for name, value in record.items() if value is not None and isinstance(name, str)]
        usual = usual_fields([*filled, ""], [name for name in filled if is_chat(record[name])])  # never a lone field
        fields = usual if any(usual) else fields or ["text"]
    values = {name: _value(record, name) for name in fields}
    if len(values) == 1 and isinstance(text := values[fields[0]], str):
        return text
    system = values.pop("system", record.get("system"))
    tools = values.pop("tools", record.get("tools") or record.get("functions"))
    messages: list[Any] = []
    question: list[str] = []
    for at, (name, value) in enumerate(values.items(), 1):
        if isinstance(value, str) and at < len(values):  # as Alpaca's instruction and input, which are one turn
            question += [value] if value else []
            continue
        messages += [{"role": "user", "content": "\n".join(question)}] if question else []
        question = []
        if isinstance(value, str):
            messages.append({"role": "assistant" if at > 1 else "user", "content": value})
        else:
            messages += _messages(value, f"the field {quoted(name)}")
    chat = Chat(messages, tools)
    if system and isinstance(system, str | list) and not any(turn["role"] == "system" for turn in chat.messages):
        return Chat([{"role": "system", "content": system}, *messages], tools)
    return chat


def _value(record: Mapping[str, Any], name: str) -> Any:
    found = [name] if name in record else [key for key in record if same_name(str(key), name)]
    if len(found) != 1:
        raise InvalidValueError(f"the record has {'more than one' if found else 'no'} field {quoted(name)}")
    return as_messages(record[found[0]]) if name.casefold() in CHAT_FIELDS else record[found[0]]


def _messages(value: Any, what: str) -> Any:
    if not (isinstance(value, list | tuple) and all(isinstance(first, Mapping) for first in value[:1])):
        kind = _KINDS.get(type(value), f"a {type(value).__name__}")
        raise InvalidValueError(f"{what} is {kind}, not a string or a list of messages")
    return value
