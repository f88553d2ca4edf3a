"""Moving an adapter that has a folder of its own from its base model to an adapted one."""

import math
import os
import shutil
from contextlib import suppress
from os import PathLike
from typing import Final

import numpy as np

from lexigraft import FileError, InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import counted, listed, quoted
from lexigraft_formats import ModelFolder, model_folder
from lexigraft_transformers.correspondence import Correspondence, Vocabulary
from lexigraft_transformers.grafting import folders
from lexigraft_transformers.grafting.adapter_proof import NoProof, prove_adapter
from lexigraft_transformers.grafting.adapters import CONFIG, SAVE_TOKENIZER, Adapter, Target, has_adapter
from lexigraft_transformers.grafting.inheritance import with_new_names
from lexigraft_transformers.grafting.report import NEW_IDS, GraftReport, write_new_ids
from lexigraft_transformers.grafting.rows import as_floats
from lexigraft_transformers.grafting.stored import StoredWeights
from lexigraft_transformers.grafting.tokenizers import own_tokenizer

_UNRELATED: Final = 0.7
"""Weights that differ by this share of their length come from another pretraining, and not from some tuning."""
_COMPARED: Final = 12


def move_adapter(
    source: ModelFolder, model: ModelFolder, new: Tokenizer, target: str | PathLike[str], *, verify: bool
) -> GraftReport:
    """Save the adapter in `source` for `model`, whose tokenizer is `new`."""
    adapter, stored = Adapter(source.path), StoredWeights(model.path, model)
    if has_adapter(stored.root):
        raise FileError(f"{model}: it has an adapter of its own; merge that into it first")
    own = own_tokenizer(stored.root, new.registry)
    if own.get_vocab() != new.get_vocab():
        raise InvalidValueError(f"{model}: the new tokenizer is not this model's; graft the model, then the adapter")
    tables = stored.tables(Vocabulary(own))
    if not tables:
        raise FileError(f"{model}: no tensor has a row for each token")
    base, absent = _base(adapter)
    of_base = None if base is None else own_tokenizer(base.root, new.registry)
    old = _its_tokenizer(adapter, new.registry) or of_base
    if old is None:
        raise FileError(f"{source}: it has no tokenizer, and {absent}; set base_model_name_or_path in its {CONFIG}")
    new = _with_tokens_of_adapter(own, old, of_base)
    tokens = Correspondence(old, new)
    report = GraftReport(tokenizer=new, new_ids=sorted(tokens.parts), changed=[])
    report.changed.append(f"tokens: {len(tokens.kept):,} kept, {len(tokens.parts):,} new")
    if extra := [token for token in new.get_vocab() if own.token_to_id(token) is None]:
        report.changed.append(
            f"tokenizer: the model's, and {counted(len(extra), 'token')} of the adapter: {listed(extra)}"
        )
    if base is not None and _difference(base, stored, {table.name for table in tables}) > _UNRELATED:
        raise FileError(f"{model}: it does not come from {base.name}, for which the adapter was trained")
    onto = Target(model.name if model.is_from_hub else os.fspath(model.path), stored, tables, tokens)
    if base is not None and old is of_base:
        rows = max((table.rows for table in base.tables(tokens.old)), default=0)
        if longer := [table.name for table in adapter.tables(tokens.old, onto) if table.rows > rows]:
            raise FileError(f"{source}: {quoted(longer[0])} has more rows than its base model; {SAVE_TOKENIZER}")
    renewed = {at for at in folders.read_json(model.path / NEW_IDS, list) if type(at) is int}
    with folders.new_model(target, model._replace(path=source.path)) as staged:
        carried, others = folders.sort_files(source.path, source.path, [], ())
        for path in (path for path in carried if path.parent == source.path):
            shutil.copyfile(path, staged / path.name)
        new.save_pretrained(staged)
        report.changed += adapter.write(staged, onto)
        write_new_ids(staged, report)
        report.left_out = [path.name for path in others if not (staged / path.name).exists()]
        try:
            if base is None:
                raise NoProof(absent)
            report.checked.append(prove_adapter(adapter, base, Adapter(staged), onto, renewed))
        except NoProof as reason:
            if verify:
                raise FileError(f"{source}: the adapter cannot be verified: {reason}") from None
            report.not_checked.append(f"the outputs with the adapter: {reason}")
    return report


def _base(adapter: Adapter) -> tuple[StoredWeights | None, str]:
    """The model for which an adapter was trained, or else why it is not at hand."""
    name, revision = adapter.config.get("base_model_name_or_path"), adapter.config.get("revision")
    if not name or not isinstance(name, str):
        return None, "it names no base model"
    try:
        folder = model_folder(name, revision=None if os.path.isdir(name) else revision)
        return StoredWeights(folder.path, folder), ""
    except FileError as error:
        return None, f"its base model cannot be read ({error})"


def _its_tokenizer(adapter: Adapter, registry: Registry) -> Tokenizer | None:
    if not any(adapter.folder.glob("tokenizer*")):
        return None
    return own_tokenizer(adapter.folder, registry)


def _with_tokens_of_adapter(new: Tokenizer, old: Tokenizer, of_base: Tokenizer | None) -> Tokenizer:
    """The tokens, the roles and the chat template that an adapter was trained with stay with it."""
    if old is of_base:
        return new
    tokens = Correspondence(old, new)
    own = [
        token
        for at, token in sorted(old.added_tokens.items())
        if at not in tokens.moved and (of_base is None or of_base.token_to_id(token.content) is None)
    ]
    new = new.with_tokens(own) if own else new
    names = {tokens.old.tokens[old_id]: tokens.new.tokens[at] for old_id, at in tokens.moved.items()}
    roles = {
        role: names.get(token, token)
        for role, token in old.roles.items()
        if (of_base is None or of_base.roles.get(role) != token)
        and new.token_to_id(names.get(token, token)) is not None
    }
    settings = dict(new.settings)
    template = old.settings.get("chat_template")
    if template and (of_base is None or template != of_base.settings.get("chat_template")):
        settings |= with_new_names({"chat_template": template}, old, tokens.renamed)
    return new.replace(settings=settings).with_roles(**roles)


def _difference(base: StoredWeights, model: StoredWeights, tables: set[str]) -> float:
    """By what share of their length some matrices of two models differ, apart from those over the vocabulary."""

    def matrices(weights: StoredWeights) -> dict[str, str]:
        # A checkpoint may leave out the first part of each name, such as "transformer".
        names = [name for name, entry in weights.entries.items() if len(entry.shape) == 2 and "F" in entry.dtype[:2]]
        return {name.partition(".")[2]: name for name in names} | {name: name for name in names}

    before, after = matrices(base), matrices(model)
    pairs = sorted({(before[key], after[key]) for key in before.keys() & after.keys() if key.count(".") > 1})
    pairs = [pair for pair in pairs if pair[1] not in tables and "position" not in pair[1]]
    shares = []
    for old_name, new_name in pairs[:: len(pairs) // _COMPARED + 1]:
        if base.shapes[old_name] != model.shapes[new_name]:
            return math.inf
        with suppress(FileError):  # eight-bit floats
            old, new = as_floats(base.read(old_name)), as_floats(model.read(new_name))
            shares.append(float(np.linalg.norm(old - new) / (np.linalg.norm(old) or 1)))
    return float(np.mean(shares)) if shares else 0.0
