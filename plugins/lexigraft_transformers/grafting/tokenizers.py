"""The tokenizer that came with a model, and what a new one inherits from it."""

import json
import os
import tempfile
import warnings
from contextlib import suppress
from os import PathLike
from pathlib import Path

import lexigraft
from lexigraft import FileError, InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import counted, listed, warn
from lexigraft_transformers.correspondence import Correspondence
from lexigraft_transformers.grafting.plan import GraftPlan


def own_tokenizer(model: str | PathLike[str], registry: Registry) -> Tokenizer:
    """The tokenizer in a model's folder, or in the hub's cache. Only its tokens matter, so it is read quietly."""
    with warnings.catch_warnings(action="ignore"):
        return Tokenizer.from_pretrained(model, registry=registry, local_files_only=not os.path.isdir(model))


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


def inheriting(new: Tokenizer, old: Tokenizer, tokens: Correspondence) -> Tokenizer:
    """`new` with the roles and settings of `old` that it does not state. A lone tokenizer.json has no chat template."""
    names = {tokens.old.tokens[old_id]: tokens.new.tokens[at] for old_id, at in tokens.moved.items()}
    settings = old.settings
    roles: dict[str, str | None] = {}
    if settings.keys() - new.settings.keys() and tokens.renamed:
        with suppress(InvalidValueError):  # they may be tokens of another pipeline that only have the same role
            settings = lexigraft.rename(old, tokens.renamed).settings
    for role, token in old.declared_roles.items():
        guess = new.roles.get(role)
        if token is not None and token in names and (token in tokens.new.ids or guess is None):
            roles[role] = names[token]
        elif token is None and (guess is None or guess in tokens.old.ids):
            roles[role] = None
    if roles.keys() <= new.declared_roles.keys() and settings.keys() <= new.settings.keys():
        return new
    return new.replace(settings={**settings, **new.settings}, roles={**roles, **new.declared_roles})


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
