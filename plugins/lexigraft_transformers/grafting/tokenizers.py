"""The tokenizer that came with a model, as its users get it from AutoTokenizer."""

import json
import os
import tempfile
import warnings
from contextlib import suppress
from os import PathLike
from pathlib import Path

import attrs

from lexigraft import FileError, InvalidValueError, LexigraftError, Registry, Tokenizer
from lexigraft.plugin import counted, listed, warn
from lexigraft_transformers.correspondence import Vocabulary
from lexigraft_transformers.grafting.inheritance import descends, frame_of, framed_like
from lexigraft_transformers.grafting.loaders import Loaded, NotLoadedError, class_in_own_code, read_as_class
from lexigraft_transformers.grafting.plan import GraftPlan
from lexigraft_transformers.grafting.sample_texts import ids_of, texts_for


def own_tokenizer(folder: str | PathLike[str], registry: Registry) -> Tokenizer:
    """The tokenizer that gives the ids which AutoTokenizer gives for a model's folder. If there is none, refuse."""
    return OwnTokenizer(Path(folder), registry, folder).tokenizer


class OwnTokenizer:
    """A folder's tokenizer, once it is known to give AutoTokenizer's ids. `name` is the folder's in messages."""

    def __init__(self, folder: Path, registry: Registry, name: object = None) -> None:
        self._folder, self._name = folder, name or folder
        self.loaded: Loaded | None = None
        if (own_class := class_in_own_code(folder)) and own_class not in registry.names("tokenizer_class"):
            raise self._refusal(
                f"its class {own_class} is code that came with the model, which is never run. A plugin can supply that "
                "class. If its files give the right ids without that code, delete auto_map in tokenizer_config.json"
            )
        try:
            self.loaded = loaded = Loaded(folder)
        except NotLoadedError as error:
            self.tokenizer, doubts = read_as_class(folder, registry)
            if doubts:
                raise self._refusal(f"{doubts[0]}; and {error}, so that cannot be tried") from None
            return
        if loaded.backend is None and loaded.name not in registry.names("tokenizer_class"):
            raise self._refusal(
                f"its class {loaded.name} cuts text in Python code of its own, which no tokenizer.json can hold. "
                "A plugin can supply that class, through the hook lexigraft_tokenizer_classes"
            )
        self.tokenizer = read_as_class(folder, registry)[0]
        self._agree_with(loaded)

    def _agree_with(self, loaded: Loaded) -> None:
        texts = texts_for(Vocabulary(self.tokenizer), loaded.auto.get_added_vocab())
        texts = [text for text in texts if not loaded.lacks_characters(text)]
        if not (difference := loaded.difference(self.tokenizer, texts)):
            return
        # Each version of transformers builds some classes in its own way, and its backend tells which.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            from lexigraft_transformers.backend.components import tokenizer_from_json

            theirs = tokenizer_from_json(loaded.auto.backend_tokenizer.to_str(), self.tokenizer.registry)
            roles = {role: getattr(loaded.auto, f"{role}_token") for role in self.tokenizer.roles}
            theirs = theirs.replace(roles=roles, settings=self.tokenizer.settings)
            # A class that does not find its files makes up a few tokens, which are not those of the weights.
            is_whole = theirs.get_vocab_size() >= 0.9 * len(self.tokenizer.model.vocab)
            if is_whole and not loaded.difference(theirs, texts):
                self.tokenizer = theirs
                return
        raise self._refusal(f"AutoTokenizer, with the class {loaded.name}, {difference}")

    def _refusal(self, reason: str) -> FileError:
        return FileError(f"{self._name}: not grafted, as lexigraft cannot vouch for its tokenizer: {reason}")

    def cuts_like(self, other: Tokenizer) -> bool:
        own = self.tokenizer
        return other is own or (_cutting(other), other.get_vocab()) == (_cutting(own), own.get_vocab())

    def followed_by(self, new: Tokenizer) -> tuple[Tokenizer, list[str]]:
        """Make to a changed copy of the folder's files the changes that the class makes to them.

        Also returns the line for the report, if files and class disagree. A tokenizer that has all of the folder's
        settings but its class was read with pipeline="file", and stays as it is.
        """
        own, path = self.tokenizer, self._folder / "tokenizer.json"
        if new.settings and own.settings.keys() - new.settings.keys() == {"tokenizer_class"}:
            return new, []
        starts = [Tokenizer.from_file(path, registry=own.registry)] if path.is_file() else []
        starts += filter(None, [tokenizer_on_disk(self._folder, own.registry)])
        if not any(_cutting(new) == _cutting(start) for start in (*starts, own)) or not descends(own, new):
            return new, []
        if start := next((start for start in starts if _cutting(start) == _cutting(new)), None):
            new = _changed_alike(new, start, own)
        texts = texts_for(Vocabulary(own), ())
        if all(ids_of(start, text) == ids_of(own, text) for start in starts[:1] for text in texts):
            return new, []
        name = self.loaded.name if self.loaded else own.settings.get("tokenizer_class")
        return new, [
            f"tokenizer: the base's files and its class {name} cut some text differently. The class is followed, as "
            "AutoTokenizer does, and the saved tokenizer.json agrees with it"
        ]


