"""The pipeline that a tokenizer class builds in the place of a file's, and how a tokenizer differs from it.

Steps are compared as they are written, not by trying them on text. So if no difference is found, there is none.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, Final, Self, cast

import attrs
import msgspec

from lexigraft import AddedToken, Tokenizer
from lexigraft.plugin import Fields, Slot, listed, quoted
from lexigraft_formats.documents import Json, described, sequence, steps_of, undecoded
from lexigraft_formats.pretrained.classes import Choice
from lexigraft_formats.pretrained.config import ROLES, Config
from lexigraft_formats.sentencepiece.pipeline import handles_only_spaces
from lexigraft_formats.templates import slots_of, with_template

_LIST_KEYS = {"normalizer": "normalizers", "pre_tokenizer": "pretokenizers", "decoder": "decoders"}
_CUTTING = ("normalizer", "pre_tokenizer")
TIES_DIFFERENCE: Final = "does not take the leftmost of pairs with equal scores"


@attrs.frozen
class ClassPipeline:
    """What the class of a config builds under one choice of its options."""

    config: Config
    choice: Choice
    rules: Json | None
    """The file's `Precompiled` step, which many classes take over."""
    has_token: Callable[[str], bool]

    @classmethod
    def of(cls, tokenizer: Tokenizer, config: Config) -> Self:
        """Take the options from the config."""
        rules = next((step for step in steps_of(tokenizer, "normalizer") if step["type"] == "Precompiled"), None)
        choice = {name: config.get(name, bool, default) for name, default in config.tokenizer_class.options.items()}
        return cls(
            config, choice | {"rules": rules is not None}, rules, lambda token: tokenizer.token_to_id(token) is not None
        )

    @classmethod
    def fitting(cls, tokenizer: Tokenizer, config: Config) -> Self | None:
        """Find options under which the class gives a tokenizer's ids, as near to the config's as can be."""
        given = cls.of(tokenizer, config)
        values = {name: dict.fromkeys([given.choice[name], False, True]) for name in given.choice if name != "rules"}
        choices = (given.choice | dict(zip(values, row, strict=True)) for row in product(*values.values()))
        candidates = (attrs.evolve(given, choice=choice) for choice in choices)
        return next((candidate for candidate in candidates if not candidate.differences(tokenizer)), None)

    def changed_options(self) -> Choice:
        """Return the options that the config must say differently for this choice."""
        defaults = self.config.tokenizer_class.options
        stated = {name: self.config.get(name, bool, defaults[name]) for name in defaults if name != "rules"}
        return {name: self.choice[name] for name in stated if stated[name] != self.choice[name]}

    def steps(self, stage: str) -> list[Any] | None:
        """Return the steps of a stage, or None if the class keeps the file's."""
        variants = self.config.tokenizer_class.stages.get(stage, ())
        steps = next((steps for choice, steps in variants if choice.items() <= self.choice.items()), None)
        return steps and [self.rules if step == {"type": "Precompiled"} else step for step in steps]

    def templates(self) -> list[str] | None:
        """Return the templates for one text and for a pair, or None if the class keeps the file's."""
        known, templates = self.config.tokenizer_class, self.steps("template")
        for key, default in known.languages.items():
            code = self.config.get(key, str, default).strip("_")
            templates = templates and [self._with_language(text, f"{{{key}}}", code) for text in templates]
        if known.name == "WhisperTokenizer" and templates:
            language, task = self.config.get("language", str), self.config.get("task", str)
            if language and len(language) > 3:  # only the class knows the code for a name such as "french"
                return None
            prompt = "".join(f" =<|{word.lower()}|>" for word in (language, task) if word)
            templates = [text.replace(" ", f"{prompt} ", 1) for text in templates]
        return templates

    def _with_language(self, template: str, field: str, code: str) -> str:
        """A class writes the unknown token for a language that is no token."""

        def filled(word: str) -> str:
            token = word.replace(field, code)
            return token if field not in word or self.has_token(token[1:]) else "unk"

        return " ".join(map(filled, template.split()))

    def differences(self, tokenizer: Tokenizer) -> list[str]:
        """Describe what the class does differently. Each description completes a sentence that starts with "it"."""
        if not (known := self.config.tokenizer_class).known:
            return ["tokenizes in code of its own"]
        found = [*self.pipeline_differences(tokenizer), *self._template_differences(tokenizer)]
        added = {token.content for token in tokenizer.added_tokens.values()}
        if missing := [token.content for token in self.config.class_tokens() if token.content not in added]:
            found.append(f"adds the special tokens {listed(missing)}")
        if flagged := [token.content for token in self._reflagged(tokenizer)]:
            found.append(f"sets its own lstrip, rstrip, single_word or normalized on {listed(flagged)}")
        if known.renumbers and known.always_adds_tokens and not any(map(tokenizer.model.vocab.get, known.tokens)):
            found.append(f"renumbers a vocabulary that lacks {listed(known.tokens)}")
        return found

    def pipeline_differences(self, tokenizer: Tokenizer) -> list[str]:
        """Describe the differences in the normalizer, the pre-tokenizer and the model."""
        return [*self._step_differences(tokenizer), *self.model_differences(tokenizer)]

    def _step_differences(self, tokenizer: Tokenizer) -> Iterator[str]:
        for stage in _CUTTING:
            if (steps := self.steps(stage)) is None:
                continue
            ours, theirs = _essentials(steps_of(tokenizer, stage)), _essentials(steps)
            if ours != theirs:
                name = stage.replace("_", "-")
                yield f"has the {name} {_shown(theirs, ours)} in the place of {_shown(ours, theirs)}"

    def model_differences(self, tokenizer: Tokenizer) -> Iterator[str]:
        wanted, model = self.config.tokenizer_class.model, tokenizer.model
        if wanted and type(model).__name__ != wanted["type"]:
            yield f"builds a {wanted['type']} model from the vocabulary of a {type(model).__name__} model"
        elif wanted:
            for key, value in self._model_changes(tokenizer).items():
                yield f"sets the model's {key} to {msgspec.json.encode(value).decode()}"
            unknown = self.config.role_token("unk") or ""
            if wanted.get("unk_id", 0) is None and (unknown, 0.0) not in getattr(model, "pieces", ()):
                yield f"looks for an unknown token {quoted(unknown)} with the score 0, and finds none"
            if getattr(getattr(model, "merges", None), "ties", ()):
                yield TIES_DIFFERENCE

    def _model_changes(self, tokenizer: Tokenizer) -> Json:
        """Find the options that the class's model has differently, among those that can change ids."""
        wanted, model = dict(self.config.tokenizer_class.model), tokenizer.model
        if wanted.pop("type", None) != type(model).__name__:
            return {}
        unknown = self.config.role_token("unk")
        if wanted.get("unk_token"):
            wanted["unk_token"] = unknown
        if "unk_id" in wanted and wanted["unk_id"] is None:
            wanted["unk_id"] = model.vocab.get(unknown or "", getattr(model, "unk_id", None))
        suffixes, respelling = {"", wanted.get("end_of_word_suffix") or ""}, tokenizer.respelling
        has_all_bytes = respelling and all(
            char + end in model.vocab for char in respelling.alphabet for end in suffixes
        )
        spells_everything = has_all_bytes or (wanted.get("byte_fallback") and getattr(model, "byte_fallback", False))
        ignored = ("unk_token", "fuse_unk") if spells_everything else ()
        return {
            key: value
            for key, value in wanted.items()
            if key not in ignored and (value or None) != (getattr(model, key, None) or None)
        }

    def _template_differences(self, tokenizer: Tokenizer) -> Iterator[str]:
        for inputs, text in enumerate(self.templates() or (), 1):
            theirs, ours = slots_of(tokenizer, text), tokenizer.layout(inputs)
            if [(slot.sequence, slot.type_id, slot.id) for slot in theirs] != [
                (slot.sequence, slot.type_id, slot.id) for slot in ours
            ]:
                yield f"has the template {_shown_template(theirs)} in the place of {_shown_template(ours)}"
                return

    def _reflagged(self, tokenizer: Tokenizer) -> list[AddedToken]:
        """Return the added tokens whose flags the class changes, with its flags."""
        forced = self.config.tokenizer_class.forced_flags
        wanted = {token.content: forced.get("listed", {}) for token in self.config.other_special_tokens()}
        wanted |= {self.config.role_token(role) or "": forced[role] for role in ROLES if role in forced}
        present = [token for token in tokenizer.added_tokens.values() if wanted.get(token.content)]
        changed = (attrs.evolve(token, **cast(Json, wanted[token.content])) for token in present)
        return [new for old, new in zip(present, changed, strict=True) if new != old]

    def with_special_tokens(self, tokenizer: Tokenizer) -> Tokenizer:
        """Give a tokenizer the flags of the class, and its templates if it has the tokens for them."""
        if changed := self._reflagged(tokenizer):
            tokenizer = tokenizer.with_tokens(changed)
        templates = self.templates()
        if not templates or not any(self._template_differences(tokenizer)):
            return tokenizer
        if lacks_tokens(tokenizer, templates):
            return tokenizer
        return with_template(tokenizer, self.config.path, *templates)

    def with_stages(self, tokenizer: Tokenizer) -> Tokenizer:
        """Give a tokenizer the normalizer, the pre-tokenizer, the decoder and the model options of the class."""

        def build(kind: str, component: Json) -> Any:
            return Fields(undecoded(component), str(self.config.path), kind, tokenizer.registry).build(kind)

        stages: dict[str, Any] = {
            stage: (component := sequence(key, steps)) and build(stage, component)
            for stage, key in _LIST_KEYS.items()
            if (steps := self.steps(stage)) is not None
        }
        tokenizer = tokenizer.replace(**stages)
        if changes := self._model_changes(tokenizer):
            model = build("model", (described(tokenizer, "model") or {}) | changes)
            tokenizer = tokenizer.with_model(model, keep_ids=True)
        return tokenizer


