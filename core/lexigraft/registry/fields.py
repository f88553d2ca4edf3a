"""Components to and from their JSON objects.

By default a component's keys are its attrs fields. One whose JSON differs defines the class method
`from_fields(fields: Fields)` and the method `to_fields() -> dict`. A field that holds a sequence of
other components says of which kind, as in `attrs.field(metadata={"components": "normalizer"})`.
"""

import typing
from collections.abc import Mapping
from typing import Any, TypeVar, overload

import attrs
import msgspec

from lexigraft.base import limits
from lexigraft.base.errors import FileError, InvalidValueError, near_matches, quoted
from lexigraft.base.parsing import decode_json, nesting_error
from lexigraft.registry.catalog import Offer, Registry

T = TypeVar("T")
_REQUIRED: Any = object()
PACKAGE_KEY = "lexigraft_package"
"""Beside the `type` of a component that is not built in: the package that wrote it."""


@attrs.define
class Fields:
    """The keys of one JSON object, still undecoded. Every error names the file and the key's path."""

    values: Mapping[str, msgspec.Raw]
    source: str
    path: str
    registry: Registry
    strict: bool = False
    """Whether a key that the component never reads is an error, as in configs. tokenizer.json tolerates them."""
    depth: int = 0
    _read: set[str] = attrs.field(factory=lambda: {"type", PACKAGE_KEY}, init=False)

    def __contains__(self, key: str) -> bool:
        self._read.add(key)
        return key in self.values

    def error(self, message: str) -> FileError:
        """An error about the object; `message` starts with the key, as in `merges[3] is not a pair`."""
        return FileError(f"{self.source}: {self.path}.{message}")

    def raw(self, key: str) -> msgspec.Raw:
        """The JSON text of a key that must be there."""
        if key not in self:
            raise self.error(f"{key} is missing")
        return self.values[key]

    @overload
    def get(self, key: str, kind: type[T], default: T = ...) -> T: ...
    @overload
    def get(self, key: str, kind: object, default: object = ...) -> Any: ...
    def get(self, key: str, kind: object, default: object = _REQUIRED) -> Any:
        """A key's value, checked by msgspec against the type `kind`."""
        if key not in self and default is not _REQUIRED:
            return default
        return decode_json(self.raw(key), kind, self.source, f"{self.path}.{key}")

    def components(self, key: str, kind: str) -> tuple[Any, ...]:
        """The components in a list."""
        if self.depth >= limits.MAX_NESTING:
            raise nesting_error(self.source)
        return tuple(
            Fields(values, self.source, f"{self.path}.{key}[{at}]", self.registry, self.strict, self.depth + 1).build(
                kind
            )
            for at, values in enumerate(self.get(key, list[dict[str, msgspec.Raw]]))
        )

    def build(self, kind: str) -> Any:
        """The component that this object describes."""
        name = self.get("type", str, None) or self.registry._infer_type(kind, self.values.keys())
        if name is None:
            raise self.error("type is missing, and the other keys do not tell it")
        if PACKAGE_KEY in self.values and name not in self.registry.names(kind):
            package = quoted(self.get(PACKAGE_KEY, str))
            raise self.error(f"type {quoted(name)} was written by the package {package}; install it to load this file")
        try:
            cls = self.registry.get(kind, name)
            component = cls.from_fields(self) if hasattr(cls, "from_fields") else self.construct(cls)
        except FileError:
            raise
        except ValueError as error:
            raise FileError(f"{self.source}: {self.path}: {error}") from error
        if self.strict and (unknown := [key for key in self.values if key not in self._read]):
            raise self.error(f"{unknown[0]} is not a known key; {near_matches(unknown[0], self._read - {PACKAGE_KEY})}")
        return component

    def construct(self, cls: type[T], **known: object) -> T:
        """An attrs class, with each field that is not among `known` read from the key of its name."""
        arguments = dict(known)
        for field in _saved_fields(cls):
            name = key_of(field)
            if name in known or (name not in self and field.default is not attrs.NOTHING):
                continue
            if kind := field.metadata.get("components"):
                arguments[name] = self.components(name, kind)
            else:
                hint = typing.get_type_hints(cls)[field.name] if isinstance(field.type, str) else field.type
                arguments[name] = self.get(name, hint or Any)
        return cls(**arguments)

    @staticmethod
    def describe(kind: str, component: object, registry: Registry, used: list[Offer] | None = None) -> dict[str, Any]:
        """The reverse of `build`: a component as a JSON object. The offer behind each part is appended to `used`."""
        cls = type(component)
        offer = registry.offer_of(kind, cls)
        if used is not None:
            used.append(offer)
        head = {"type": offer.name} | ({} if offer.package == "lexigraft" else {PACKAGE_KEY: offer.package})
        if hasattr(component, "to_fields"):
            return head | dict(component.to_fields())
        if not attrs.has(cls) and getattr(component, "__dict__", None):
            raise InvalidValueError(
                f"{cls.__qualname__} cannot be saved: make it an attrs class, or give it to_fields()"
            )
        values: dict[str, Any] = {}
        for field in _saved_fields(cls):
            value = getattr(component, field.name)
            if inner := field.metadata.get("components"):
                value = [Fields.describe(inner, part, registry, used) for part in value]
            values[key_of(field)] = dict(value) if isinstance(value, Mapping) else value
        return head | values


def key_of(field: "attrs.Attribute[Any]") -> str:
    """The name that the constructor and the JSON have for a field."""
    return field.alias or field.name


def _saved_fields(cls: type) -> list["attrs.Attribute[Any]"]:
    return [field for field in attrs.fields(cls) if field.init] if attrs.has(cls) else []