def _cutting(tokenizer: Tokenizer) -> tuple[object, ...]:
    return tokenizer.normalizer, tokenizer.pre_tokenizer, type(tokenizer.model)


def _changed_alike(new: Tokenizer, start: Tokenizer, own: Tokenizer) -> Tokenizer:
    """Change `new` as `start` was changed into `own`, wherever it is still like `start`."""
    if _cutting(start) != _cutting(own) and type(new.model) is type(own.model):
        new = new.replace(normalizer=own.normalizer, pre_tokenizer=own.pre_tokenizer, decoder=own.decoder)
    before, now = ({token.content: token for token in each.added_tokens.values()} for each in (start, new))
    renamed = {name: token for token, names in new.former_names.items() for name in names}
    if changed := [
        attrs.evolve(token, id=None)
        for _, token in sorted(own.added_tokens.items())
        if _flags(now.get(token.content)) == _flags(before.get(token.content)) != _flags(token)
        if token.content not in renamed
    ]:
        new = new.with_tokens(changed)
    names = {name: token for name, token in renamed.items() if new.token_to_id(name) is None}
    is_unchanged = frame_of(new, {}) == frame_of(start, names) != frame_of(own, names)
    return framed_like(own, new, names) if is_unchanged else new


def _flags(token: object) -> list[object]:
    return [getattr(token, flag, None) for flag in ("special", "lstrip", "rstrip", "single_word", "normalized")]


def tokenizer_on_disk(model: str | PathLike[str], registry: Registry) -> Tokenizer | None:
    """The tokenizer in a model's folder, or in the hub's cache, if there is one. Only its tokens can be relied on."""
    with suppress(LexigraftError), warnings.catch_warnings(action="ignore"):
        return Tokenizer.from_pretrained(model, registry=registry, local_files_only=not os.path.isdir(model))
    return None


def check_is_own(plan: GraftPlan, own: Tokenizer, place: str | PathLike[str]) -> None:
    """Refuse an old tokenizer that would take trained rows for spare ones, or for those of other tokens."""
    old, added = plan.tokens.old, own.added_tokens
    strangers = [
        token
        for token, at in sorted(own.get_vocab().items(), key=lambda entry: entry[1])
        if at < plan.size and old.ids.get(token) != at
        if not (at in old.added or (at in added and at in old.tokens))  # a reserved token may have been renamed
    ]
    if strangers:
        raise FileError(
            f"{place}: the old tokenizer is not this model's, which has {counted(len(strangers), 'token')} that it "
            f"lacks or numbers otherwise, such as {listed(strangers[:3])}; use Tokenizer.from_pretrained on the model"
        )


def warn_of_other_ids(tokenizer: Tokenizer, model_type: str, place: str) -> None:
    """Warn if AutoTokenizer would not run this tokenizer as it is beside such a model. A trial save finds that out."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True, action="always") as caught:
        Path(folder, "config.json").write_text(json.dumps({"model_type": model_type}), "utf-8")
        try:
            tokenizer.save_pretrained(folder)
        except InvalidValueError:
            return
    for warning in caught or ():
        if f"model type {model_type}" in (message := str(warning.message)):
            warn(f"{place}: {message.partition(': ')[2]}")
