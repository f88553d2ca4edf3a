"""The tables `vars` and `sweep`, and the references to them, such as `${size}`."""

import json
import math
import re
from collections.abc import Mapping
from itertools import product
from typing import Any, Final

from lexigraft.plugin import near_matches, quoted
from lexigraft_workflows.config.document import as_plain_data
from lexigraft_workflows.config.overrides import override
from lexigraft_workflows.config.problems import ConfigError, join

VARS: Final = "vars"
SWEEP: Final = "sweep"
_MAX_RUNS: Final = 10_000
_MAX_CHARS: Final = 1 << 20
_NAME: Final = re.compile(r"[\w-]+")
_REFERENCE: Final = re.compile(r"\$\$\{|\$\{([^{}]*)\}|\$\{")

Document = dict[str, Any]


def apply_overrides(document: Document, overrides: Mapping[str, object], own_keys: Mapping[str, object]) -> None:
    """Set each key. A variable also goes by its bare name, and moves to the table in which it is set."""
    added = []
    for key, value in overrides.items():
        tables = {name: table for name in (VARS, SWEEP) if isinstance(table := document.get(name), dict)}
        homes = {name: home for home, table in tables.items() for name in table}
        head, name, *rest = [*re.split(r"[.\[]", str(key)), ""]
        if head in homes and head not in own_keys:
            key = f"{homes[head]}.{key}"
        elif head in (VARS, SWEEP) and name and name not in homes:
            added.append((head, name, list(homes)))
        elif head in (VARS, SWEEP) and name and homes[name] != head and len(rest) == 1:
            del tables[homes[name]][name]
        override(document, key, value)
    for table, name, known in added:
        if not _is_used(name, document):
            raise ConfigError.at(join(table, name), f"the file has no such variable; {near_matches(name, known)}")


def combinations(document: Document) -> list[tuple[dict[str, Any], Document]]:
    """For each run, the values of the swept variables and the document with no reference left in it.

    >>> combinations({"sweep": {"n": [1, 2]}, "steps": [{"size": "${n}", "path": "${n}.json"}]})[1]
    ({'n': 2}, {'steps': [{'size': 2, 'path': '2.json'}]})
    """
    if VARS not in document and SWEEP not in document:
        return [({}, document)]
    fixed, swept = _table(document, VARS), _table(document, SWEEP)
    axes = {name: _axis(name, values, fixed, document) for name, values in swept.items()}
    if (runs := math.prod(map(len, axes.values()))) > _MAX_RUNS:
        raise ConfigError.at(SWEEP, f"it makes {runs:,} runs, and the limit is {_MAX_RUNS:,}")
    body = {key: value for key, value in document.items() if key not in (VARS, SWEEP)}
    scopes = (_Scope(fixed, dict(zip(axes, values, strict=True))) for values in product(*axes.values()))
    return [({name: scope.value(name, "") for name in axes}, as_plain_data(scope.fill(body, ""))) for scope in scopes]


def label_of(value: object) -> str | float:
    """A variable's value in a table or a message. A table goes by its key `name`, if it has one."""
    value = value.get("name", value) if isinstance(value, dict) else value
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        return value
    return json.dumps(value, ensure_ascii=False)


def _table(document: Document, key: str) -> dict[str, Any]:
    table = document.get(key)
    if not isinstance(table, dict | None):
        raise ConfigError.at(key, "expected a table, with a key for each variable")
    for name in table or ():
        if not _NAME.fullmatch(name):
            raise ConfigError.at(join(key, name), "a variable's name may have only letters, digits, _ and -")
    return table or {}


def _axis(name: str, values: object, fixed: Mapping[str, object], document: Document) -> list[Any]:
    path = join(SWEEP, name)
    if name in fixed:
        raise ConfigError.at(path, f"it is also in {VARS}; remove one of the two")
    if isinstance(values, str) and (lone := _REFERENCE.fullmatch(values)) and (lone[1] or "").strip() in fixed:
        values = fixed[lone[1].strip()]
    axis = values if isinstance(values, list) else [values]
    if not axis:
        raise ConfigError.at(path, "the list is empty, so there would be no run; give at least one value")
    if len(axis) > 1 and not _is_used(name, document):
        raise ConfigError.at(path, f"nothing refers to it, so its runs would be the same; write ${{{name}}} somewhere")
    seen = set()
    for at, label in enumerate(map(label_of, axis)):
        if label in seen:
            raise ConfigError.at(join(path, at), f"{quoted(str(label))} is in the list twice; remove one")
        seen.add(label)
    return axis


def _is_used(name: str, document: Document) -> bool:
    references = _REFERENCE.findall(json.dumps(document, ensure_ascii=False))
    return any(reference.strip().partition(".")[0] == name for reference in references)


class _Scope:
    """The variables of one run. A variable's value may refer to others."""

    def __init__(self, fixed: Mapping[str, object], chosen: Mapping[str, object]) -> None:
        self._written = {name: (join(VARS, name), value) for name, value in fixed.items()}
        self._written |= {name: (join(SWEEP, name), value) for name, value in chosen.items()}
        self._values: dict[str, Any] = {}
        self._open: list[str] = []

    def fill(self, value: object, path: str) -> Any:
        if isinstance(value, dict):
            table = {self._text(key, path): self.fill(item, join(path, key)) for key, item in value.items()}
            if len(table) < len(value):
                raise ConfigError.at(path, "two of its keys are the same once the variables are filled in")
            return table
        if isinstance(value, list):
            return [self.fill(item, join(path, at)) for at, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        lone = _REFERENCE.fullmatch(value)
        return self.value(lone[1], path) if lone and lone[1] is not None else self._text(value, path)

    def value(self, reference: str, path: str) -> Any:
        name, *keys = reference.strip().split(".")
        if name not in self._written:
            choices = near_matches(name, self._written) if self._written else "none is declared"
            raise ConfigError.at(path, f"unknown variable {quoted(name)}; {choices} (for the text itself, write $${{)")
        if name in self._open:
            raise ConfigError.at(path, f"the variables refer to each other: {' -> '.join([*self._open, name])}")
        if name not in self._values:
            self._open.append(name)
            place, written = self._written[name]
            self._values[name] = self.fill(written, place)
            self._open.pop()
        value = self._values[name]
        for key in keys:
            if not isinstance(value, dict) or key not in value:
                choices = near_matches(key, value) if isinstance(value, dict) else "it is not a table"
                raise ConfigError.at(path, f"the variable {quoted(name)} has no key {quoted(key)}; {choices}")
            value = value[key]
        return value

    def _text(self, text: str, path: str) -> str:
        def written(found: re.Match[str]) -> str:
            if found[0] == "$${":
                return "${"
            if found[1] is None:
                raise ConfigError.at(path, "${ is not closed by }; for the text itself, write $${")
            if isinstance(value := self.value(found[1], path), list | dict | None):
                raise ConfigError.at(path, f"{found[0]} is no string or number, so it must stand alone")
            return value if isinstance(value, str) else json.dumps(value)

        filled = _REFERENCE.sub(written, text)
        if len(filled) > len(text) + _MAX_CHARS:
            raise ConfigError.at(path, f"the variables add more than {_MAX_CHARS:,} characters, which is the limit")
        return filled
