"""Classes of transformers that cut text in Python, whose files a plugin reads and writes.

Such a plugin offers an attrs class under the name of that class. Its fields are keys of tokenizer_config.json.
"""

import tempfile
import warnings
from pathlib import Path
from typing import Protocol

import attrs

from lexigraft import InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import listed
from lexigraft_formats.pretrained.config import ROLES, Config


class SuppliedClass(Protocol):
    """It may also have `other_files`: the names of files that the class needs, and that `write` cannot make."""

    def read(self, folder: Path, registry: Registry) -> Tokenizer:
        """The tokenizer of the class's files. The config's added tokens, roles and settings are applied afterwards."""

    def write(self, tokenizer: Tokenizer, folder: Path) -> None:
        """Write the class's files into an empty folder."""


def supplied_class(name: str, config: Config, registry: Registry) -> SuppliedClass | None:
    if name not in registry.names("tokenizer_class"):
        return None
    cls = registry.get("tokenizer_class", name)
    values = config.values | {f"{role}_token": config.role_token(role) for role in ROLES}
    keys = [field.alias for field in attrs.fields(cls) if field.init] if attrs.has(cls) else []
    supplied: SuppliedClass = cls(**{key: values[key] for key in keys if values.get(key) is not None})
    return supplied


def files_of(supplied: SuppliedClass, tokenizer: Tokenizer, target: Path) -> dict[str, bytes]:
    """The files from which a class gives a tokenizer's ids. They are read back, and an error says how they differ."""
    if absent := [name for name in getattr(supplied, "other_files", ()) if not (target / name).is_file()]:
        raise InvalidValueError(f"it needs {listed(absent)} in the folder")
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        supplied.write(tokenizer, folder := Path(name))
        again = supplied.read(folder, tokenizer.registry)
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
    ids, added = again.get_vocab(), {token.content for token in tokenizer.added_tokens.values()}
    if moved := [
        token for token, at in tokenizer.get_vocab().items() if ids.get(token, at if token in added else -1) != at
    ]:
        raise InvalidValueError(f"it has other ids, or none, for {listed(moved)}")
    stages = {
        "normalizer": lambda each: each.normalizer,
        "pre-tokenizer": lambda each: each.pre_tokenizer,
        "kind of model": lambda each: type(each.model),
        "template": lambda each: each.layout(2),
    }
    if other := [name for name, stage in stages.items() if stage(again) != stage(tokenizer)]:  # type: ignore[no-untyped-call]
        raise InvalidValueError(f"it has another {' and '.join(other)}")
    return files
