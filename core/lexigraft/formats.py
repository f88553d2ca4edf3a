"""Other ways to keep a tokenizer on disk, and the choice among them by name or by path."""

import os
from collections.abc import Mapping
from typing import Final, Protocol, runtime_checkable

import attrs

from lexigraft.errors import FileError, InvalidTypeError, InvalidValueError, PluginError, near_matches, quoted, warn
from lexigraft.files import StrPath
from lexigraft.registry import Registry, default_registry
from lexigraft.tokenizer import Tokenizer

DEFAULT_FORMAT: Final = "tokenizer.json"
HUB_FORMAT: Final = "transformers"


@runtime_checkable
class Format(Protocol):
    """A way to keep a tokenizer on disk. Its options are its attrs fields."""

    @staticmethod
    def recognizes(path: str) -> bool:
        """Whether a path, which may not exist yet, is one of this format's."""

    def read(self, source: StrPath, registry: Registry) -> Tokenizer: ...

    def write(self, tokenizer: Tokenizer, target: StrPath) -> None:
        """Save so that the format's own library gives the same ids, or refuse and name what it cannot hold."""


@attrs.frozen
class TokenizerJson:
    """The default format. It claims no path, and gets those that no other format claims."""

    @staticmethod
    def recognizes(path: str) -> bool:
        return False

    def read(self, source: StrPath, registry: Registry) -> Tokenizer:
        return Tokenizer.from_file(source, registry=registry)

    def write(self, tokenizer: Tokenizer, target: StrPath) -> None:
        tokenizer.save(target)


def load(
    source: StrPath, *, format: str | None = None, registry: Registry | None = None, **options: object
) -> Tokenizer:
    """Read a tokenizer from a file, a folder or a hub id.

    Without `format`, the path decides. `options` are those of the format, such as `pattern` for a tiktoken file.
    """
    registry = registry or default_registry()
    path = _checked(source)
    is_json = path.lower().endswith(".json")
    if format is None and is_json and not options:
        # Nearly always a tokenizer.json, so the other formats are imported only if it is not.
        try:
            return TokenizerJson().read(path, registry)
        except FileError:
            if (format := _recognize(path, registry)) is None:
                raise
    # What is not on disk may be on the hub.
    fallback = DEFAULT_FORMAT if is_json or os.path.lexists(path) else HUB_FORMAT
    return _build(format or _recognize(path, registry) or fallback, registry, options).read(path, registry)


def export(tokenizer: Tokenizer, target: StrPath, *, format: str | None = None, **options: object) -> None:
    """Save a tokenizer in the format that is named, or else in the one that the path suggests.

    An existing folder, or a path that ends with a slash, gets a transformers folder.
    """
    if not isinstance(tokenizer, Tokenizer):
        raise InvalidTypeError(f"export takes first a Tokenizer, not a {type(tokenizer).__name__}")
    path = _checked(target)
    name = format or _recognize(path, tokenizer.registry) or (HUB_FORMAT if path.endswith("/") else DEFAULT_FORMAT)
    _build(name, tokenizer.registry, options).write(tokenizer, path)


def _checked(path: object) -> str:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not text or "\0" in text:
        raise InvalidTypeError(f"expected the path of a tokenizer, not {path!r}")
    return text


def _recognize(path: str, registry: Registry) -> str | None:
    claims = []
    for name in registry.names("format"):
        try:
            if registry.get("format", name).recognizes(path):
                claims.append(name)
        except PluginError as error:
            warn(str(error))
    if len(claims) > 1:
        raise InvalidValueError(f"{path}: it could be in the format {' or '.join(map(quoted, claims))}; name one")
    return claims[0] if claims else None


def _build(name: str, registry: Registry, options: Mapping[str, object]) -> Format:
    cls = registry.get("format", name)
    known = [field.alias for field in attrs.fields(cls) if field.init] if attrs.has(cls) else []
    for key in options:
        if key not in known:
            raise InvalidValueError(f"the format {name} has no option {quoted(key)}; {near_matches(key, known)}")
    built: Format = cls(**options)
    return built
