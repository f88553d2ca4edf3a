"""The components of a version "2.0" tokenizer.json, in the terms of version "1.0"."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec
from attrs import frozen

from lexigraft import FileError
from lexigraft.plugin import Slot, decode_json, limits
from lexigraft_formats.byte_level import PATTERNS, byte_level
from lexigraft_formats.documents import Json, fits, sequence, undecoded
from lexigraft_formats.fancy_regex import to_oniguruma
from lexigraft_formats.templates import template

_Count = Annotated[int, msgspec.Meta(ge=0)]
_DEFAULTS: dict[tuple[str, str], Json] = {
    ("pre_tokenizer", "Split"): {"behavior": "Isolated", "invert": False},
    ("pre_tokenizer", "Digits"): {"individual_digits": False},
    ("decoder", "ByteLevel"): byte_level(),
}
_MEMBERS = {"normalizer": "normalizers", "pre_tokenizer": "pretokenizers", "decoder": "decoders"}


class _Regex(msgspec.Struct):
    pattern: str
    syntax: Literal["oniguruma", "fancy_regex"]


class _Metaspace(msgspec.Struct, tag="Metaspace"):
    replacement: str
    prepend: Literal["always", "first", "never"]
    whitespace_match: Literal["only_space", "any_unicode"]


class _PrefixSpace(msgspec.Struct, tag="PrefixSpace"):
    pass


class _Item(msgspec.Struct):
    seq: Literal["A", "B"] | None = None
    ids: list[_Count] | None = None
    type_id: _Count = 0


class _Template(msgspec.Struct):
    type: Literal["TemplateProcessing"]
    single: list[_Item]
    pair: list[_Item]


def components(document: Mapping[str, Any], source: str) -> Json:
    migration = _Migration(document, source)
    stages = {
        "normalizer": migration.stage("normalizer"),
        "pre_tokenizer": migration.pre_tokenizer(),
        "post_processor": migration.post_processor(),
        "decoder": migration.stage("decoder"),
    }
    return {kind: stage and undecoded(stage) for kind, stage in stages.items()} | {"model": migration.model()}


@frozen
class _Migration:
    _document: Mapping[str, Any]
    _source: str

    def stage(self, kind: str) -> Json | None:
        """Convert a component that differs only in its patterns and its defaults."""
        converted: Json | None = self._converted(self._read(self._document[kind], Any, kind), kind, kind, 0)
        return converted

    def pre_tokenizer(self) -> Json | None:
        """It takes back the work of the piece normalizer, and the spelling of bytes from the model."""
        stage = self.stage("pre_tokenizer")
        steps = [] if stage is None else [stage]
        if stage and stage.get("type") == "Sequence":
            steps = self._read(stage.get("pretokenizers", []), list[Json], "pre_tokenizer.pretokenizers")
        rewriter = self._read(self._document["piece_normalizer"], _Metaspace | _PrefixSpace | None, "piece_normalizer")
        if isinstance(rewriter, _Metaspace):
            steps = self._with_metaspace(rewriter, steps)
        prefix_space = isinstance(rewriter, _PrefixSpace)
        if self._read(self._document["model"].get("byte_level"), bool | None, "model.byte_level"):
            words = {"type": "Split", "pattern": {"Regex": PATTERNS["gpt2"]}, "behavior": "Isolated", "invert": False}
            use_regex = bool(steps) and fits(steps[-1], words)
            steps = steps[: len(steps) - use_regex]
            if not steps:
                return byte_level(add_prefix_space=prefix_space, use_regex=use_regex)
            steps.append(byte_level(use_regex=use_regex))
        if prefix_space:  # after other steps, ByteLevel would give one to every word
            steps.insert(0, {"type": "Metaspace", "replacement": " ", "prepend_scheme": "always", "split": False})
        return sequence("pretokenizers", steps)

    def post_processor(self) -> Json | None:
        found = self._read(self._document["post_processor"], _Template | None, "post_processor")
        return None if found is None else template(self._slots(found.single, "single"), self._slots(found.pair, "pair"))

    def model(self) -> dict[str, msgspec.Raw]:
        model = {key: value for key, value in self._document["model"].items() if key != "byte_level"}
        if bytes(model.get("max_input_chars_per_word", b"")) == b"null":  # no limit
            model |= undecoded({"max_input_chars_per_word": limits.MAX_TEXT_CHARS})
        return model

    def _read(self, value: object, kind: object, path: str) -> Any:
        return decode_json(msgspec.json.encode(value), kind, self._source, path)

    def _converted(self, step: Any, kind: str, path: str, depth: int) -> Any:
        """Convert a value. What is malformed, or nested too deep, is left for the loader to report."""
        if not isinstance(step, dict) or depth > limits.MAX_NESTING:
            return step
        step = _DEFAULTS.get((kind, str(step.get("type"))), {}) | step
        if isinstance(members := step.get(key := _MEMBERS[kind]), list):
            step[key] = [self._converted(one, kind, f"{path}.{key}[{at}]", depth + 1) for at, one in enumerate(members)]
        if isinstance(pattern := step.get("pattern"), dict) and "Regex" in pattern:
            regex = self._read(pattern["Regex"], _Regex, f"{path}.pattern.Regex")
            text, place = regex.pattern, f"{self._source}: {path}.pattern"
            step["pattern"] = {"Regex": text if regex.syntax == "oniguruma" else to_oniguruma(text, place)}
        return step

    def _with_metaspace(self, rewriter: _Metaspace, steps: list[Json]) -> list[Json]:
        cut = {
            "type": "Split",
            "pattern": {"String": rewriter.replacement},
            "behavior": "MergedWithNext",
            "invert": False,
        }
        split = bool(steps) and fits(steps[0], cut)
        options = {"replacement": rewriter.replacement, "prepend_scheme": rewriter.prepend, "split": split}
        steps = [{"type": "Metaspace", **options}, *steps[split:]]
        if rewriter.whitespace_match == "only_space":
            return steps
        if not split or rewriter.prepend != "always":
            raise FileError(
                f'{self._source}: piece_normalizer: whitespace_match "any_unicode" can be read only with prepend '
                '"always", and a pre-tokenizer that first splits before the replacement'
            )
        return [{"type": "WhitespaceSplit"}, *steps]

    def _slots(self, items: list[_Item], key: str) -> list[Slot]:
        slots = []
        for at, item in enumerate(items):
            place = f"{self._source}: post_processor.{key}[{at}]"
            if item.seq is not None:
                slots.append(Slot("AB".index(item.seq), item.type_id))
            elif item.ids is None:
                raise FileError(f"{place} has neither seq nor ids")
            else:
                slots += [Slot(None, item.type_id, self._token(token_id, place), token_id) for token_id in item.ids]
        return slots

    def _token(self, token_id: int, place: str) -> str:
        added = (token.content for token in self._document["added_tokens"] or () if token.id == token_id)
        if (token := next(added, None) or self._model_tokens.get(token_id)) is None:
            raise FileError(f"{place}: no token has the id {token_id}")
        return token

    @cached_property
    def _model_tokens(self) -> dict[int, str]:
        vocab = self._read(
            self._document["model"].get("vocab"), dict[str, int] | list[tuple[str, float]], "model.vocab"
        )
        if isinstance(vocab, dict):
            return {token_id: token for token, token_id in vocab.items()}
        return {token_id: token for token_id, (token, _) in enumerate(vocab)}
