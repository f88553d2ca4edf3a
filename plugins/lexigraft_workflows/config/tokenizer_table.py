"""The `tokenizer` table of a pipeline: what to load or compose."""

from typing import Any, Final, TypeAlias

import msgspec
from attrs import field, frozen

from lexigraft import FileError, Padding, Registry, Tokenizer, Truncation
from lexigraft.plugin import Fields
from lexigraft_workflows.config.inputs import locate
from lexigraft_workflows.config.problems import ConfigError, blame
from lexigraft_workflows.config.runner import Runner

Stage: TypeAlias = str | dict[str, Any] | bool | None
"""A component's table or just its type. True keeps what was loaded, and false or null leaves the stage out."""

_STAGES: Final = ("normalizer", "pre_tokenizer", "post_processor", "decoder")


@frozen(kw_only=True)
class TokenizerTable:
    """A tokenizer to load, a preset or a model to start from, and any stages that replace its own."""

    load: str | None = None
    format: str | None = None
    options: dict[str, Any] = field(factory=dict)
    preset: str | None = None
    model: str | dict[str, Any] | None = field(default=None, metadata={"offers": "model"})
    normalizer: Stage = field(default=True, metadata={"offers": "normalizer"})
    pre_tokenizer: Stage = field(default=True, metadata={"offers": "pre_tokenizer"})
    post_processor: Stage = field(default=True, metadata={"offers": "post_processor"})
    decoder: Stage = field(default=True, metadata={"offers": "decoder"})
    truncation: Truncation | bool | None = True
    padding: Padding | bool | None = True

    def build(self, runner: Runner) -> Tokenizer:
        registry = runner.registry
        if self.load is not None and self.preset is not None:
            raise ConfigError.at("", "give load or preset, not both")
        if self.load is None and (self.format or self.options):
            raise ConfigError.at("load", "this key is required beside format and options")
        parts = self._components(registry)
        model = parts.pop("model", None)
        for key in ("truncation", "padding"):
            if (value := getattr(self, key)) is not True:
                parts[key] = value or None
        if self.load is not None:
            with blame("load"):
                base = runner.load(locate(self.load, runner.folder), self.format, self.options)
        elif self.preset is not None:
            with blame("preset"):
                base = Tokenizer.preset(self.preset, registry=registry)
        elif model is not None:
            return Tokenizer(model, registry=registry, **parts)
        else:
            raise ConfigError.at("", "give one of the keys load, preset and model")
        base = base.replace(**parts) if parts else base
        return base if model is None else base.with_model(model)

    def _components(self, registry: Registry) -> dict[str, Any]:
        parts: dict[str, Any] = {}
        problems = []
        for kind in ("model", *_STAGES):
            value = getattr(self, kind)
            try:
                if value is not True:
                    parts[kind] = None if value is None or value is False else _component(kind, value, registry)
            except FileError as error:  # it reads ": path: cause" or ": path.key is ..."
                path, _, cause = str(error).removeprefix(": ").partition(" ")
                problems.append((path.removesuffix(":"), cause if path.endswith(":") else f"it {cause}"))
        if problems:
            raise ConfigError(problems)
        return parts


def _component(kind: str, value: str | dict[str, Any], registry: Registry) -> object:
    table = {"type": value} if isinstance(value, str) else value
    try:
        values = {key: msgspec.Raw(msgspec.json.encode(item)) for key, item in table.items()}
    except UnicodeEncodeError:
        raise ConfigError.at(kind, "a string in it has a lone surrogate") from None
    return Fields(values, "", kind, registry, strict=True).build(kind)
