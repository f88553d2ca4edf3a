"""From a tokenizer to a folder from which AutoTokenizer gives the same ids."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from lexigraft import FileError, InvalidValueError, Tokenizer
from lexigraft.plugin import Fields, abilities, listed, warn
from lexigraft_formats.documents import Json, described, steps_of
from lexigraft_formats.file_set import replace_files
from lexigraft_formats.folders import (
    check_not_a_models,
    check_not_another_document,
    files_of_tokenizer,
    has_weights,
    is_vocabulary,
    older_forms,
)
from lexigraft_formats.pretrained.class_pipeline import ClassPipeline
from lexigraft_formats.pretrained.classes import GENERIC, class_of
from lexigraft_formats.pretrained.config import (
    CLASS_KEY,
    CONFIG_FILE,
    DERIVED_KEY,
    LEGACY_FILES,
    TEMPLATE_FILE,
    TEMPLATE_FOLDER,
    TOKEN_GROUPS,
    VOCABULARY_FILES,
    Config,
    read_object,
    template_files,
)
from lexigraft_formats.pretrained.occupant import Occupant
from lexigraft_formats.pretrained.supplied import files_of, supplied_class

_BERT_OPTIONS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}
_FLAGS = ("content", "lstrip", "normalized", "rstrip", "single_word", "special")


def write_folder(tokenizer: Tokenizer, target: str | PathLike[str], tokenizer_class: str | None) -> None:
    folder = Path(target)
    occupant = Occupant(folder, tokenizer)
    occupant.check_fit()
    tokenizer = occupant.successor()
    config, own_files, notes = _with_supplied_class(tokenizer, folder, tokenizer_class)
    try:
        encoded = msgspec.json.format(msgspec.json.encode(config, order="sorted")) + b"\n"
    except (TypeError, UnicodeEncodeError) as error:
        raise InvalidValueError(f"the tokenizer's settings cannot be saved as JSON: {error}") from None
    document = tokenizer.to_str().encode()
    files: dict[str, bytes | Path | None] = {"tokenizer.json": document, CONFIG_FILE: encoded}
    if (foreign := _foreign_stages(tokenizer)) and own_files:
        files["tokenizer.json"] = None  # the class has no use for it, and no other library could read it
    elif foreign:
        notes.append(f"{target}: transformers will not load it, since it has components of a plugin: {foreign}")
    files |= _template_files(folder, config.get("chat_template"))
    outdated = [*LEGACY_FILES] if occupant.tokenizer is None else []  # then nothing shows whose they are
    if occupant.has_other_special_tokens:
        files |= dict.fromkeys(LEGACY_FILES)  # they would overrule the config, which says all that they did
    files |= own_files
    if occupant.has_other_vocabulary and not own_files:
        files |= older_forms(tokenizer, folder)
        outdated += VOCABULARY_FILES
    if outdated := [name for name in outdated if name not in files and (folder / name).is_file()]:
        files |= dict.fromkeys(outdated) | {_unused_name(folder, name): folder / name for name in outdated}
        notes.append(f'{target}: {listed(outdated)} would be taken for part of this tokenizer, and now end with ".old"')

    # Warnings come first: one that is raised as an error then leaves the folder as it was.
    if unmatched := _unmatched_roles(tokenizer):
        warn(
            f"{target}: transformers will match {listed(unmatched)} in text, as it does every token with a role; "
            "for the same ids here, add them as special tokens"
        )
    caveats = tokenizer.model.caveats() if abilities.can(tokenizer.model, abilities.HasCaveats) else ()
    for note in (*notes, *(f"{target}: {caveat}" for caveat in caveats)):
        warn(note)
    replace_files(target, files)


def write_member(tokenizer: Tokenizer, path: str, document: bytes | None) -> bool:
    """Check that a tokenizer's file may be written, and save it if its folder must change with it. Return if it was.

    `document` is the tokenizer.json to write, and None for another format.
    """
    check_not_a_models(path, is_tokenizer=True)
    if document is not None:
        check_not_another_document(path)
    elif not os.path.exists(path) and (others := [file for file in files_of_tokenizer(path) if os.path.exists(file)]):
        raise FileError(f"{others[0]}: it would be overwritten as the other half of {path}; move it, or save elsewhere")
    for place in dict.fromkeys([Path(path), Path(os.path.realpath(path))] if os.path.islink(path) else [Path(path)]):
        if not is_vocabulary(place):
            continue
        occupant, is_main = Occupant(place.parent, tokenizer), place.name == "tokenizer.json"
        if is_main and document is None and has_weights(place.parent):
            occupant.refuse("the model there needs its tokenizer.json in that format")
        occupant.check_fit(follows_renames=is_main)
        if is_main and document is not None and occupant.tokenizer is not None:
            has_companions = any((place.parent / name).exists() for name in (CONFIG_FILE, *VOCABULARY_FILES))
            if has_companions and (occupant.has_other_vocabulary or occupant.has_other_special_tokens):
                write_folder(tokenizer, place.parent, None)
            else:
                replace_files(place.parent, {place.name: document})  # another folder may share the file by a link
            return True
    return False


def _template_files(folder: Path, templates: Any) -> dict[str, bytes | None]:
    """Where a folder has its templates in files, they overrule the config, and a processor looks only there."""
    present = {path.relative_to(folder).as_posix(): path for path in template_files(folder).values()}
    files: dict[str, bytes | None] = dict.fromkeys(present)
    entries = [{"name": "default", "template": templates}] if isinstance(templates, str) else templates or []
    if present and all(re.fullmatch(r"\w[\w.-]*", str(entry["name"])) for entry in entries):
        for entry in entries:
            name = TEMPLATE_FILE if entry["name"] == "default" else f"{TEMPLATE_FOLDER}/{entry['name']}.jinja"
            files[name] = entry["template"].encode()
    return files


def _unused_name(folder: Path, name: str) -> str:
    return next(other for times in count(1) if not os.path.lexists(folder / (other := name + ".old" * times)))


def _foreign_stages(tokenizer: Tokenizer) -> str:
    used: list[Any] = []
    for kind in ("normalizer", "pre_tokenizer", "model", "post_processor", "decoder"):
        if (component := getattr(tokenizer, kind)) is not None:
            Fields.describe(kind, component, tokenizer.registry, used)
    return ", ".join(sorted({f"{offer.name} (from {offer.package})" for offer in used if offer.package != "lexigraft"}))


def _with_supplied_class(
    tokenizer: Tokenizer, folder: Path, given: str | None
) -> tuple[Json, dict[str, bytes], list[str]]:
    """Return the config, the files of a class that a plugin supplies if it is such a one, and what to warn of."""
    values, notes = _config(tokenizer), []
    name = given or str(tokenizer.settings.get(CLASS_KEY))
    config = Config(folder / CONFIG_FILE, values, class_of(name, None))
    if supplied := supplied_class(name, config, tokenizer.registry):
        try:
            return values | {CLASS_KEY: name}, files_of(supplied, tokenizer, folder), []
        except InvalidValueError as error:
            if given:
                raise InvalidValueError(f"{folder}: the class {name} cannot hold this tokenizer: {error}") from None
            notes, given = [_replaced(folder, name, str(error))], GENERIC.name
            values.pop("auto_map", None)
    values, more = _with_class(tokenizer, values, folder, given)
    return values, {}, [*notes, *more]


def _replaced(folder: Path, name: str, why: str) -> str:
    return (
        f"{folder}: the class {name} would not give this tokenizer's ids: {why}. The folder names "
        f"{GENERIC.name} instead, which gives them, but lacks the methods and options of {name}"
    )


def _with_class(tokenizer: Tokenizer, values: Json, folder: Path, given: str | None) -> tuple[Json, list[str]]:
    """Name a class in a config, with the options under which it gives our ids. Also return what to warn of.

    The class that the tokenizer came with is kept if there are such options. One that is `given` is always named.
    """
    model_type = None
    with suppress(FileError):  # a model's broken config is no reason not to save its tokenizer
        model_type = str(read_object(folder / "config.json").get("model_type"))

    def attempt(name: str, model_type: str | None) -> tuple[Json, list[str]]:
        known = class_of(name, model_type)
        # Without these, the class would add its own tokens for the roles that have none.
        named = {f"{role}_token": None for role in known.roles} | values | {CLASS_KEY: name}
        config = Config(folder / CONFIG_FILE, named, known)
        if not known.is_specific:
            return named, []
        theirs = ClassPipeline.fitting(tokenizer, config) or ClassPipeline.of(tokenizer, config)
        return named | theirs.changed_options(), theirs.differences(tokenizer)

    name, notes = given or str(tokenizer.settings.get(CLASS_KEY) or GENERIC.name), []
    if differences := attempt(name, None)[1]:
        why = f"it {'; it '.join(differences)}"
        if given:
            notes.append(f"{folder}: AutoTokenizer may give other ids with the class {name}: {why}")
        else:
            notes.append(_replaced(folder, name, why))
            name = GENERIC.name
    config, differences = attempt(name, model_type)
    if differences and (forced := class_of(name, model_type).name) != class_of(name, None).name:
        notes.append(
            f"{folder / 'config.json'}: for the model type {model_type}, AutoTokenizer uses {forced}, which may give "
            f"other ids: it {'; it '.join(differences)}. Load this tokenizer with {GENERIC.name}.from_pretrained"
        )
    return config, notes


def _config(tokenizer: Tokenizer) -> Json:
    added = sorted(tokenizer.added_tokens.items())
    config = {"model_input_names": _input_names(tokenizer), **_current_settings(tokenizer)}
    config[DERIVED_KEY] = {key: value for key, value in config.items() if key not in tokenizer.settings}
    if isinstance(templates := config.get("chat_template"), Mapping):
        config["chat_template"] = [{"name": name, "template": templates[name]} for name in templates]
    config["added_tokens_decoder"] = {str(at): {flag: getattr(token, flag) for flag in _FLAGS} for at, token in added}
    roles = {**dict.fromkeys(tokenizer.declared_roles), **tokenizer.roles}
    return config | {f"{role}_token": token for role, token in roles.items()}


def _current_settings(tokenizer: Tokenizer) -> Json:
    """Return the settings, with those that repeat facts about the vocabulary or the pipeline brought up to date."""

    def exists(value: Any) -> bool:  # transformers would add a missing token, under a new id
        return not isinstance(value, str) or tokenizer.token_to_id(value) is not None

    settings = {key: value for key, value in tokenizer.settings.items() if key[-6:] != "_token" or exists(value)}
    for key in (*TOKEN_GROUPS, "chat_control_tokens"):
        if isinstance(group := settings.get(key), Mapping):
            settings[key] = {name: token for name, token in group.items() if exists(token)}
        elif isinstance(group, list | tuple):
            settings[key] = [token for token in group if exists(token)]

    normalizers = steps_of(tokenizer, "normalizer")
    facts: Json = {"vocab_size": tokenizer.id_limit}
    facts["do_lower_case"] = any(step["type"] == "Lowercase" for step in normalizers)
    for step in normalizers:
        if step["type"] == "BertNormalizer":
            facts |= {key: step[option] for key, option in _BERT_OPTIONS.items()}
    settings |= {key: fact for key, fact in facts.items() if key in settings}
    # transformers 4 overwrites the pre-tokenizer's option with this one, which by default is false.
    if "add_prefix_space" in (pre_tokenizer := described(tokenizer, "pre_tokenizer") or {}):
        settings["add_prefix_space"] = pre_tokenizer["add_prefix_space"]
    return settings


def _input_names(tokenizer: Tokenizer) -> list[str]:
    """List a model's inputs. Only models like BERT get type ids; others refuse or misuse them."""
    typed = {"cls", "sep"} <= set(tokenizer.roles) and any(slot.type_id for slot in tokenizer.layout(2))
    return ["input_ids", *["token_type_ids"] * typed, "attention_mask"]


def _unmatched_roles(tokenizer: Tokenizer) -> list[str]:
    added = {token.content for token in tokenizer.added_tokens.values()}
    return sorted(set(tokenizer.roles.values()) - added)