def lacks_tokens(tokenizer: Tokenizer, templates: Sequence[str]) -> list[str]:
    """List the tokens that some templates need and a tokenizer lacks."""
    return list(dict.fromkeys(slot.token for text in templates for slot in slots_of(tokenizer, text) if slot.id == -1))


def writes_spaces_otherwise(tokenizer: Tokenizer, theirs: ClassPipeline) -> bool:
    """Whether a tokenizer and a class both write spaces as ▁, and differ only in the spaces that they keep or add.

    Converters of SentencePiece models have put that in many ways, of which none is exact. So here the class counts.
    """
    if any(theirs.model_differences(tokenizer)) or theirs.steps("pre_tokenizer") is None:
        return False
    ours = _essentials([step for stage in _CUTTING for step in steps_of(tokenizer, stage)])
    others = _essentials([step for stage in _CUTTING for step in theirs.steps(stage) or ()])
    rest = [[step for step in steps if not handles_only_spaces(step)] for steps in (ours, others)]
    marks = [any("▁" in step.values() for step in steps) for steps in (ours, others)]
    return rest[0] == rest[1] and all(marks)


def _essentials(steps: Sequence[Json]) -> list[Json]:
    """Put steps in one form, without what decides only offsets."""
    found = []
    for step in steps:
        # Gemma's class cuts at spaces after it has replaced them all.
        if step["type"] == "Split" and (step["pattern"], step["behavior"]) == ({"String": " "}, "MergedWithPrevious"):
            continue
        found.append({key: value for key, value in step.items() if key != "trim_offsets"})
        if step["type"] == "BertNormalizer" and step["strip_accents"] is None:
            found[-1]["strip_accents"] = step["lowercase"]
    return found


def _shown(steps: Sequence[Json], others: Sequence[Json]) -> str:
    """Name some steps, with the options in which each differs from a step of the same type among the others."""

    def name(step: Json) -> str:
        twin = step if step in others else next((other for other in others if other["type"] == step["type"]), step)
        options = ", ".join(
            f"{key}={msgspec.json.encode(value).decode():.60}" for key, value in step.items() if twin.get(key) != value
        )
        return f"{step['type']}({options})" if options else str(step["type"])

    return " + ".join(map(name, steps)) or "none"


def _shown_template(slots: Sequence[Slot]) -> str:
    names = (slot.token if slot.sequence is None else f"${'AB'[slot.sequence]}" for slot in slots)
    return quoted(
        " ".join(f"{name}{f':{slot.type_id}' * bool(slot.type_id)}" for name, slot in zip(names, slots, strict=True))
    )
