"""A TOML, YAML or JSON file as plain data."""

import io
import json
import math
import re
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Final

from lexigraft import FileError
from lexigraft.plugin import limits, quoted, read_text
from lexigraft_workflows.config.problems import ConfigError, join

# Each level of components is a table and a list. A few lines of YAML aliases can stand for billions of values.
_MAX_DEPTH: Final = 2 * limits.MAX_NESTING + 8
_MAX_VALUES: Final = 2_000_000


class Pairs(tuple[tuple[Any, Any], ...]):
    """A table as it was written, repeated keys included."""


def read_document(path: Path) -> dict[str, Any]:
    """The top-level table of a config. Its name tells its language."""
    text = re.sub(r"\r\n?", "\n", read_text(path))
    # Any of the suffixes will do, since Notepad makes "pipeline.toml.txt".
    known = [suffix.lower() for suffix in path.suffixes if suffix.lower() in _LANGUAGES]
    if not known:
        raise FileError(f"{path}: cannot tell its language; end its name with .toml, .yaml or .json")
    language, parse = _LANGUAGES[known[-1]]
    try:
        document = as_plain_data(parse(text) if text.strip() else None)
    except RecursionError:
        raise FileError(f"{path}: it is nested more than {_MAX_DEPTH} deep, which is the limit") from None
    except ConfigError as error:
        raise error.in_file(path) from None
    except ValueError as error:  # each parser's message gives the line
        raise FileError(f"{path}: not valid {language}: {error}") from None
    if not isinstance(document, dict) or not document:
        found = "it is not a table of keys" if document else "it is empty"
        raise FileError(f'{path}: {found}; a pipeline has the keys "tokenizer" and "steps"')
    return document


def as_plain_data(value: object, path: str = "", depth: int = 0, seen: Iterator[int] | None = None) -> Any:
    """A copy that shares nothing and holds only what JSON could."""
    seen = seen or count()
    if depth > _MAX_DEPTH or next(seen) > _MAX_VALUES:
        raise ConfigError.at("", f"it passes the limit of {_MAX_DEPTH} levels or of {_MAX_VALUES} values")
    if isinstance(value, dict | Pairs):
        table = {}
        for key, item in value.items() if isinstance(value, dict) else value:
            if not isinstance(key, str):
                raise ConfigError.at(path, f"the key {key!r:.60} is not a string; put it in quotes")
            if key in table:
                raise ConfigError.at(join(path, key), "the key is given twice; remove one")
            table[key] = as_plain_data(item, join(path, key), depth + 1, seen)
        return table
    if isinstance(value, list | tuple):
        return [as_plain_data(item, join(path, at), depth + 1, seen) for at, item in enumerate(value)]
    if isinstance(value, Path):
        return str(value)
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ConfigError.at(path, f"no key takes a value like {value!s:.60}; if it is text, put it in quotes")


def _parse_yaml(text: str) -> object:
    import yaml

    class Loader(yaml.SafeLoader):
        """Refuses repeated keys, and reads numbers and dates as YAML 1.2 does: 010 is ten, and 1:30 is text."""

        def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
            node = super().compose_mapping_node(anchor)
            names = set()
            for key, _ in node.value:
                if isinstance(key, yaml.ScalarNode):
                    if key.value in names:
                        raise ValueError(f"line {key.start_mark.line + 1}: the key {quoted(key.value)} is given twice")
                    names.add(key.value)
            return node

        def whole_number(self, node: yaml.ScalarNode) -> object:
            if ":" in node.value:
                return node.value
            digits = node.value.replace("_", "")
            return int(digits) if digits.lstrip("+-").isdigit() else self.construct_yaml_int(node)

    Loader.add_constructor("tag:yaml.org,2002:int", Loader.whole_number)
    Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)
    Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?[0-9.]*[0-9][eE][-+]?[0-9]+$"), None)
    try:
        return yaml.load(io.StringIO(text), Loader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


_LANGUAGES: Final[dict[str, tuple[str, Callable[[str], object]]]] = {
    ".toml": ("TOML", tomllib.loads),
    ".yaml": ("YAML", _parse_yaml),
    ".yml": ("YAML", _parse_yaml),
    ".json": ("JSON", partial(json.loads, object_pairs_hook=Pairs)),
}
