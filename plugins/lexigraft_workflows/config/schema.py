"""The JSON Schema of pipeline files, for editors. It covers what the installed plugins offer."""

import inspect
import typing
from pathlib import Path
from typing import Any, Final

import attrs

from lexigraft import Corpus, Registry
from lexigraft.plugin import Step
from lexigraft_workflows.config.inputs import CorpusTable
from lexigraft_workflows.config.pipeline import SCHEMA_KEY, PipelineFile
from lexigraft_workflows.config.sources import Mixture, MixtureKey
from lexigraft_workflows.config.structuring import fields_of, is_list, is_literal, is_mapping, is_table, is_union
from lexigraft_workflows.declarations.catalog import classes_of
from lexigraft_workflows.declarations.step import step_for

Schema = dict[str, Any]

_SCALARS: Final[dict[object, str]] = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    Path: "string",
    type(None): "null",
}
_TYPE_OPTIONAL: Final = ("trainer", "executor")


def json_schema(registry: Registry) -> Schema:
    writer = _Writer(registry)
    root = writer.table(PipelineFile)
    root["properties"][SCHEMA_KEY] = {"type": "string"}
    head = {SCHEMA_KEY: "http://json-schema.org/draft-07/schema#", "title": "lexigraft pipeline"}
    return head | root | {"definitions": writer.definitions}


def _or_reference(schema: Schema) -> Schema:
    """Any value may be written as a reference to a variable."""
    return schema if schema in ({}, {"type": "string"}) else {"anyOf": [schema, {"$ref": "#/definitions/reference"}]}


class _Writer:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.definitions: dict[str, Schema] = {"reference": {"type": "string", "pattern": r"\$\{.+\}"}}
        self._open: list[type] = []

    def value(self, hint: Any, kind: str | None = None) -> Schema:
        """The schema of a type. With `kind`, its tables describe registered classes of that kind."""
        arguments = typing.get_args(hint)
        if is_union(hint):
            return {"anyOf": [self.value(member, kind) for member in arguments]}
        if is_literal(hint):
            return {"enum": list(arguments)}
        if hint is Step:
            return self.offers("step")
        if hint is Mixture:
            return self.value(MixtureKey)
        if hint is Corpus:
            return self.value(str | list[str] | CorpusTable)
        if kind and hint is str:
            return {"enum": self.registry.names(kind)}
        if is_mapping(hint):
            values = self.value(arguments[1]) if arguments else {}
            return self.offers(kind) if kind else {"type": "object", "additionalProperties": values}
        if is_list(hint):
            return {"type": "array", "items": _or_reference(self.value(arguments[0])) if arguments else {}}
        if is_table(hint) and hint not in self._open:
            return self.table(hint)
        return {"type": _SCALARS[hint]} if hint in _SCALARS else {}

    def table(self, cls: Any) -> Schema:
        summary = {"description": inspect.cleandoc(cls.__doc__).partition("\n\n")[0]} if cls.__doc__ else {}
        if not is_table(cls) or hasattr(cls, "from_fields"):  # it reads its keys in its own way
            return summary | {"type": "object", "properties": {}}
        self._open.append(cls)
        properties: dict[str, Schema] = {}
        required = []
        for field in fields_of(cls):
            key = getattr(field, "alias", field.name)
            if kind := field.metadata.get("components"):
                properties[key] = {"type": "array", "items": self.offers(kind)}
            else:
                hint = typing.get_type_hints(cls)[field.name] if isinstance(field.type, str) else field.type
                properties[key] = self.value(hint, field.metadata.get("offers"))
            properties[key] = _or_reference(properties[key])
            if help := field.metadata.get("help"):
                properties[key] = properties[key] | {"description": help}
            if isinstance(field.default, str | int | float):
                properties[key] = properties[key] | {"default": field.default}
            elif field.default is attrs.NOTHING or field.default is getattr(field, "default_factory", attrs.NOTHING):
                required.append(key)
        self._open.pop()
        body = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        return summary | body

    def offers(self, kind: str) -> Schema:
        """A reference to the tables of one kind, told apart by `type`."""
        if kind not in self.definitions:
            classes = classes_of(kind, self.registry, step_for)
            schema: Schema = {"type": "object", "properties": {"type": _or_reference({"enum": list(classes)})}}
            self.definitions[kind] = schema
            if kind not in _TYPE_OPTIONAL:
                schema["required"] = ["type"]
            for name, cls in classes.items():
                table = self.table(cls)
                table["properties"]["type"] = {"const": name}
                condition = {"properties": {"type": {"const": name}}, "required": ["type"]}
                schema.setdefault("allOf", []).append({"if": condition, "then": table})
        return {"$ref": f"#/definitions/{kind}"}
