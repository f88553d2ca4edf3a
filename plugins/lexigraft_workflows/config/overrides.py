"""Changing a config's values from outside, as `--set steps.extend.new_tokens=500` does."""

import json
import re
import tomllib
from contextlib import suppress
from typing import Any

from lexigraft import InvalidValueError
from lexigraft.plugin import near_matches, quoted
from lexigraft_workflows.config.document import as_plain_data
from lexigraft_workflows.config.problems import ConfigError, join

_PART = re.compile(r'"([^"]*)"|([^."\[\]]+)')
_KEY = re.compile(r'(?:"[^"]*"|[^."\[\]]+)(?:\.(?:"[^"]*"|[^."\[\]]+)|\[-?[0-9]+\])*')


def parse_assignment(assignment: str) -> tuple[str, object]:
    """The two sides of `key=value`. The value is read as JSON or TOML if it can be, and is text otherwise.

    >>> parse_assignment("size=32_000"), parse_assignment("path=a b.txt"), parse_assignment('name="7"')
    (('size', 32000), ('path', 'a b.txt'), ('name', '7'))
    """
    key, equals, text = assignment.partition("=")
    if not (equals and key.strip()):
        raise InvalidValueError(f"{quoted(assignment)} is not of the form key=value")
    with suppress(ValueError, RecursionError):
        return key.strip(), as_plain_data(json.loads(text))
    # In TOML, "1#2" would be a number and a comment.
    if "#" not in text or text.endswith(("]", "}", "'")):
        with suppress(ValueError, RecursionError):
            return key.strip(), as_plain_data(tomllib.loads(f"value = {text}")["value"])
    return key.strip(), text


def override(document: dict[str, Any], key: str, value: object) -> None:
    """Set the value at a dotted path, making tables on the way. An item of a list goes by its index or its `type`."""
    if not (isinstance(key, str) and _KEY.fullmatch(key)):
        raise ConfigError.at("", f"cannot set {key!r}: write a path such as steps[0].corpus or steps.extend.corpus")
    parts = [in_quotes or bare for in_quotes, bare in _PART.findall(key)]
    holder: Any = document
    path = ""
    for depth, part in enumerate(parts, 1):
        if not isinstance(holder, dict | list):
            raise ConfigError.at(path, f"cannot set {key}, because this is not a table; set all of it")
        slot = _index(holder, part, path) if isinstance(holder, list) else part
        path = join(path, slot)
        if depth == len(parts):
            holder[slot] = as_plain_data(value, path)
        else:
            holder = holder.setdefault(slot, {}) if isinstance(holder, dict) else holder[slot]


def _index(items: list[Any], part: str, path: str) -> Any:
    if re.fullmatch(r"-?[0-9]{1,9}", part):
        if not -len(items) <= int(part) < len(items):
            raise ConfigError.at(path, f"there is no item {part} to set; there are {len(items)}, counted from 0")
        return int(part) % len(items)
    types = [str(item.get("type", "")) if isinstance(item, dict) else "" for item in items]
    found = [at for at, name in enumerate(types) if name.lower() == part.lower()]
    if not found:
        raise ConfigError.at(path, f"no item has the type {quoted(part)}; {near_matches(part, filter(None, types))}")
    if len(found) > 1:
        choices = " or ".join(join(path, at) for at in found)
        raise ConfigError.at(path, f"{len(found)} items have the type {quoted(part)}; write {choices}")
    return found[0]
